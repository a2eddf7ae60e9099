package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"gateway/config"
	"gateway/internal/durable"
	"gateway/internal/remote"
)

// incomingDir holds a bundle's new files, named by their hashes, since a small box has no memory for them.
func (a *Agent) incomingDir() string { return filepath.Join(a.stateDir(), "incoming") }

// dropIncoming leaves what it cannot delete to the next time.
func (a *Agent) dropIncoming() { _ = os.RemoveAll(a.incomingDir()) }

// gather returns the change that makes the folder what the bundle says. It fetches no file that the box has, under whatever name.
func (a *Agent) gather(o *order, fetch remote.Fetch) (change config.Change, err error) {
	if o.downloads == nil {
		a.dropIncoming()
		o.downloads = map[string]*remote.Download{}
	}
	if err := os.MkdirAll(a.incomingDir(), 0o700); err != nil {
		return change, err
	}
	change.Files = map[string]string{}
	owned := map[string]string{}
	for name, hash := range a.recall().Bundle.Files {
		if _, stays := o.Files[name]; a.folder.hash(name) == hash {
			if owned[hash] = a.folder.path(name); !stays {
				change.Remove = append(change.Remove, name)
			}
		}
	}
	for name, file := range o.Files {
		if a.folder.hash(name) == file.SHA256 {
			if owned[file.SHA256] = a.folder.path(name); name != remote.ConfigFile {
				continue
			}
		}
		change.Files[name] = filepath.Join(a.incomingDir(), file.SHA256)
		if err := o.obtain(change.Files[name], file, owned[file.SHA256], fetch); err != nil {
			return change, fmt.Errorf("%s: %w", name, err)
		}
	}
	change.Text, err = config.ReadText(change.Files[remote.ConfigFile])
	delete(change.Files, remote.ConfigFile)
	return change, err
}

// obtain brings a file's content to path: from the box's own copy if it has one, or else by going on with its download.
func (o *order) obtain(path string, file remote.File, owned string, fetch remote.Fetch) error {
	mode := os.O_APPEND
	if o.downloads[file.SHA256] == nil {
		if owned != "" && durable.Copy(path, owned) == nil {
			if hash, _ := config.HashFile(path); hash == file.SHA256 {
				return nil
			}
		}
		o.downloads[file.SHA256], mode = file.Download(), os.O_CREATE|os.O_TRUNC
	}
	to, err := os.OpenFile(path, os.O_WRONLY|mode, 0o600)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := o.downloads[file.SHA256].Continue(to, fetch); err != nil {
		return err
	}
	return to.Close()
}

package agent

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"gateway/config"
	"gateway/internal/remote"
	"gateway/internal/signature"
	"gateway/internal/spec"
)

// folder is the configuration's, in which a bundle's files live.
type folder struct {
	configPath, dir, dataDir string

	mu     sync.Mutex
	hashes map[string]hashed
}

// hashed saves reading a large model again at every look.
type hashed struct {
	info fs.FileInfo
	hash string
}

func newFolder(configPath, dataDir string) *folder {
	return &folder{configPath: configPath, dir: filepath.Dir(configPath), dataDir: dataDir, hashes: map[string]hashed{}}
}

// path returns where a bundle's file goes. The configuration may have another name on the box.
func (f *folder) path(name string) string {
	if name == remote.ConfigFile {
		return f.configPath
	}
	return filepath.Join(f.dir, name)
}

// hash is empty for a file that cannot be read.
func (f *folder) hash(name string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.hashes[name]
	delete(f.hashes, name)
	info, err := os.Stat(f.path(name))
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if known.info == nil || !os.SameFile(info, known.info) || info.Size() != known.info.Size() || !info.ModTime().Equal(known.info.ModTime()) {
		if known.hash, err = config.HashFile(f.path(name)); err != nil {
			return ""
		}
	}
	f.hashes[name] = hashed{info, known.hash}
	return known.hash
}

// differing lists the files that do not have the given hashes.
func (f *folder) differing(hashes map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hashes)), func(name string) bool { return f.hash(name) == hashes[name] })
}

// ownPlaces are where the box's trust, identity, secrets and program really are, since any of them may be a link.
func (f *folder) ownPlaces() []string {
	places := []string{filepath.Join(f.dir, config.BoxFile)}
	for _, name := range []string{signature.KeysDir, config.SecretsDir} {
		dir := filepath.Join(f.dir, name)
		entries, _ := os.ReadDir(dir) // it need not exist
		places = append(places, dir)
		for _, entry := range entries {
			places = append(places, filepath.Join(dir, entry.Name()))
		}
	}
	if program, err := os.Executable(); err == nil {
		places = append(places, program)
	}
	places = append(places, f.configPath)
	for i, place := range places {
		places[i] = realPath(place)
	}
	return places
}

// checkPlaces refuses what only the box can see to be wrong with the names of a bundle's files.
func (f *folder) checkPlaces(files map[string]remote.File) error {
	dir, data, own := realPath(f.dir), realPath(f.dataDir), f.ownPlaces()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		switch place := realPath(f.path(name)); {
		case name == remote.ConfigFile:
		case place != filepath.Join(dir, name):
			return fmt.Errorf("the path %q leads through a link, and so may not stay inside the configuration's folder", name)
		case strings.EqualFold(name, filepath.Base(f.configPath)), strings.EqualFold(name, remote.ConfigFile):
			return fmt.Errorf("%s is the name of the box's configuration", name)
		case within(data, dir) && within(place, data):
			return fmt.Errorf("%s lies in the box's data folder", name)
		case within(place, own...):
			return fmt.Errorf("%s belongs to the box, and no bundle may replace it", name)
		}
	}
	return nil
}

// written returns the real paths of the files that sinks write, each with its sink's name.
func written(cfg *config.Config) map[string]string {
	sinks := map[string]string{}
	for _, sink := range cfg.Sinks {
		if sink.Settings == nil {
			continue
		}
		for _, value := range reflect.ValueOf(sink.Settings).Elem().Fields() {
			if value.Type() == reflect.TypeFor[spec.Path]() && value.String() != "" {
				sinks[realPath(value.String())] = sink.Name
			}
		}
	}
	return sinks
}

// checkSinks keeps a sink that writes files from doing what the bundle itself may not.
func (f *folder) checkSinks(cfg *config.Config, stateDir string) error {
	dir, own := realPath(f.dir), append(f.ownPlaces(), realPath(stateDir), realPath(f.path(remote.BrokerFile)))
	for place, sink := range written(cfg) {
		if name, inside := strings.CutPrefix(place, dir+"/"); inside && config.BelongsToBox(name) || within(place, own...) {
			return fmt.Errorf("sink %s would write to %s, which belongs to the box", sink, place)
		}
	}
	return nil
}

// checkOutput keeps a bundle from replacing the events that a sink has delivered.
func (f *folder) checkOutput(cfg *config.Config, files map[string]remote.File) error {
	sinks := written(cfg)
	for name := range files {
		if sink, is := sinks[realPath(f.path(name))]; is {
			return fmt.Errorf("%s is the file that sink %s writes, and its events would be lost; take it out of the bundle", name, sink)
		}
	}
	return nil
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // it fails only without a working folder, and then so does all else
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// within reports whether a path is one of the places, or lies in one.
func within(path string, places ...string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		relative, err := filepath.Rel(place, path)
		return err == nil && filepath.IsLocal(relative)
	})
}

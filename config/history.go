package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gateway/internal/durable"
)

// KeptVersions is how many versions the history holds.
const KeptVersions = 100

// keptBytes keeps earlier models from filling a small disk.
const keptBytes = 256 << 20

// Version is a configuration that has run.
type Version struct {
	// Number counts from 1. It is 0 if the history could not be written.
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	Hash   string    `json:"hash"`
	Origin string    `json:"origin"`
	Author string    `json:"author,omitempty"`
	Note   string    `json:"note,omitempty"`
	// Replaced holds, for each file that the change overwrote, the hash of what it held before.
	Replaced map[string]string `json:"replaced,omitempty"`
}

// history is a folder with a list of versions, and the contents they refer to, named by their hashes.
type history struct {
	dir string
}

func (h history) listPath() string               { return filepath.Join(h.dir, "versions.json") }
func (h history) undoPath() string               { return filepath.Join(h.dir, "undo.json") }
func (h history) contentPath(hash string) string { return filepath.Join(h.dir, "contents", hash) }

func (h history) versions() (versions []Version, err error) {
	err = durable.ReadJSON(h.listPath(), &versions)
	return versions, err
}

func (h history) content(hash string) ([]byte, error) {
	content, err := os.ReadFile(h.contentPath(hash))
	if err == nil && Hash(content) != hash {
		return nil, fmt.Errorf("%s is damaged", h.contentPath(hash))
	}
	return content, err
}

func (h history) keep(content []byte) (hash string, err error) {
	hash = Hash(content)
	if _, err := h.content(hash); err == nil {
		return hash, nil
	}
	return hash, durable.WriteFile(h.contentPath(hash), content)
}

// add returns the version with its number, or the last one if the file has only been read again.
func (h history) add(text []byte, version Version) Version {
	versions, _ := h.versions() // a list that cannot be read starts afresh
	version.Number = 1
	if len(versions) > 0 {
		last := versions[len(versions)-1]
		if last.Hash == version.Hash && version.Origin == FromFile {
			return last
		}
		version.Number = last.Number + 1
	}
	versions = h.affordable(append(versions[max(0, len(versions)+1-KeptVersions):], version))
	if _, err := h.keep(text); err != nil || durable.WriteJSON(h.listPath(), versions) != nil {
		version.Number = 0
	}
	return version
}

// affordable leaves out the oldest versions once the files that were replaced outgrow keptBytes. The last two always stay.
func (h history) affordable(versions []Version) []Version {
	var size int64
	counted := map[string]bool{}
	for i, version := range slices.Backward(versions) {
		for _, hash := range version.Replaced {
			if info, err := os.Stat(h.contentPath(hash)); err == nil && !counted[hash] {
				size, counted[hash] = size+info.Size(), true
			}
		}
		if size > keptBytes && i > 0 && i < len(versions)-1 {
			// What the oldest version replaced is of no use to any that stays.
			versions[i].Replaced = nil
			return versions[i:]
		}
	}
	return versions
}

// prune deletes the contents that no version refers to.
func (h history) prune() {
	versions, err := h.versions()
	if err != nil {
		return
	}
	needed := map[string]bool{}
	for _, version := range versions {
		needed[version.Hash] = true
		for _, hash := range version.Replaced {
			needed[hash] = true
		}
	}
	entries, _ := os.ReadDir(h.contentPath(""))
	for _, entry := range entries {
		if !needed[entry.Name()] {
			os.Remove(h.contentPath(entry.Name()))
		}
	}
}

// writes are the files that one change replaces. Each is noted on disk first, so that all can be taken back.
type writes struct {
	history history
	// before holds the hash of each file's earlier content, or nothing if it is new.
	before map[string]string
}

// replace writes a file, or deletes it unless it stays. It returns the hash of what the file held.
func (w *writes) replace(path string, content []byte, stays bool) (before string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case stays && Hash(old) == Hash(content):
		return Hash(old), nil
	default:
		if before, err = w.history.keep(old); err != nil {
			return "", err
		}
	}
	if w.before == nil {
		w.before = map[string]string{}
	}
	if _, noted := w.before[path]; !noted {
		w.before[path] = before
	}
	if err := durable.WriteJSON(w.history.undoPath(), w.before); err != nil {
		return "", err
	}
	if !stays {
		return before, durable.Remove(path)
	}
	if err := durable.WriteFile(path, content); err != nil {
		return "", fmt.Errorf("cannot save %s; the gateway's user must be able to write in its folder: %w", path, err)
	}
	return before, nil
}

// takeBack restores the files of a change that did not finish.
func (h history) takeBack() error {
	var before map[string]string
	if err := durable.ReadJSON(h.undoPath(), &before); err != nil || before == nil {
		return ignoreSyntax(err)
	}
	for path, hash := range before {
		if err := h.restore(path, hash); err != nil {
			return fmt.Errorf("cannot take back a change to %s: %w", path, err)
		}
	}
	return h.keepWrites()
}

func (h history) restore(path, hash string) error {
	if hash == "" {
		return durable.Remove(path)
	}
	if now, err := os.ReadFile(path); err == nil && Hash(now) == hash {
		return nil
	}
	content, err := h.content(hash)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, content)
}

// keepWrites ends a change.
func (h history) keepWrites() error {
	err := durable.Remove(h.undoPath())
	if err == nil {
		h.prune()
	}
	return err
}

// ignoreSyntax keeps a note that the storage has garbled from stopping every start.
func ignoreSyntax(err error) error {
	if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		return nil
	}
	return err
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

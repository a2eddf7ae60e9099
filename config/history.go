package config

import (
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
	if err := h.check(hash); err != nil {
		return nil, err
	}
	return os.ReadFile(h.contentPath(hash))
}

// check makes sure that the history holds a content, undamaged.
func (h history) check(hash string) error {
	found, err := HashFile(h.contentPath(hash))
	if err == nil && found != hash {
		return fmt.Errorf("%s is damaged", h.contentPath(hash))
	}
	return err
}

func (h history) keep(content []byte) (hash string, err error) {
	if hash = Hash(content); h.check(hash) == nil {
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

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

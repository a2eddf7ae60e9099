package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"gateway/internal/durable"
)

// beginWrites keeps what the files hold, and notes that on disk, so that a change to them can be taken back.
// It returns the hash of each, which is empty where there is no file.
func (h history) beginWrites(paths []string) (map[string]string, error) {
	before := map[string]string{}
	for _, path := range paths {
		if before[path] = ""; !isFile(path) {
			continue
		}
		hash, err := HashFile(path)
		if err == nil && h.check(hash) != nil {
			err = durable.Copy(h.contentPath(hash), path)
		}
		if err != nil {
			return nil, err
		}
		before[path] = hash
	}
	return before, durable.WriteJSON(h.undoPath(), before)
}

// keepWrites ends a change.
func (h history) keepWrites() error {
	err := durable.Remove(h.undoPath())
	if err == nil {
		h.prune()
	}
	return err
}

// takeBack restores the files of a change that did not finish.
func (h history) takeBack() error {
	var before map[string]string
	if err := durable.ReadJSON(h.undoPath(), &before); err != nil || before == nil {
		return ignoreSyntax(err)
	}
	// The new files go first, which makes room on the disk, and for a folder that one has replaced.
	for _, isNew := range []bool{true, false} {
		for path, hash := range before {
			if isNew != (hash == "") {
				continue
			}
			if err := h.restore(path, hash); err != nil {
				return fmt.Errorf("cannot take back a change to %s: %w", path, err)
			}
		}
	}
	return h.keepWrites()
}

func (h history) restore(path, hash string) error {
	durable.Tidy(path)
	if hash == "" {
		return removeFile(path)
	}
	if now, _ := HashFile(path); now == hash {
		return nil
	}
	if err := h.check(hash); err != nil {
		return err
	}
	return putFile(path, h.contentPath(hash))
}

// ignoreSyntax keeps a note that the storage has garbled from stopping every start.
func ignoreSyntax(err error) error {
	if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		return nil
	}
	return err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func removeFile(path string) error {
	if !isFile(path) {
		return nil
	}
	return durable.Remove(path)
}

// putFile copies source to path, where a folder may be that no longer holds any file.
func putFile(path, source string) error {
	if err := removeEmptyFolders(path); err != nil {
		return fmt.Errorf("%s is a folder that holds other files", path)
	}
	return cannotSave(path, durable.Copy(path, source))
}

func removeEmptyFolders(path string) error {
	if info, _ := os.Lstat(path); info == nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(path) // what cannot be listed stays, and so does the folder
	for _, entry := range entries {
		if err := removeEmptyFolders(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return os.Remove(path)
}

func cannotSave(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("cannot save %s; the gateway's user must be able to write in its folder: %w", path, err)
	}
	return fmt.Errorf("cannot save %s: %w", path, err)
}

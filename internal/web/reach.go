package web

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gateway/config"
	"gateway/internal/spec"
)

// resultsDir lies in the data folder, which on some boxes is the only place with room for a file sink.
const resultsDir = "results"

// reach is the files that a client may name. Any other could hold a secret, which a source or a table would show.
type reach struct {
	dir     string
	folders []string
	// named are those of the stored configurations.
	named []config.NamedFile
	// private stay out of reach even within folders.
	private []string
}

func (s *Server) reach() reach {
	r := reach{dir: realPath(filepath.Dir(s.Store.Path()))}
	r.folders = []string{filepath.Join(r.dir, uploadsDir), filepath.Join(s.DataDir, resultsDir)}
	r.private = []string{s.Store.Path(), "/proc"}
	own, _ := os.ReadDir(s.DataDir)
	for _, entry := range own {
		// With the configuration in the data folder, the uploads are there too.
		if entry.Name() != resultsDir && entry.Name() != uploadsDir {
			r.private = append(r.private, filepath.Join(s.DataDir, entry.Name()))
		}
	}
	for _, text := range s.storedTexts() {
		if cfg, err := s.Store.Parse([]byte(text)); err == nil {
			r.named, r.private = append(r.named, cfg.Files...), append(r.private, cfg.VariableFiles...)
			for _, folder := range cfg.Web.Folders {
				r.folders = append(r.folders, string(folder))
			}
		}
	}
	return r
}

// refusal says why a client may not name a file, or is empty.
func (r reach) refusal(file config.NamedFile) string {
	if slices.ContainsFunc(r.named, func(old config.NamedFile) bool { return old.Path == file.Path && old.Setting == file.Setting }) {
		return ""
	}
	path := realPath(file.Path)
	beside, _ := filepath.Rel(r.dir, path)
	switch {
	case !isWithin(path, r.folders):
		return "this could hold secrets, so it cannot be named from here; upload the file, or add its folder to web.folders in the file on the box"
	case isWithin(path, r.private), filepath.IsLocal(beside) && config.BelongsToBox(beside), file.Setting != "key" && file.Setting != "cert" && holdsKey(path):
		return "this file holds secrets, so it cannot be named from here"
	}
	return ""
}

// filesOutOfReach finds the settings that name a file which a client may not.
func (s *Server) filesOutOfReach(cfg *config.Config) (found []spec.Mistake) {
	if len(cfg.Files) == 0 {
		return nil
	}
	r := s.reach()
	for _, file := range cfg.Files {
		if why := r.refusal(file); why != "" {
			found = append(found, spec.Mistake{Line: file.Line, Column: file.Column, Message: why})
		}
	}
	return found
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		if filepath.IsAbs(resolved) {
			return resolved
		}
		here, _ := os.Getwd()
		return filepath.Join(realPath(here), resolved)
	}
	parent, name := filepath.Split(strings.TrimRight(path, "/"))
	if name == "" {
		return path
	}
	return filepath.Join(realPath(parent), name)
}

func isWithin(path string, places []string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		below, err := filepath.Rel(realPath(place), path)
		return err == nil && filepath.IsLocal(below)
	})
}

func holdsKey(path string) bool {
	const longestPEM = 64 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, longestPEM))
	return bytes.Contains(head, []byte("PRIVATE KEY-----"))
}

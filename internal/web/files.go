package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"gateway/config"
	"gateway/internal/durable"
	"gateway/internal/spec"
	"gateway/ml"
)

const (
	// uploadsDir lies beside the configuration.
	uploadsDir     = "files"
	largestUpload  = 64 << 20
	allUploads     = 512 << 20
	longestName    = 100
	mostUploads    = 1000
	uploadsRefused = "the uploads would exceed %d MB or %d files; delete some under Settings"
)

var uploadName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.() +-]*$`)

// upload is a file in the uploads' folder.
type upload struct {
	// Path is what a setting names it by.
	Path  string `json:"path"`
	Size  int64  `json:"size"`
	InUse bool   `json:"in_use"`
}

func (s *Server) uploadPath(name string) (string, error) {
	if !uploadName.MatchString(name) || utf8.RuneCountInString(name) > longestName {
		return "", badRequest("%q cannot be a file's name; use up to 100 letters, digits, dots, dashes and underscores", name)
	}
	return filepath.Join(filepath.Dir(s.Store.Path()), uploadsDir, name), nil
}

func (s *Server) uploads(call, nothing) ([]upload, error) {
	entries, err := os.ReadDir(filepath.Join(filepath.Dir(s.Store.Path()), uploadsDir))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	all, stored := []upload{}, strings.Join(s.storedTexts(), "\n")
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			name := path.Join(uploadsDir, entry.Name())
			all = append(all, upload{name, info.Size(), strings.Contains(stored, name)})
		}
	}
	return all, err
}

// store never replaces a file, so that what runs, and every version in the history, keeps its own.
func (s *Server) store(c call, _ nothing) (upload, error) {
	name := c.PathValue("name")
	if _, err := s.uploadPath(name); err != nil {
		return upload{}, err
	}
	if c.ContentLength > largestUpload {
		return upload{}, &http.MaxBytesError{Limit: largestUpload}
	}
	s.uploading.Lock()
	defer s.uploading.Unlock()
	content, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, largestUpload))
	if err != nil {
		return upload{}, err
	}
	all, err := s.uploads(c, nothing{})
	if err != nil {
		return upload{}, err
	}
	total := int64(len(content))
	for _, other := range all {
		total += other.Size
	}
	for n, stem := 2, strings.TrimSuffix(name, path.Ext(name)); ; n++ {
		target, err := s.uploadPath(name)
		if err != nil {
			return upload{}, err
		}
		stored := upload{Path: path.Join(uploadsDir, name), Size: int64(len(content))}
		switch info, err := os.Lstat(target); {
		case err == nil && (info.Size() != stored.Size || !holds(target, content)):
			name = fmt.Sprint(stem, "-", n, path.Ext(name))
		case err == nil:
			return stored, nil
		case total > allUploads || len(all) >= mostUploads:
			return upload{}, failure{http.StatusInsufficientStorage, fmt.Sprintf(uploadsRefused, allUploads>>20, mostUploads)}
		default:
			return stored, durable.WriteFile(target, content)
		}
	}
}

func holds(path string, content []byte) bool {
	stored, err := os.ReadFile(path)
	return err == nil && bytes.Equal(stored, content)
}

func (s *Server) deleteUpload(c call, _ nothing) (nothing, error) {
	target, err := s.uploadPath(c.PathValue("name"))
	if err != nil {
		return nothing{}, err
	}
	if strings.Contains(strings.Join(s.storedTexts(), "\n"), path.Join(uploadsDir, c.PathValue("name"))) {
		return nothing{}, failure{http.StatusConflict, "the configuration uses this file"}
	}
	return nothing{}, durable.Remove(target)
}

func (s *Server) describeModel(c call, _ nothing) (ml.Description, error) {
	query := c.URL.Query()
	length, err := number(query.Get("events"))
	if err != nil {
		return ml.Description{}, err
	}
	named := config.NamedFile{Path: spec.Resolve(filepath.Dir(s.Store.Path()), query.Get("file")), Setting: "file"}
	if why := s.reach().refusal(named); why != "" {
		return ml.Description{}, badRequest("%s", why)
	}
	file, err := spec.ReadFile(named.Path)
	if err != nil {
		return ml.Description{}, badRequest("%v", err)
	}
	description, err := ml.Describe(file, ml.Options{Events: length, Output: query.Get("output"), Class: query.Get("class")})
	if err != nil {
		return description, badRequest("%v", err)
	}
	return description, nil
}

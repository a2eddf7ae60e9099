package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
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
		if known.hash, err = hashFile(f.path(name)); err != nil {
			return ""
		}
	}
	f.hashes[name] = hashed{info, known.hash}
	return known.hash
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// differing lists the files that do not have the given hashes.
func (f *folder) differing(hashes map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hashes)), func(name string) bool { return f.hash(name) == hashes[name] })
}

// checkPlace refuses what only the box can see to be wrong with a file's name.
func (f *folder) checkPlace(name string) error {
	dir, data, place := realPath(f.dir), realPath(f.dataDir), realPath(f.path(name))
	_, dataIsInside := within(dir, data)
	_, inData := within(data, place)
	switch {
	case name == remote.ConfigFile:
	case place != filepath.Join(dir, name):
		return fmt.Errorf("the path %q leads through a link, and so may not stay inside the configuration's folder", name)
	case strings.EqualFold(name, filepath.Base(f.configPath)), strings.EqualFold(name, remote.ConfigFile):
		return fmt.Errorf("%s is the name of the box's configuration", name)
	case dataIsInside && inData:
		return fmt.Errorf("%s lies in the box's data folder", name)
	}
	return nil
}

// checkSinks keeps a sink that writes files from doing what the bundle itself may not.
func (f *folder) checkSinks(cfg *config.Config, closed ...string) error {
	for _, sink := range cfg.Sinks {
		for _, value := range reflect.ValueOf(sink.Settings).Elem().Fields() {
			if value.Type() != reflect.TypeFor[spec.Path]() || value.String() == "" {
				continue
			}
			name, inside := within(realPath(f.dir), realPath(value.String()))
			if inside && config.BelongsToBox(name) || slices.ContainsFunc(closed, func(place string) bool {
				_, inside := within(realPath(place), realPath(value.String()))
				return inside
			}) {
				return fmt.Errorf("sink %s would write to %s, which belongs to the box", sink.Name, value.String())
			}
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

func within(dir, path string) (relative string, inside bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

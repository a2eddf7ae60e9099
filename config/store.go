package config

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gateway/internal/durable"
)

// ErrConflict refuses a change that was made from a file which has changed since.
var ErrConflict = errors.New("the configuration was changed by somebody else meanwhile")

// FromFile is the origin of a version that was read from the file, at a start or on SIGHUP.
const FromFile = "file"

// StoreOptions say where a configuration lives, and what runs it.
type StoreOptions struct {
	// Path is the configuration file, and HistoryDir the folder of its earlier versions.
	Path, HistoryDir string
	// MayBeMissing makes a file that does not exist an empty configuration.
	MayBeMissing bool
	Catalog      Catalog
	// Check finds the mistakes that show only when the components are built.
	Check func(*Config) error
	// Apply runs a configuration, or leaves the running one as it is and says why.
	Apply func(context.Context, *Config) error
}

// Store is the one way to change the running configuration. It keeps the file,
// what runs and the history in step, and is safe for concurrent use.
type Store struct {
	options StoreOptions
	history history

	// changing is held for a whole change.
	changing sync.Mutex

	mu      sync.Mutex
	running Version
}

// Change is a new configuration.
type Change struct {
	Text []byte
	// Files are written with it. Each path within the configuration's folder has that of the file to copy there.
	Files map[string]string
	// Remove names files to delete with it.
	Remove []string
	// Verify, if set, may refuse the change once it is checked and its files are in place, before it runs.
	Verify func(*Config) error
	// Base is the Hash of the file from which the change was made. If it is empty, any file is replaced.
	Base string
	// Origin says which way the change came, Author who made it, and Note what it is.
	Origin, Author, Note string
}

// Hash identifies the text of a configuration.
func Hash(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// HashFile is Hash for a file's content, which it does not hold in memory.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// OpenStore takes back a change that a crash cut short. Nothing runs until Reload or Change.
func OpenStore(options StoreOptions) (*Store, error) {
	s := &Store{options: options, history: history{dir: options.HistoryDir}}
	return s, s.history.takeBack()
}

// Path returns the name of the configuration file.
func (s *Store) Path() string { return s.options.Path }

// Read returns the file as it is now, which may not be what runs.
func (s *Store) Read() ([]byte, error) {
	text, err := ReadText(s.options.Path)
	if s.options.MayBeMissing && isMissing(s.options.Path) {
		return nil, nil
	}
	return text, err
}

// Running returns the version that runs. Its Hash is empty if none does.
func (s *Store) Running() Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// History lists the versions that are kept, oldest first.
func (s *Store) History() ([]Version, error) { return s.history.versions() }

// Text returns the text of a version.
func (s *Store) Text(number int) ([]byte, error) {
	versions, err := s.since(number)
	if err != nil {
		return nil, err
	}
	return s.history.content(versions[0].Hash)
}

// Latest returns the text of the last version that ran, or nil.
func (s *Store) Latest() []byte {
	versions, _ := s.History()
	if len(versions) == 0 {
		return nil
	}
	text, _ := s.history.content(versions[len(versions)-1].Hash)
	return text
}

// Parse reads a text as if it stood in the file.
func (s *Store) Parse(text []byte) (*Config, error) {
	return Parse(s.options.Path, text, Options{Catalog: s.options.Catalog})
}

// Check returns the configuration of a text, or every mistake in it as an *Error.
func (s *Store) Check(text []byte) (*Config, error) {
	cfg, err := s.Parse(text)
	if err != nil {
		return nil, err
	}
	return cfg, s.Build(cfg)
}

// Build finds the mistakes that show only when the components are built, and returns them with all others.
func (s *Store) Build(cfg *Config) error { return s.options.Check(cfg) }

// Reload runs the file as it is now.
func (s *Store) Reload(ctx context.Context) (Version, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	text, err := s.Read()
	if err != nil {
		return Version{}, err
	}
	cfg, err := s.Parse(text)
	if err == nil {
		err = s.options.Apply(ctx, cfg)
	}
	if err != nil {
		return Version{}, err
	}
	return s.record(Change{Text: text, Origin: FromFile}, nil), nil
}

// Change checks a configuration, saves it, runs it and adds it to the history.
// After an error, or a crash on the way, the files and what runs are as they were.
func (s *Store) Change(ctx context.Context, change Change) (Version, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	return s.change(ctx, change)
}

// Rollback is a Change to the text of an earlier version, and to the files that later changes replaced.
// All else is taken from change.
func (s *Store) Rollback(ctx context.Context, number int, change Change) (Version, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	versions, err := s.since(number)
	if err != nil {
		return Version{}, err
	}
	if change.Text, err = s.history.content(versions[0].Hash); err != nil {
		return Version{}, err
	}
	change.Note = cmp.Or(change.Note, fmt.Sprint("Back to version ", number))
	return s.undo(ctx, versions[1:], change)
}

// RollbackAll is Rollback to before the first version: an empty configuration, and the files as they were.
func (s *Store) RollbackAll(ctx context.Context, change Change) (Version, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	versions, err := s.history.versions()
	if err != nil {
		return Version{}, err
	}
	return s.undo(ctx, versions, change)
}

// undo makes a change that also restores the files which the versions replaced, but for those that it removes.
func (s *Store) undo(ctx context.Context, versions []Version, change Change) (Version, error) {
	replaced := map[string]string{}
	for _, later := range slices.Backward(versions) {
		maps.Copy(replaced, later.Replaced)
	}
	change.Files = map[string]string{}
	for name, hash := range replaced {
		if slices.Contains(change.Remove, name) {
			continue
		}
		if err := s.history.check(hash); err != nil {
			return Version{}, err
		}
		change.Files[name] = s.history.contentPath(hash)
	}
	return s.change(ctx, change)
}

// since lists a version and all after it.
func (s *Store) since(number int) ([]Version, error) {
	versions, err := s.history.versions()
	i := slices.IndexFunc(versions, func(v Version) bool { return v.Number == number })
	if i < 0 {
		return nil, cmp.Or(err, fmt.Errorf("version %d is not in the history: %w", number, fs.ErrNotExist))
	}
	return versions[i:], nil
}

func (s *Store) change(ctx context.Context, change Change) (Version, error) {
	if change.Base != "" {
		if text, err := s.Read(); err != nil || Hash(text) != change.Base {
			return Version{}, cmp.Or(err, ErrConflict)
		}
	}
	replaced, err := s.install(ctx, change)
	if err != nil {
		return Version{}, errors.Join(err, s.history.takeBack())
	}
	return s.record(change, replaced), s.history.keepWrites()
}

// install saves before it applies, since a file can be put back but a step's state cannot.
func (s *Store) install(ctx context.Context, change Change) (replaced map[string]string, err error) {
	configPath, err := filepath.Abs(s.options.Path)
	if err != nil {
		return nil, err
	}
	names, paths := slices.Concat(change.Remove, slices.Sorted(maps.Keys(change.Files))), []string{}
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%q is outside the configuration's folder", name)
		}
		paths = append(paths, filepath.Join(filepath.Dir(configPath), name))
	}
	before, err := s.history.beginWrites(append(paths, configPath))
	if err != nil {
		return nil, err
	}
	replaced = map[string]string{}
	for i, name := range names {
		path, hash := paths[i], ""
		if source, stays := change.Files[name]; !stays {
			err = removeFile(path)
		} else if hash, err = HashFile(source); err == nil && hash != before[path] {
			err = putFile(path, source)
		}
		if err != nil {
			return nil, err
		}
		if before[path] != "" && before[path] != hash {
			replaced[name] = before[path]
		}
	}
	cfg, err := s.Check(change.Text)
	if err == nil && before[configPath] != Hash(change.Text) {
		err = cannotSave(s.options.Path, durable.WriteFile(configPath, change.Text))
	}
	if err != nil {
		return nil, err
	}
	if change.Verify != nil {
		if err := change.Verify(cfg); err != nil {
			return nil, err
		}
	}
	return replaced, s.options.Apply(ctx, cfg)
}

// record notes what now runs. A history that cannot be written undoes nothing: the version then has no number.
func (s *Store) record(change Change, replaced map[string]string) Version {
	version := s.history.add(change.Text, Version{
		Time: time.Now().UTC(), Hash: Hash(change.Text), Origin: change.Origin, Author: change.Author, Note: change.Note, Replaced: replaced,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = version
	return version
}

package config

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"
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
	// Files are written with it, by their paths within the configuration's folder.
	Files map[string][]byte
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
	return cfg, s.options.Check(cfg)
}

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
// Base, Origin, Author and Note are taken from change.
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
	replaced := map[string]string{}
	for _, later := range slices.Backward(versions[1:]) {
		maps.Copy(replaced, later.Replaced)
	}
	change.Files, change.Note = map[string][]byte{}, cmp.Or(change.Note, fmt.Sprint("Back to version ", number))
	for name, hash := range replaced {
		if change.Files[name], err = s.history.content(hash); err != nil {
			return Version{}, err
		}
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
	writes := writes{history: s.history}
	replaced, err := s.install(ctx, change, &writes)
	if err != nil {
		return Version{}, errors.Join(err, s.history.takeBack())
	}
	return s.record(change, replaced), s.history.keepWrites()
}

// install saves before it applies, since a file can be put back but a step's state cannot.
func (s *Store) install(ctx context.Context, change Change, writes *writes) (replaced map[string]string, err error) {
	replaced = map[string]string{}
	for _, name := range slices.Concat(change.Remove, slices.Collect(maps.Keys(change.Files))) {
		content, stays := change.Files[name]
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%q is outside the configuration's folder", name)
		}
		before, err := writes.replace(filepath.Join(filepath.Dir(s.options.Path), name), content, stays)
		if err != nil {
			return nil, err
		}
		if before != "" && (before != Hash(content) || !stays) {
			replaced[name] = before
		}
	}
	cfg, err := s.Check(change.Text)
	if err != nil {
		return nil, err
	}
	if _, err := writes.replace(s.options.Path, change.Text, true); err != nil {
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

package buffer

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// Files of a data folder.
const (
	lockFile         = "lock"
	idFile           = "id"
	segmentSuffix    = ".db"
	unfinishedSuffix = ".new"
	damagedSuffix    = ".damaged"
)

const idLength = 10

var validID = regexp.MustCompile(`^[a-z0-9]+$`)

func (b *Buffer) path(segment uint64) string {
	return filepath.Join(b.dir, fmt.Sprintf("%010d%s", segment, segmentSuffix))
}

func (b *Buffer) openFolder() (err error) {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	if b.lock, err = os.OpenFile(filepath.Join(b.dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	if err := syscall.Flock(int(b.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another gateway is running on %s; stop it, or give this one its own folder with --data", b.dir)
	} else if err != nil {
		return fmt.Errorf("cannot lock %s: %w", b.dir, err)
	}
	if err := b.listSegments(); err != nil {
		return err
	}
	return b.loadID()
}

func (b *Buffer) listSegments() error {
	entries, err := os.ReadDir(b.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		digits, suffix, _ := strings.Cut(entry.Name(), ".")
		number, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			continue
		}
		switch info, err := entry.Info(); {
		case err != nil:
			return err
		case "."+suffix == segmentSuffix:
			b.segments, b.highest = append(b.segments, segment{number, info.Size()}), max(b.highest, number)
		case "."+suffix == segmentSuffix+damagedSuffix:
			b.damaged, b.highest = append(b.damaged, filepath.Join(b.dir, entry.Name())), max(b.highest, number)
		case "."+suffix == segmentSuffix+unfinishedSuffix:
			if err := os.Remove(filepath.Join(b.dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Buffer) loadID() error {
	path := filepath.Join(b.dir, idFile)
	stored, err := os.ReadFile(path)
	if b.id = strings.TrimSpace(string(stored)); validID.MatchString(b.id) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b.id = strings.ToLower(rand.Text()[:idLength])
	if err := os.WriteFile(path+unfinishedSuffix, []byte(b.id+"\n"), 0o600); err != nil {
		return err
	}
	return errors.Join(syncPath(path+unfinishedSuffix), b.finish(path), syncPath(filepath.Dir(filepath.Clean(b.dir))))
}

// finish gives a complete and synced file its name, so that a power cut never leaves half of one.
func (b *Buffer) finish(path string) error {
	if err := os.Rename(path+unfinishedSuffix, path); err != nil {
		return err
	}
	return syncPath(b.dir)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

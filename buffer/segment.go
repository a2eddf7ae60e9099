package buffer

import (
	"errors"
	"fmt"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Format is the version of all that is stored. A release that changes it still reads the earlier ones.
const Format = 1

// oldestWritten is the oldest format that can still be written. A release that raises Format keeps
// writing the one before on request, or no appliance would keep it as an update.
const oldestWritten = 1

// WriteAtMost keeps the buffer readable by an earlier release, which knows no newer format. Call it before any commit.
func (b *Buffer) WriteAtMost(format int) error {
	if format < oldestWritten {
		return fmt.Errorf("this gateway cannot write the buffer's format %d, which the one before it needs; update to a version in between first", format)
	}
	b.format = byte(min(format, Format))
	return nil
}

// The bucket that holds a file's format sorts before every commit.
var (
	aboutBucket = []byte{0}
	formatKey   = []byte("format")
)

// pageSize is the same on every kernel, since each commit writes several whole pages.
const pageSize = 4096

// growthSteps is how often a file grows, each time with a sync of its own.
const growthSteps = 8

type segment struct {
	number uint64
	size   int64
}

// write stores a commit: in the newest file, or as the first of a new one.
func (b *Buffer) write(next index, records []record) (db *bolt.DB, size int64, err error) {
	db, path := b.newest, b.path(next.segment)
	if b.rotate {
		defer func() {
			if err != nil {
				_ = os.Remove(path + unfinishedSuffix) // the next Open removes what stays
			}
		}()
		if db, err = create(path + unfinishedSuffix); err != nil {
			return nil, 0, err
		}
		db.AllocSize = int(b.SegmentSize / growthSteps)
	}
	err = guarded(func() error {
		if err := b.put(db, records); err != nil {
			return err
		}
		return db.View(func(tx *bolt.Tx) error { size = tx.Size() + int64(db.AllocSize); return nil })
	})
	if errors.Is(err, errDamaged) && !b.rotate {
		b.spoil()
	}
	if err == nil && b.rotate {
		err = b.finish(path)
	}
	if err != nil && b.rotate {
		err = errors.Join(err, db.Close())
	}
	return db, size, err
}

// create returns a new file, ready for its first commit.
func create(path string) (*bolt.DB, error) {
	// Mapping it whole at once spares bbolt the remapping. No file is written again once it is left, so none needs its list of free pages.
	options := bolt.Options{Timeout: time.Second, PageSize: pageSize, InitialMmapSize: 2 * LargestSegment, NoFreelistSync: true, NoStatistics: true}
	db, err := bolt.Open(path, 0o600, &options)
	if err == nil {
		err = db.Close()
	}
	if err != nil {
		return nil, err
	}
	// bbolt writes the first four pages at once. Linux may cache them as one, and each commit would dirty all four twice.
	uncache(path)
	return bolt.Open(path, 0o600, &options)
}

// put does without bbolt's Update, which after a panic reads the damaged file again, on a goroutine that cannot be guarded.
func (b *Buffer) put(db *bolt.DB, records []record) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit
	tx.Cursor().Bucket().FillPercent = 1
	if b.rotate {
		if err := putBucket(tx, aboutBucket, []record{{formatKey, sealed(formatKey, []byte{b.format})}}); err != nil {
			return err
		}
	}
	if err := putBucket(tx, commitKey(tx.ID()), records); err != nil {
		return err
	}
	return tx.Commit()
}

func putBucket(tx *bolt.Tx, name []byte, records []record) error {
	bucket, err := tx.CreateBucket(name)
	for i := 0; err == nil && i < len(records); i++ {
		err = bucket.Put(records[i].key, records[i].value)
	}
	return err
}

// view reads a file. Older ones are open only meanwhile, which bounds memory and address space.
func (b *Buffer) view(number uint64, read func(*bolt.Tx) error) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	err := guarded(func() error {
		switch {
		case !b.isBeingWritten(number):
			return viewFile(b.path(number), read)
		case b.spoiled.Load():
			return errDamaged
		}
		return b.newest.View(read)
	})
	if _, newer := errors.AsType[formatError](err); err == nil || newer || passing(err) || errors.Is(err, errDamaged) {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

func (b *Buffer) isBeingWritten(number uint64) bool {
	return b.newest != nil && number == b.index.segment
}

func viewFile(path string, read func(*bolt.Tx) error) error {
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second, NoStatistics: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		about, err := verified(tx.Bucket(aboutBucket), formatKey)
		if err != nil {
			return err
		}
		if format := int(about.Byte()); format > Format {
			return formatError{path, format}
		}
		return read(tx)
	})
}

type formatError struct {
	path   string
	format int
}

func (e formatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this gateway reads up to format %d; run the newer gateway that wrote it", e.path, e.format, Format)
}

func (b *Buffer) lastIndex(number uint64) (last index, err error) {
	err = b.view(number, func(tx *bolt.Tx) error {
		r, err := verified(tx.Bucket(commitKey(tx.ID())), []byte(indexKey))
		if err == nil {
			last, err = loadIndex(r)
		}
		return err
	})
	return last, err
}

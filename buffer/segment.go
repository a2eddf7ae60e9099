package buffer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"gateway/internal/codec"
)

// Format is the version of all that is stored. A release that changes it still reads the earlier ones.
const Format = 1

// The bucket that holds a file's format sorts before every commit.
var (
	aboutBucket = []byte{0}
	formatKey   = []byte("format")
)

// growthSteps is how often a file grows, each time with a sync of its own.
const growthSteps = 8

var errDamaged = errors.New("it is damaged")

type segment struct {
	number uint64
	size   int64
}

// write stores a commit: in the newest file, or as the first of a new one.
func (b *Buffer) write(next index, records []record) (db *bolt.DB, size int64, err error) {
	db, path := b.newest, b.path(next.segment)
	if b.rotate {
		// Mapping it whole at once spares bbolt the remapping.
		options := bolt.Options{Timeout: time.Second, InitialMmapSize: 2 * LargestSegment, NoStatistics: true}
		defer func() {
			if err != nil {
				_ = os.Remove(path + unfinishedSuffix) // the next Open removes what stays
			}
		}()
		if db, err = bolt.Open(path+unfinishedSuffix, 0o600, &options); err != nil {
			return nil, 0, err
		}
		db.AllocSize = int(b.SegmentSize / growthSteps)
	}
	err = guarded(func() error { return db.Update(func(tx *bolt.Tx) error { return b.put(tx, next.commit, records) }) })
	if err == nil {
		err = db.View(func(tx *bolt.Tx) error { size = tx.Size() + int64(db.AllocSize); return nil })
	}
	if err == nil && b.rotate {
		err = b.finish(path)
	}
	if err != nil && b.rotate {
		err = errors.Join(err, db.Close())
	}
	return db, size, err
}

func (b *Buffer) put(tx *bolt.Tx, commit uint64, records []record) error {
	tx.Cursor().Bucket().FillPercent = 1
	if b.rotate {
		if err := putBucket(tx, aboutBucket, []record{{formatKey, strconv.AppendInt(nil, Format, 10)}}); err != nil {
			return err
		}
	}
	return putBucket(tx, commitKey(commit), records)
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
		if b.newest != nil && number == b.index.segment {
			return b.newest.View(read)
		}
		return viewFile(b.path(number), read)
	})
	if _, newer := errors.AsType[formatError](err); err == nil || newer || passing(err) {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

func viewFile(path string, read func(*bolt.Tx) error) error {
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second, NoStatistics: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		about := tx.Bucket(aboutBucket)
		if about == nil {
			return codec.ErrMalformed
		}
		format, err := strconv.Atoi(string(about.Get(formatKey)))
		if err != nil {
			return codec.ErrMalformed
		}
		if format > Format {
			return formatError{path, format}
		}
		return read(tx)
	})
}

// passing tells trouble with the machine from trouble with a file's content.
func passing(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOMEM) ||
		errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// guarded turns what bbolt does on a damaged file, a panic or a memory fault, into an error.
func guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return work()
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
		key, _ := tx.Cursor().Last()
		r, err := verified(tx.Bucket(key).Get([]byte(indexKey)))
		if err == nil {
			last, err = loadIndex(r)
		}
		return err
	})
	return last, err
}

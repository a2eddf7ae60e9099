// Package buffer is what the gateway keeps on disk: named streams of numbered
// items, in a series of small bbolt files. A commit adds to any streams and
// moves their positions, all or nothing. Only the newest file is written, and a
// file is deleted once no stream needs it.
package buffer

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// LargestSegment keeps the pages that are mapped into memory, and what a damaged file costs, small.
const LargestSegment = 2 << 20

// Buffer is an open data folder. One goroutine commits; any may read.
type Buffer struct {
	// SegmentSize is the size from which a new file is begun. It belongs to the goroutine that commits.
	SegmentSize int64

	dir  string
	lock *os.File
	id   string
	// format is that of the files which are written.
	format byte
	// rotate makes the next commit begin a new file.
	rotate     bool
	newestSize int64
	// highest is the highest number that a file has had.
	highest uint64
	// spoiled says that the newest file is damaged. It is set aside once it is left.
	spoiled atomic.Bool
	// foundDamage says that damage was found since FoundDamage was last asked.
	foundDamage atomic.Bool
	packer      packer

	mu       sync.RWMutex
	index    index
	segments []segment // oldest first
	newest   *bolt.DB  // the last of segments, if this process wrote it
	damaged  []string
	// damagedSize is that of the damaged files, when they were last trimmed.
	damagedSize int64
	// changed is closed, and replaced, by each commit.
	changed chan struct{}
}

// Open locks a data folder, creating it if need be, and finds its last commit.
func Open(dir string) (*Buffer, error) {
	b := &Buffer{SegmentSize: LargestSegment, dir: dir, format: Format, rotate: true, changed: make(chan struct{}), index: index{streams: map[string]stream{}}}
	err := b.openFolder()
	if err == nil {
		err = b.findLastCommit()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Buffer) findLastCommit() error {
	for _, s := range slices.Backward(slices.Clone(b.segments)) {
		last, err := b.lastIndex(s.number)
		if err != nil {
			if err := b.setAside(s.number, err); err != nil {
				return err
			}
			continue
		}
		b.checkHeads(s.number)
		// A process that was killed may have left this commit in the page cache, where a power cut would undo it.
		if err := errors.Join(syncPath(b.path(s.number)), syncPath(b.dir)); err != nil {
			return err
		}
		b.index = last
		b.deleteUnneeded(last)
		break
	}
	return nil
}

// ID is random, and stays the same for as long as the folder does.
func (b *Buffer) ID() string { return b.id }

// Close releases the folder. No reader may be at work.
func (b *Buffer) Close() error {
	var err error
	if b.newest != nil && !b.spoiled.Load() {
		err = b.newest.Close()
	}
	if b.lock != nil {
		err = errors.Join(err, b.lock.Close())
	}
	return err
}

// Batch is what one commit adds to one stream.
type Batch struct {
	Items int
	Data  []byte
	// Replaces says that the stream's earlier items are no longer needed.
	Replaces bool

	// record stands for Data in a large batch, and lies in outside.
	record, outside []byte
}

// Position is how far a stream has been dealt with.
type Position struct {
	// Item is the number of items done.
	Item uint64
	// Segment is the first file that may hold more.
	Segment uint64
}

// Commit adds batches and moves positions, by stream, and returns once that is on disk.
// After an error it may be called again, with the same arguments.
func (b *Buffer) Commit(batches map[string]Batch, positions map[string]Position) error {
	number := b.index.segment
	if b.rotate = b.willRotate(); b.rotate {
		number = b.highest + 1
	}
	next := b.index.after(number, batches, positions)
	records := b.packer.pack(b.index, next, batches)
	db, size, err := b.write(next, records)
	if err != nil {
		// After a failed sync the file's state is unknown, so it is not written again.
		b.rotate = true
		return fmt.Errorf("cannot write to %s: %w", b.dir, err)
	}
	b.rotate, b.newestSize, b.highest = false, size, number
	b.publish(next, db, size)
	for _, batch := range batches {
		release(batch.outside)
	}
	return nil
}

func (b *Buffer) willRotate() bool {
	return b.rotate || b.spoiled.Load() || b.newestSize >= b.SegmentSize
}

func (b *Buffer) publish(next index, db *bolt.DB, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if db != b.newest {
		b.leaveNewest()
		b.newest, b.segments = db, append(b.segments, segment{number: next.segment})
	}
	b.segments[len(b.segments)-1].size = size
	released := !next.needsSameFiles(b.index)
	b.index = next
	if released {
		b.deleteUnneeded(next)
	}
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *Buffer) leaveNewest() {
	if b.spoiled.Swap(false) {
		// After a memory fault bbolt may never release its locks.
		go b.newest.Close()
		_ = b.moveAside(b.index.segment) // if it stays, reading it finds the damage again
	} else if b.newest != nil {
		_ = b.newest.Close() // all of it is synced
	}
}

func (b *Buffer) deleteUnneeded(x index) {
	b.segments = slices.DeleteFunc(b.segments, func(s segment) bool {
		return !x.needs(s.number) && os.Remove(b.path(s.number)) == nil
	})
}

// Streams lists the streams that hold items still to be dealt with.
func (b *Buffer) Streams() []string {
	b.mu.RLock()
	defer b.mu.RUnlock()
	names := slices.Sorted(maps.Keys(b.index.streams))
	return slices.DeleteFunc(names, func(name string) bool { return b.index.streams[name].backlog() == 0 })
}

// Backlog returns how many items of a stream lie beyond a position, or beyond the committed one if that is further.
func (b *Buffer) Backlog(name string, position Position) uint64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.index.streams[name].movedTo(position).backlog()
}

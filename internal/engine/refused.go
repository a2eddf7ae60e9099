package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"gateway/buffer"
)

const refusedFolder = "rejected"

// refused keeps the events that sinks have rejected, so that they can be sent again. It is a
// buffer of its own, since in the main one a single event would hold on to a whole file. An event is
// stored here before it is counted as rejected, so a crash may keep it twice. It is safe for concurrent use.
type refused struct {
	dir    string
	format int

	mu sync.Mutex
	// buffer is nil until there is something to keep.
	buffer *buffer.Buffer
	// Beyond room the oldest events are deleted.
	room, segmentSize int64
}

func openRefused(dataDir string, format int) (r *refused, err error) {
	r = &refused{dir: filepath.Join(dataDir, refusedFolder), format: format}
	if _, err := os.Stat(r.dir); !errors.Is(err, fs.ErrNotExist) {
		if r.buffer, err = openBuffer(r.dir, format); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *refused) keep(part string, batch buffer.Batch) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buffer == nil {
		if r.buffer, err = openBuffer(r.dir, r.format); err != nil {
			return err
		}
	}
	defer r.trim()
	return r.commit(map[string]buffer.Batch{part: batch}, nil)
}

// forget deletes a sink's events before a position.
func (r *refused) forget(part string, before buffer.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.commit(nil, map[string]buffer.Position{part: before})
}

func (r *refused) commit(batches map[string]buffer.Batch, positions map[string]buffer.Position) error {
	r.buffer.SegmentSize = r.segmentSize
	return r.buffer.Commit(batches, positions)
}

func (r *refused) limit(room, segmentSize int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.room, r.segmentSize = room, segmentSize; r.buffer != nil {
		r.trim()
	}
}

func (r *refused) size() int64 {
	if stored := r.stored(); stored != nil {
		return stored.Size()
	}
	return 0
}

func (r *refused) trim() {
	for r.buffer.TrimDamaged(0); r.buffer.Size() > r.room; {
		positions, _ := r.buffer.PastOldest("") // after an error there are none
		if r.buffer.Release(positions); len(positions) == 0 || r.commit(nil, positions) != nil {
			return
		}
	}
}

// stored returns the buffer to read from, or nil.
func (r *refused) stored() *buffer.Buffer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.buffer
}

func (r *refused) close() error {
	if r.buffer == nil {
		return nil
	}
	return r.buffer.Close()
}

package engine

import (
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

func newRefused(dataDir string, format int) *refused {
	return &refused{dir: filepath.Join(dataDir, refusedFolder), format: format}
}

func (r *refused) open() (err error) {
	if r.buffer == nil {
		r.buffer, err = openBuffer(r.dir, r.format)
	}
	return err
}

func (r *refused) keep(part string, batch buffer.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.open(); err != nil {
		return err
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

// limit sets the room, and opens what an earlier run has kept. Trouble with that must not keep the gateway from starting.
func (r *refused) limit(room, segmentSize int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.room, r.segmentSize = room, segmentSize
	if _, err := os.Stat(r.dir); err == nil && r.open() == nil {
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

package buffer

import (
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"
)

// Record is one batch of a stream, read back.
type Record struct {
	// First is the number of its first item. If that is more than the last
	// record ended at, the items between are lost.
	First   uint64
	Items   int
	Data    []byte
	Segment uint64
}

// Reader goes through one stream. It belongs to one goroutine.
type Reader struct {
	buffer *Buffer
	name   string
	key    []byte
	// item, segment and commit are where reading goes on.
	item, segment uint64
	commit        int
	records       []Record
	memory        []byte
}

// Reader starts at the stream's committed position, which it also returns. That may lie within the first record.
func (b *Buffer) Reader(name string) (*Reader, Position) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	done := b.index.streams[name].done
	return &Reader{buffer: b, name: name, key: []byte(streamPrefix + name), item: done.Item, segment: done.Segment, commit: firstCommit}, done
}

// Ready returns a channel that is closed at the next commit, or nil if there is something to read now.
func (r *Reader) Ready() <-chan struct{} {
	r.buffer.mu.RLock()
	defer r.buffer.mu.RUnlock()
	if r.item < r.buffer.index.streams[r.name].end {
		return nil
	}
	return r.buffer.changed
}

// Next returns the next records of one file, until they hold the given number of items or
// bytes; none if it has caught up. They are valid until the next call. Where the
// last items are lost, a record without items marks the end.
func (r *Reader) Next(items, bytes int) ([]Record, error) {
	r.buffer.mu.RLock()
	s, newest := r.buffer.index.streams[r.name], r.buffer.index.segment
	r.buffer.mu.RUnlock()
	r.records, r.memory = r.records[:0], reusable(r.memory)
	for r.item < s.end && len(r.records) == 0 {
		segment, found := s.fileFrom(r.segment)
		if !found {
			r.item, r.segment, r.commit = s.end, newest, firstCommit
			return append(r.records, Record{First: s.end, Segment: newest}), nil
		}
		if segment != r.segment {
			r.segment, r.commit = segment, firstCommit
		}
		err := r.buffer.view(segment, func(tx *bolt.Tx) error { return r.read(tx, s.end, items, bytes) })
		if len(r.records) > 0 {
			break // any error comes again with the next call
		}
		if err != nil {
			if err := r.buffer.setAside(segment, err); err != nil {
				return nil, err
			}
		}
		r.segment, r.commit = segment+1, firstCommit
	}
	return r.records, nil
}

// read collects records from one file. Those from end on are not known to be synced yet.
func (r *Reader) read(tx *bolt.Tx, end uint64, items, bytes int) error {
	for ; r.commit <= tx.ID() && r.item < end && items > 0 && bytes > 0; r.commit++ {
		content, err := verified(tx.Bucket(commitKey(r.commit)), r.key)
		if errors.Is(err, errMissing) {
			continue
		} else if err != nil {
			return err
		}
		record := Record{First: content.Uint(), Items: int(content.Uint()), Segment: r.segment}
		if past := record.First + uint64(record.Items); past > r.item {
			if record.Data, err = r.unpack(content.Rest()); err != nil {
				return err
			}
			r.records, r.item, items, bytes = append(r.records, record), past, items-record.Items, bytes-len(record.Data)
		}
	}
	return nil
}

func (r *Reader) unpack(packed []byte) ([]byte, error) {
	size, err := s2.DecodedLen(packed)
	if err != nil {
		return nil, err
	}
	start := len(r.memory)
	r.memory = slices.Grow(r.memory, size)[:start+size]
	return s2.Decode(r.memory[start:], packed)
}

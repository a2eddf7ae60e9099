package buffer

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"

	"gateway/internal/codec"
)

// A commit is a bucket of its own, since bbolt would rewrite large values
// whenever a neighbour is added to their page. It is named by bbolt's number of
// the transaction, so that a missing one is noticed. It holds the index, and a
// record for each batch. Every value ends in a checksum of itself and its key.
const (
	indexKey     = "index"
	streamPrefix = "stream "
	firstCommit  = 2
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("a checksum is wrong")
	errMissing  = errors.New("a record is missing")
)

type record struct {
	key, value []byte
}

// packer turns a commit into records, in memory that it reuses.
type packer struct {
	records []record
}

// reusable empties memory for the next record, unless it is so large that it had better be freed.
func reusable(memory []byte) []byte {
	if cap(memory) > 1<<20 {
		return nil
	}
	return memory[:0]
}

func (p *packer) pack(before, after index, batches map[string]Batch) []record {
	p.records = slices.Grow(p.records[:0], len(batches)+1)
	p.add(indexKey, after.save)
	for name, batch := range batches {
		if batch.record == nil {
			p.add(streamPrefix+name, func(w *codec.Writer) { batch.pack(w, before.streams[name].end, func(int) {}) })
		}
	}
	records := slices.Clip(p.records) // so that the packer never reuses a large batch's memory
	for name, batch := range batches {
		if batch.record != nil {
			records = append(records, record{[]byte(streamPrefix + name), batch.record})
		}
	}
	return records
}

// packChunk is a whole number of pages.
const packChunk = 1 << 20

// pack writes a batch's record. Before each chunk but the first, it tells how many bytes of the batch it is done with.
func (batch Batch) pack(w *codec.Writer, first uint64, done func(packed int)) {
	w.Uint(first)
	w.Uint(uint64(batch.Items))
	// An S2 block is its length and then its operations, so those of several blocks can follow one length.
	w.Len(len(batch.Data))
	for from := 0; from < len(batch.Data); from += packChunk {
		if from > 0 {
			done(from)
		}
		chunk := batch.Data[from:min(from+packChunk, len(batch.Data))]
		w.Data = slices.Grow(w.Data, s2.MaxEncodedLen(len(chunk))+crc32.Size)
		block := s2.Encode(w.Data[len(w.Data):cap(w.Data)], chunk)
		_, header := binary.Uvarint(block)
		w.Data = append(w.Data, block[header:]...)
	}
}

func (p *packer) add(key string, write func(*codec.Writer)) {
	p.records = p.records[:len(p.records)+1]
	r := &p.records[len(p.records)-1]
	w := codec.Writer{Data: reusable(r.value)}
	write(&w)
	r.key = append(r.key[:0], key...)
	r.value = sealed(r.key, w.Data)
}

func checksum(key, content []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, content)
}

func sealed(key, content []byte) []byte {
	return binary.LittleEndian.AppendUint32(content, checksum(key, content))
}

// verified returns the value of a key without its checksum, or errMissing.
func verified(bucket *bolt.Bucket, key []byte) (*codec.Reader, error) {
	if bucket == nil {
		return nil, errDamaged
	}
	value := bucket.Get(key)
	if value == nil {
		return nil, errMissing
	}
	size := len(value) - crc32.Size
	if size < 0 || binary.LittleEndian.Uint32(value[size:]) != checksum(key, value[:size]) {
		return nil, errChecksum
	}
	return codec.NewReader(value[:size]), nil
}

func commitKey(commit int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(commit)) }

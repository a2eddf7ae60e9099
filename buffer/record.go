package buffer

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"

	"gateway/internal/codec"
)

// A commit is a bucket of its own, named by its number, since bbolt would
// rewrite large values whenever a neighbour is added to their page. It holds
// the index, and a record for each batch. Every value ends in a checksum.
const (
	indexKey     = "index"
	streamPrefix = "stream "
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("a checksum is wrong")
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
		p.add(streamPrefix+name, func(w *codec.Writer) {
			w.Uint(before.streams[name].end)
			w.Uint(uint64(batch.Items))
			w.Data = slices.Grow(w.Data, s2.MaxEncodedLen(len(batch.Data))+crc32.Size)
			w.Data = w.Data[:len(w.Data)+len(s2.Encode(w.Data[len(w.Data):cap(w.Data)], batch.Data))]
		})
	}
	return p.records
}

func (p *packer) add(key string, write func(*codec.Writer)) {
	p.records = p.records[:len(p.records)+1]
	r := &p.records[len(p.records)-1]
	w := codec.Writer{Data: reusable(r.value)}
	write(&w)
	w.Uint32(crc32.Checksum(w.Data, castagnoli))
	r.key, r.value = append(r.key[:0], key...), w.Data
}

// verified returns a value without its checksum.
func verified(value []byte) (*codec.Reader, error) {
	size := len(value) - crc32.Size
	if size < 0 || binary.LittleEndian.Uint32(value[size:]) != crc32.Checksum(value[:size], castagnoli) {
		return nil, errChecksum
	}
	return codec.NewReader(value[:size]), nil
}

func commitKey(commit uint64) []byte { return binary.BigEndian.AppendUint64(nil, commit) }

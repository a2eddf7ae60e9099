// Package codec is the binary spelling of all that the gateway stores.
// It is part of the format on disk: add to it, but never change it.
package codec

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// ErrMalformed means that stored bytes ended early or make no sense.
var ErrMalformed = errors.New("malformed stored data")

// Writer appends values to Data. Its zero value is ready to use.
type Writer struct {
	Data []byte
}

// Reset empties the writer and keeps its memory.
func (w *Writer) Reset() { w.Data = w.Data[:0] }

// Byte writes one byte.
func (w *Writer) Byte(b byte) { w.Data = append(w.Data, b) }

// Bool writes a truth value.
func (w *Writer) Bool(b bool) {
	if b {
		w.Byte(1)
	} else {
		w.Byte(0)
	}
}

// Uint writes an unsigned number; small ones are short.
func (w *Writer) Uint(n uint64) { w.Data = binary.AppendUvarint(w.Data, n) }

// Int writes a signed number; small ones are short.
func (w *Writer) Int(n int64) { w.Data = binary.AppendVarint(w.Data, n) }

// Len writes how many items follow, each of which takes at least one byte.
func (w *Writer) Len(n int) { w.Uint(uint64(n)) }

// Uint32 writes four bytes, which suits hashes.
func (w *Writer) Uint32(n uint32) { w.Data = binary.LittleEndian.AppendUint32(w.Data, n) }

// Float writes a float exactly.
func (w *Writer) Float(f float64) {
	w.Data = binary.LittleEndian.AppendUint64(w.Data, math.Float64bits(f))
}

// Text writes a string with its length.
func (w *Writer) Text(s string) {
	w.Len(len(s))
	w.Data = append(w.Data, s...)
}

// Bytes writes bytes with their length.
func (w *Writer) Bytes(b []byte) {
	w.Len(len(b))
	w.Data = append(w.Data, b...)
}

// Section writes whatever write does with its length, so that Reader.Bytes reads it, or passes it over.
func (w *Writer) Section(write func(*Writer)) {
	start := len(w.Data)
	write(w)
	var length [binary.MaxVarintLen64]byte
	w.Data = slices.Insert(w.Data, start, binary.AppendUvarint(length[:0], uint64(len(w.Data)-start))...)
}

// Reader reads what a Writer wrote. After a mistake every call gives a zero
// value, so callers check Err once, at the end.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader reads from data without copying it.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Err reports whether anything so far was malformed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the data as malformed.
func (r *Reader) Fail() { r.data, r.failed = nil, true }

// More reports whether bytes are left.
func (r *Reader) More() bool { return len(r.data) > 0 }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.data) == 0 {
		r.Fail()
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return b
}

// Bool reads a truth value.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads an unsigned number.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

// Int reads a signed number.
func (r *Reader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Len reads a number of items. It never exceeds the bytes left, so it is safe to allocate by.
func (r *Reader) Len() int {
	n := r.Uint()
	if n > uint64(len(r.data)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Uint32 reads four bytes.
func (r *Reader) Uint32() uint32 {
	if len(r.data) < 4 {
		r.Fail()
		return 0
	}
	return binary.LittleEndian.Uint32(r.take(4))
}

// Float reads a float.
func (r *Reader) Float() float64 {
	if len(r.data) < 8 {
		r.Fail()
		return 0
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8)))
}

// Text reads a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Bytes reads bytes, which share the reader's memory.
func (r *Reader) Bytes() []byte { return r.take(r.Len()) }

func (r *Reader) take(n int) []byte {
	b := r.data[:n:n]
	r.data = r.data[n:]
	return b
}

// Rest reads all that is left, which shares the reader's memory.
func (r *Reader) Rest() []byte { return r.take(len(r.data)) }

// Package hdf5 reads the part of HDF5 that Keras writes: groups, attributes that hold
// text, and uncompressed arrays of numbers, in the format's earliest version.
//
// Every address and length in a file is checked before it is followed, and nothing is
// allocated that the file's own size does not justify.
package hdf5

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const signature = "\x89HDF\r\n\x1a\n"

// ErrDamaged reports a structure that is cut short or contradicts itself.
var ErrDamaged = errors.New("the HDF5 data is damaged or cut short")

// Detect reports whether data starts like an HDF5 file.
func Detect(data []byte) bool { return bytes.HasPrefix(data, []byte(signature)) }

// file is the bytes of a file, and how many more its reader may look at. Structures that
// point at each other in circles, or all at the same large one, run out of allowance.
type file struct {
	data      []byte
	allowance int64
	heaps     map[uint64]map[uint64][]byte
}

// Open returns the root group of the file held in data.
func Open(data []byte) (*Object, error) {
	if !Detect(data) {
		return nil, errors.New("not an HDF5 file")
	}
	f := &file{data: data, allowance: 8*int64(len(data)) + 1<<20, heaps: map[uint64]map[uint64][]byte{}}
	c := f.at(uint64(len(signature)))
	version := c.uint(1)
	if version > 1 {
		return nil, unsupported(fmt.Sprintf("superblock version %d", version))
	}
	c.skip(4)
	offsetSize, lengthSize := c.uint(1), c.uint(1)
	c.skip(9 + 4*version)
	base := c.uint(8)
	c.skip(8)
	end := c.uint(8)
	c.skip(16)
	root := c.uint(8)
	switch {
	case c.failed:
		return nil, ErrDamaged
	case offsetSize != 8 || lengthSize != 8 || base != 0:
		return nil, unsupported("short or shifted addresses")
	case end > uint64(len(data)):
		return nil, fmt.Errorf("%w: it has %d of %d bytes", ErrDamaged, len(data), end)
	}
	return f.object(root)
}

func unsupported(feature string) error {
	return fmt.Errorf("the HDF5 file uses %s, which Keras does not write: save the model again with model.save()", feature)
}

func (f *file) spend(n uint64) bool {
	if n > uint64(len(f.data)) {
		return false
	}
	f.allowance -= int64(n)
	return f.allowance >= 0
}

func (f *file) at(address uint64) *cursor {
	c := &cursor{rest: f.data}
	c.skip(address)
	return c
}

// cursor reads little-endian fields. Past the end it yields zeros and sets failed.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) skip(n uint64) { c.take(n) }

// takePadded takes n bytes and skips to the next multiple of eight.
func (c *cursor) takePadded(n uint64) []byte {
	taken := c.take(n)
	c.skip(-n % 8)
	return taken
}

func (c *cursor) uint(size uint64) uint64 {
	var field [8]byte
	copy(field[:], c.take(size))
	return binary.LittleEndian.Uint64(field[:])
}

func (c *cursor) expect(magic string) {
	if string(c.take(uint64(len(magic)))) != magic {
		c.rest, c.failed = nil, true
	}
}

// terminated returns the text before the first zero byte.
func terminated(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}

// Package number decodes the little-endian arrays in which model files keep their weights.
package number

import (
	"encoding/binary"
	"math"
)

// Kind is a family of encodings.
type Kind uint8

// The kinds of number. BrainFloat is the upper half of a float32.
const (
	Float Kind = iota + 1
	BrainFloat
	Signed
	Unsigned
)

// Format is the encoding of one number.
type Format struct {
	Kind Kind
	Size int // in bytes
}

// Valid reports whether the format can be decoded.
func (f Format) Valid() bool {
	if f.Size == 1 {
		return f.Kind == Signed || f.Kind == Unsigned
	}
	return f.Kind != 0 && (f.Size == 2 || f.Size == 4 || f.Size == 8)
}

// Decode returns the numbers in raw.
func (f Format) Decode(raw []byte) []float32 {
	values := make([]float32, len(raw)/f.Size)
	var word [8]byte
	for i := range values {
		copy(word[:f.Size], raw[i*f.Size:])
		values[i] = f.FromBits(binary.LittleEndian.Uint64(word[:]))
	}
	return values
}

// FromBits returns the number that the low Size bytes of bits encode.
func (f Format) FromBits(bits uint64) float32 {
	switch {
	case f.Kind == Unsigned:
		return float32(bits)
	case f.Kind == Signed:
		unused := 64 - 8*f.Size
		return float32(int64(bits) << unused >> unused)
	case f.Kind == BrainFloat:
		return math.Float32frombits(uint32(bits) << 16)
	case f.Size == 2:
		return half(uint32(bits))
	case f.Size == 4:
		return math.Float32frombits(uint32(bits))
	}
	return float32(math.Float64frombits(bits))
}

func half(bits uint32) float32 {
	const exponent = 0x7c00
	moved := bits&0x8000<<16 | bits&0x7fff<<13
	if bits&exponent == exponent {
		return math.Float32frombits(moved | 0x7f800000)
	}
	return math.Float32frombits(moved) * 0x1p112 // the difference between the exponents' biases
}

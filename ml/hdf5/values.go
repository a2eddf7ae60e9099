package hdf5

import (
	"fmt"

	"gateway/ml/internal/number"
)

// Classes of datatype.
const (
	integerClass      = 0
	floatClass        = 1
	fixedTextClass    = 3
	opaqueClass       = 5
	variableTextClass = 9
)

const maxRank = 32

type datatype struct {
	class, flags, size uint64
}

func readDatatype(c *cursor) datatype {
	return datatype{class: c.uint(1) & 0xf, flags: c.uint(3), size: c.uint(4)}
}

// format names the encoding of a number, if it is one that can be read.
func (t datatype) format() (number.Format, bool) {
	const bigEndian, signed = 1, 8
	format := number.Format{Size: int(t.size)}
	switch {
	case t.class == opaqueClass && t.size == 2: // how Keras stores bfloat16
		format.Kind = number.BrainFloat
	case t.flags&bigEndian != 0:
		return format, false
	case t.class == floatClass:
		format.Kind = number.Float
	case t.class == integerClass && t.flags&signed != 0:
		format.Kind = number.Signed
	case t.class == integerClass:
		format.Kind = number.Unsigned
	}
	return format, format.Valid()
}

// readDataspace returns a shape and its number of elements, which no sound file has more
// of than bytes.
func (f *file) readDataspace(c *cursor) (shape []int, count uint64) {
	const nullSpace = 2
	version, rank := c.uint(1), c.uint(1)
	c.skip(1)
	if version == 1 {
		c.skip(5)
	} else if c.uint(1) == nullSpace {
		return []int{0}, 0
	}
	count = 1
	for range rank {
		dim := c.uint(8)
		count *= dim
		if rank > maxRank || max(dim, count) > uint64(len(f.data)) {
			c.failed = true
			return nil, 0
		}
		shape = append(shape, int(dim))
	}
	return shape, count
}

// Numbers returns the shape and the values of a dataset.
func (o *Object) Numbers() (shape []int, values []float32, err error) {
	const compact, contiguous = 0, 1
	space, kind, layout := o.message(dataspaceMessage), o.message(datatypeMessage), o.message(layoutMessage)
	shape, count := o.file.readDataspace(space)
	t := readDatatype(kind)
	version, class := layout.uint(1), layout.uint(1)
	format, readable := t.format()
	switch {
	case kind.failed || layout.failed:
		return nil, nil, ErrDamaged
	case version < 3 || class != compact && class != contiguous:
		return nil, nil, unsupported("chunked or compressed data")
	case space.failed:
		return nil, nil, ErrDamaged
	case !readable:
		return nil, nil, unsupported(fmt.Sprintf("numbers of class %d and %d bytes", t.class, t.size))
	case count == 0:
		return shape, nil, nil
	case class == compact:
		layout.skip(2)
	default:
		layout = o.file.at(layout.uint(8))
	}
	raw := layout.take(count * t.size)
	if layout.failed || !o.file.spend(count*t.size) {
		return nil, nil, ErrDamaged
	}
	return shape, format.Decode(raw), nil
}

// Texts returns the strings in an attribute: nil if there is no such attribute, and an
// empty list if it is empty.
func (o *Object) Texts(name string) ([]string, error) {
	for _, body := range o.messages[attributeMessage] {
		c := &cursor{rest: body}
		version := c.uint(1)
		c.skip(1)
		nameSize, typeSize, spaceSize := c.uint(2), c.uint(2), c.uint(2)
		field := c.take
		switch version {
		case 1:
			field = c.takePadded
		case 3:
			c.skip(1)
		}
		found := terminated(field(nameSize))
		if c.failed || !o.file.spend(8+nameSize) {
			return nil, ErrDamaged
		}
		if found != name {
			continue
		}
		kind, space := &cursor{rest: field(typeSize)}, &cursor{rest: field(spaceSize)}
		t := readDatatype(kind)
		_, count := o.file.readDataspace(space)
		if kind.failed || space.failed {
			return nil, ErrDamaged
		}
		return o.file.readTexts(c, t, count)
	}
	return nil, nil
}

func (f *file) readTexts(c *cursor, t datatype, count uint64) ([]string, error) {
	texts := []string{}
	for range count {
		var text []byte
		switch t.class {
		case fixedTextClass:
			text = c.take(t.size)
		case variableTextClass:
			if length, heap, index := c.uint(4), c.uint(8), c.uint(4); length > 0 {
				stored := cursor{rest: f.globalHeap(heap)[index]}
				text = stored.take(length)
				c.failed = c.failed || stored.failed
			}
		default:
			c.failed = true
		}
		if c.failed || !f.spend(16+uint64(len(text))) {
			return nil, ErrDamaged
		}
		texts = append(texts, terminated(text))
	}
	return texts, nil
}

// globalHeap returns the objects of a heap collection by index, as far as they can be read.
func (f *file) globalHeap(address uint64) map[uint64][]byte {
	if objects, ok := f.heaps[address]; ok {
		return objects
	}
	header := f.at(address)
	header.expect("GCOL")
	header.skip(4)
	c := cursor{rest: header.take(header.uint(8) - 16)}
	objects := map[uint64][]byte{}
	for index := c.uint(2); index != 0 && f.spend(32); index = c.uint(2) {
		c.skip(6)
		objects[index] = c.takePadded(c.uint(8))
	}
	f.heaps[address] = objects
	return objects
}

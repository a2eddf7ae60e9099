package hdf5

import "errors"

// The types of header message that are read.
const (
	dataspaceMessage    = 0x01
	linkInfoMessage     = 0x02
	datatypeMessage     = 0x03
	linkMessage         = 0x06
	layoutMessage       = 0x08
	attributeMessage    = 0x0c
	continuationMessage = 0x10
	symbolTableMessage  = 0x11
)

const (
	undefinedAddress = ^uint64(0)
	maxTreeDepth     = 16
)

var errNonASCIINames = errors.New("the HDF5 file has a large group with names that are not ASCII: " +
	"save the model as .keras, or rename its layers")

// Object is a group or a dataset.
type Object struct {
	file     *file
	messages map[uint64][][]byte
	children map[string]uint64
}

func (f *file) object(address uint64) (*Object, error) {
	c := f.at(address)
	switch c.uint(1) {
	case 1:
	case 'O':
		return nil, unsupported("version 2 object headers")
	default:
		return nil, ErrDamaged
	}
	c.skip(7)
	size := c.uint(4)
	c.skip(4)
	o := &Object{file: f, messages: map[uint64][][]byte{}}
	blocks := [][]byte{c.take(size)}
	for ; len(blocks) > 0 && !c.failed; blocks = blocks[1:] {
		for c = (&cursor{rest: blocks[0]}); len(c.rest) >= 8; {
			kind, length := c.uint(2), c.uint(2)
			c.skip(4)
			body := c.take(length)
			if !f.spend(32 + length) {
				return nil, ErrDamaged
			}
			if kind == continuationMessage {
				link := cursor{rest: body}
				next := f.at(link.uint(8))
				blocks = append(blocks, next.take(link.uint(8)))
				c.failed = c.failed || link.failed || next.failed
			} else if kind != 0 {
				o.messages[kind] = append(o.messages[kind], body)
			}
		}
	}
	if c.failed {
		return nil, ErrDamaged
	}
	return o, nil
}

// message returns a cursor over the first message of a kind, which has failed if there is none.
func (o *Object) message(kind uint64) *cursor {
	if len(o.messages[kind]) == 0 {
		return &cursor{failed: true}
	}
	return &cursor{rest: o.messages[kind][0]}
}

// Child returns the member of a group with that name, or nil if there is none.
func (o *Object) Child(name string) (*Object, error) {
	if o.children == nil {
		o.children = map[string]uint64{}
		if err := o.listChildren(); err != nil {
			o.children = nil
			return nil, err
		}
	}
	address, ok := o.children[name]
	if !ok {
		return nil, nil
	}
	return o.file.object(address)
}

func (o *Object) listChildren() error {
	table := o.message(symbolTableMessage)
	if table.failed {
		return o.listLinks()
	}
	tree, heap := table.uint(8), o.file.at(table.uint(8))
	heap.expect("HEAP")
	heap.skip(4)
	size := heap.uint(8)
	heap.skip(8)
	names := o.file.at(heap.uint(8)).take(size)
	if table.failed || heap.failed {
		return ErrDamaged
	}
	return o.listTree(tree, names, 0)
}

// listLinks reads a group that keeps its members in its header, as one does once a
// member's name is not ASCII.
func (o *Object) listLinks() error {
	if info := o.message(linkInfoMessage); !info.failed {
		info.skip(1)
		info.skip(8 * (info.uint(1) & 1))
		if info.uint(8) != undefinedAddress {
			return errNonASCIINames
		}
	}
	for _, body := range o.messages[linkMessage] {
		c := cursor{rest: body}
		c.skip(1)
		flags := c.uint(1)
		linkType := c.uint(flags >> 3 & 1)
		c.skip(8*(flags>>2&1) + flags>>4&1)
		name := string(c.take(c.uint(1 << (flags & 3))))
		if linkType == 0 {
			o.children[name] = c.uint(8)
		}
		if c.failed {
			return ErrDamaged
		}
	}
	return nil
}

func (o *Object) listTree(address uint64, names []byte, depth int) error {
	c := o.file.at(address)
	c.expect("TREE")
	c.skip(1)
	level, entries := c.uint(1), c.uint(2)
	c.skip(16)
	if c.failed || depth > maxTreeDepth || !o.file.spend(24+16*entries) {
		return ErrDamaged
	}
	for range entries {
		c.skip(8)
		var err error
		if child := c.uint(8); level > 0 {
			err = o.listTree(child, names, depth+1)
		} else {
			err = o.listSymbols(child, names)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *Object) listSymbols(address uint64, names []byte) error {
	c := o.file.at(address)
	c.expect("SNOD")
	c.skip(2)
	for range c.uint(2) {
		heap := cursor{rest: names}
		heap.skip(c.uint(8))
		name := terminated(heap.rest)
		o.children[name] = c.uint(8)
		c.skip(24)
		if c.failed || heap.failed || !o.file.spend(40+uint64(len(name))) {
			return ErrDamaged
		}
	}
	if c.failed {
		return ErrDamaged
	}
	return nil
}

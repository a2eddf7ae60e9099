package file

import "hash/crc32"

// place identifies a message by all the content before it, not by an offset. So it is
// found again in a file that was copied or has grown, and not in one that was replaced.
// It is stored on disk: 32 bits of checksum, 16 of length, and 16 that count
// the messages of the record that are still to come.
type place uint64

func (p place) record() content { return content{sum: uint32(p >> 32), length: uint16(p >> 16)} }
func (p place) toCome() int     { return int(uint16(p)) }

// content sums up the records read so far, without what lies between them.
type content struct {
	sum    uint32
	length uint16 // wraps around
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (c content) with(record []byte) content {
	return content{crc32.Update(c.sum, castagnoli, record), c.length + uint16(len(record))}
}

func (c content) place(toCome int) place {
	return place(c.sum)<<32 | place(c.length)<<16 | place(toCome)
}

// passes reports whether the content becomes goal part of the way through a record.
func (c content) passes(goal content, record []byte) bool {
	part := int(goal.length - c.length)
	return part > 0 && part < len(record) && c.with(record[:part]) == goal
}

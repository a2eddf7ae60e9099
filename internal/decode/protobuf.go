package decode

import "google.golang.org/protobuf/encoding/protowire"

// wire walks through the fields of a Protocol Buffers message.
type wire struct {
	rest   []byte
	broken bool

	// The current field has bits or bytes.
	number protowire.Number
	bits   uint64
	bytes  []byte
}

// next moves to the next field, and reports whether there is one.
func (w *wire) next() bool {
	if len(w.rest) == 0 {
		return false
	}
	number, kind, n := protowire.ConsumeTag(w.rest)
	value := w.rest[max(n, 0):]
	w.number, w.bits, w.bytes = number, 0, nil
	switch {
	case n < 0:
	case kind == protowire.VarintType:
		w.bits, n = protowire.ConsumeVarint(value)
	case kind == protowire.Fixed64Type:
		w.bits, n = protowire.ConsumeFixed64(value)
	case kind == protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(value)
		w.bits = uint64(bits)
	case kind == protowire.BytesType:
		w.bytes, n = protowire.ConsumeBytes(value)
	default:
		n = -1
	}
	if n < 0 {
		w.rest, w.broken = nil, true
		return false
	}
	w.rest = value[n:]
	return true
}

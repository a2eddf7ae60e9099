package mqtt

import (
	"cmp"
	"slices"

	"gateway/internal/codec"
)

// receipt stands for a message at QoS 1 that the broker may yet send again.
type receipt struct {
	// number counts all messages since the start; those loaded from disk have 0.
	number  uint64
	id      uint16
	content uint32
}

// receipts tell a redelivery from a new message that is merely equal. A receipt
// is dropped once the broker is known to have its acknowledgement, since from
// then on its id may be given to another message.
type receipts struct {
	// present are from this connection, in order, and earlier from those before.
	present []receipt
	earlier map[uint16]receipt
	// acknowledged is how many of present are.
	acknowledged int
}

// reconnected makes every receipt an earlier one.
func (r *receipts) reconnected() {
	for _, held := range r.present {
		r.earlier[held.id] = held
	}
	r.present, r.acknowledged = nil, 0
}

func (r *receipts) isRedelivery(id uint16, content uint32) bool {
	held, found := r.earlier[id]
	return found && held.content == content
}

// upTo returns how many of present have at most the given number.
func (r *receipts) upTo(number uint64) int {
	count, _ := slices.BinarySearchFunc(r.present, number+1, func(held receipt, n uint64) int { return cmp.Compare(held.number, n) })
	return count
}

// acknowledge returns the ids of the messages up to a number that are not acknowledged yet.
func (r *receipts) acknowledge(number uint64) []uint16 {
	due := r.present[r.acknowledged:max(r.acknowledged, r.upTo(number))]
	ids := make([]uint16, len(due))
	for i, held := range due {
		ids[i] = held.id
	}
	r.acknowledged += len(due)
	return ids
}

// confirm drops the receipts up to a number, whose acknowledgements the broker has.
func (r *receipts) confirm(number uint64) {
	count := min(r.upTo(number), r.acknowledged)
	if len(r.earlier) > 0 {
		for _, held := range r.present[:count] {
			delete(r.earlier, held.id)
		}
	}
	r.present, r.acknowledged = slices.Delete(r.present, 0, count), r.acknowledged-count
}

// save writes the receipts up to a number, which are those of committed messages.
func (r *receipts) save(w *codec.Writer, number uint64) {
	var committed []receipt
	for _, held := range r.earlier {
		if held.number <= number {
			committed = append(committed, held)
		}
	}
	present := r.present[:r.upTo(number)]
	w.Len(len(committed) + len(present))
	// Ids mostly count up, so their differences compress to almost nothing.
	var last uint16
	for _, part := range [][]receipt{committed, present} {
		for _, held := range part {
			w.Uint(uint64(held.id - last))
			last = held.id
		}
	}
	for _, part := range [][]receipt{committed, present} {
		for _, held := range part {
			w.Uint32(held.content)
		}
	}
}

func (r *receipts) load(from *codec.Reader) {
	ids := make([]uint16, from.Len())
	var last uint16
	for i := range ids {
		last += uint16(from.Uint())
		ids[i] = last
	}
	clear(r.earlier)
	for _, id := range ids {
		r.earlier[id] = receipt{id: id, content: from.Uint32()}
	}
}

package timeline

import (
	"container/heap"

	"gateway/internal/codec"
)

// Entry is an item's place in an Agenda. The zero value is in none.
type Entry[T any] struct {
	At    int64
	Item  T
	place int // counted from 1
}

// Listed reports whether the entry is in an agenda.
func (e *Entry[T]) Listed() bool { return e.place > 0 }

// Agenda keeps entries by their time, earliest first.
type Agenda[T any] struct{ entries entries[T] }

// NewAgenda takes the order of items with equal times, so that none is left to chance.
func NewAgenda[T any](before func(a, b T) bool) Agenda[T] {
	return Agenda[T]{entries[T]{before: before}}
}

// Len returns the number of entries.
func (a *Agenda[T]) Len() int { return len(a.entries.heap) }

// Next returns the earliest time, or Never.
func (a *Agenda[T]) Next() int64 {
	if a.Len() == 0 {
		return Never
	}
	return a.entries.heap[0].At
}

// Set lists an entry at a time, or moves it there.
func (a *Agenda[T]) Set(e *Entry[T], at int64) {
	if e.At = at; e.Listed() {
		heap.Fix(&a.entries, e.place-1)
	} else {
		heap.Push(&a.entries, e)
	}
}

// Hasten is Set, but leaves an entry that is listed earlier. Looking once too early is cheaper than moving it for every event.
func (a *Agenda[T]) Hasten(e *Entry[T], at int64) {
	if !e.Listed() || at < e.At {
		a.Set(e, at)
	}
}

// Remove takes an entry out, if it is listed.
func (a *Agenda[T]) Remove(e *Entry[T]) {
	if e.Listed() {
		heap.Remove(&a.entries, e.place-1)
	}
}

// Due takes out and returns the earliest entry, if it lies at or before now. Otherwise it returns nil.
func (a *Agenda[T]) Due(now int64) *Entry[T] {
	if a.Len() == 0 || a.Next() > now {
		return nil
	}
	return heap.Pop(&a.entries).(*Entry[T])
}

// Save writes when an entry is listed.
func (e *Entry[T]) Save(w *codec.Writer) {
	if w.Bool(e.Listed()); e.Listed() {
		w.Int(e.At)
	}
}

// Load lists an entry as it was at Save.
func (a *Agenda[T]) Load(r *codec.Reader, e *Entry[T]) {
	if r.Bool() {
		a.Set(e, r.Int())
	}
}

// entries is the heap.Interface of an Agenda.
type entries[T any] struct {
	heap   []*Entry[T]
	before func(a, b T) bool
}

func (h *entries[T]) Len() int { return len(h.heap) }

func (h *entries[T]) Less(i, j int) bool {
	a, b := h.heap[i], h.heap[j]
	return a.At < b.At || a.At == b.At && h.before(a.Item, b.Item)
}

func (h *entries[T]) Swap(i, j int) {
	h.heap[i], h.heap[j] = h.heap[j], h.heap[i]
	h.heap[i].place, h.heap[j].place = i+1, j+1
}

func (h *entries[T]) Push(entry any) {
	h.heap = append(h.heap, entry.(*Entry[T]))
	h.heap[len(h.heap)-1].place = len(h.heap)
}

func (h *entries[T]) Pop() any {
	last := len(h.heap) - 1
	e := h.heap[last]
	h.heap[last], h.heap, e.place = nil, h.heap[:last], 0
	return e
}

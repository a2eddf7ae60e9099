package timeline

import (
	"slices"
	"sort"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// MaxQueued is the most events that one key keeps whole in one queue.
const MaxQueued = 250_000

// Queue keeps copies of events in the order of their time, and equal times in the order of arrival.
type Queue struct {
	events []Queued
	head   int
}

// Queued is an event in a Queue.
type Queued struct {
	At int64
	*event.Event
}

// Pool is the spare events of a step's queues.
type Pool struct{ spare []*event.Event }

const maxSpare = 256

// Len returns the number of events.
func (q *Queue) Len() int { return len(q.events) - q.head }

// All returns the events. They are valid until the queue changes.
func (q *Queue) All() []Queued { return q.events[q.head:] }

// Next returns the earliest time, or Never.
func (q *Queue) Next() int64 {
	if q.Len() == 0 {
		return Never
	}
	return q.events[q.head].At
}

// Earliest is Next for progress, in which a window's result lies just inside its end.
func (q *Queue) Earliest() int64 {
	if q.Len() == 0 {
		return Never
	}
	return q.Next() - 1
}

// After returns the events later than a time.
func (q *Queue) After(at int64) []Queued {
	all := q.All()
	return all[sort.Search(len(all), func(i int) bool { return all[i].At > at }):]
}

// Push puts a copy of e in its place.
func (q *Queue) Push(pool *Pool, at int64, e *event.Event) {
	var kept *event.Event
	if last := len(pool.spare) - 1; last >= 0 {
		kept, pool.spare = pool.spare[last], pool.spare[:last]
	} else {
		kept = new(event.Event)
	}
	kept.CopyFrom(e)
	if len(q.events) == cap(q.events) && q.head > q.Len()/2 {
		q.events, q.head = slices.Delete(q.events, 0, q.head), 0
	}
	if q.Len() == 0 || at >= q.events[len(q.events)-1].At {
		q.events = append(q.events, Queued{at, kept})
	} else {
		q.events = slices.Insert(q.events, len(q.events)-len(q.After(at)), Queued{at, kept})
	}
}

// Pop takes out the earliest event, which is valid until the next Push with that pool.
func (q *Queue) Pop(pool *Pool) Queued {
	first := q.events[q.head]
	q.events[q.head] = Queued{}
	if q.head++; q.Len() == 0 {
		if q.events, q.head = q.events[:0], 0; cap(q.events) > maxSpare {
			q.events = nil
		}
	}
	if len(pool.spare) < maxSpare {
		pool.spare = append(pool.spare, first.Event)
	}
	return first
}

// Ready reports whether the earliest event is to go: because nothing before mark is to come, or for want of room.
func (q *Queue) Ready(mark int64) bool {
	return q.Len() > 0 && q.Next() <= mark || q.Len() > MaxQueued
}

// Due returns the mark at which the queue is Ready.
func (q *Queue) Due() int64 {
	if q.Len() > MaxQueued {
		return Always
	}
	return q.Next()
}

// Save writes the events.
func (q *Queue) Save(w *codec.Writer, encoder *event.Encoder) {
	w.Len(q.Len())
	for _, queued := range q.All() {
		w.Int(queued.At - queued.Time)
		encoder.Encode(w, queued.Event)
	}
}

// Load restores an empty queue.
func (q *Queue) Load(r *codec.Reader, decoder *event.Decoder) {
	for range r.Len() {
		shift, e := r.Int(), new(event.Event)
		decoder.Decode(r, e)
		q.events = append(q.events, Queued{e.Time + shift, e})
	}
}

// Package event is the data that flows through the gateway: a time and named values.
package event

import (
	"math"
	"slices"
	"unique"
)

// NoTime is the time of an event that brought none. It gets its time of arrival before any step sees it.
const NoTime = math.MinInt64

// Name is an interned name, so that comparing two is comparing two pointers.
type Name struct {
	handle unique.Handle[string]
}

// NewName interns text. It costs a hash look-up: call it when building, or when a name is first seen.
func NewName(text string) Name {
	if text == "" {
		return Name{}
	}
	return Name{unique.Make(text)}
}

// String returns the name's text.
func (n Name) String() string {
	if n == (Name{}) {
		return ""
	}
	return n.handle.Value()
}

// Field is a named value.
type Field struct {
	Name  Name
	Value Value
	// Tag marks a field that tells series apart, such as a topic field or a key.
	Tag bool
}

// Event is one reading or result. No two fields share a name, and none is missing.
type Event struct {
	// Time is in nanoseconds since the epoch.
	Time   int64
	Fields []Field
	// Source names the source that the event came from.
	Source Name
	// AtEnd marks a window's result, which lies just inside the end that Time holds.
	AtEnd bool
}

// Reset empties the event for reuse, keeping its memory.
func (e *Event) Reset(time int64) { *e = Event{Time: time, Fields: e.Fields[:0]} }

// CopyFrom makes e a copy of other, reusing e's memory.
func (e *Event) CopyFrom(other *Event) {
	fields := e.Fields[:0]
	fields = append(fields, other.Fields...)
	*e = *other
	e.Fields = fields
}

// Clone returns a copy that is safe to keep.
func (e *Event) Clone() Event {
	clone := *e
	clone.Fields = slices.Clone(e.Fields)
	return clone
}

// Add appends a field that the event does not have yet. A missing value adds nothing.
func (e *Event) Add(name Name, value Value) {
	if !value.Missing() {
		e.Fields = append(e.Fields, Field{Name: name, Value: value})
	}
}

// Index returns the place of a field, or -1.
func (e *Event) Index(name Name) int {
	for i := range e.Fields {
		if e.Fields[i].Name == name {
			return i
		}
	}
	return -1
}

// Get returns a field's value. Code that reads every event uses a Slot.
func (e *Event) Get(name Name) Value {
	slot := Slot{Name: name}
	return slot.Get(e)
}

// Slot is a name that remembers where it was found last, so that reading
// events of a steady shape takes no search.
type Slot struct {
	Name Name
	hint int
}

// NewSlot resolves a field's name.
func NewSlot(name string) Slot { return Slot{Name: NewName(name)} }

// Find returns the field in e, or nil.
func (s *Slot) Find(e *Event) *Field {
	if s.hint >= len(e.Fields) || e.Fields[s.hint].Name != s.Name {
		i := e.Index(s.Name)
		if i < 0 {
			return nil
		}
		s.hint = i
	}
	return &e.Fields[s.hint]
}

// Get returns the field's value in e.
func (s *Slot) Get(e *Event) Value {
	if field := s.Find(e); field != nil {
		return field.Value
	}
	return Value{}
}

// Set replaces or adds the field. A missing value removes it.
func (s *Slot) Set(e *Event, value Value) {
	switch field := s.Find(e); {
	case field == nil:
		e.Add(s.Name, value)
	case value.Missing():
		e.Fields = slices.Delete(e.Fields, s.hint, s.hint+1)
	default:
		field.Value = value
	}
}

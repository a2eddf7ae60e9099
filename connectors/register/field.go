package register

import (
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// FieldPath checks the name of one of a source's `fields`, and returns the path of its settings.
func FieldPath(name string) (string, error) {
	return "fields." + name, connectors.CheckFieldNames(name)
}

// NewEvent returns an event with room for so many fields, which is stamped when it arrives.
func NewEvent(fields int) *event.Event {
	return &event.Event{Time: event.NoTime, Fields: make([]event.Field, 0, fields)}
}

// NoFields is the mistake of an empty `fields`.
func NoFields() error { return spec.Errorf("fields", "fields needs at least one entry") }

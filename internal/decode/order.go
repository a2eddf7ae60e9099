package decode

import (
	"slices"

	"gateway/internal/event"
)

// fieldOrder undoes a sender's shuffling of its keys, since steps, the buffer
// and sinks are all fastest on events of one shape.
type fieldOrder struct {
	// present are the columns of the event at hand as they came, and kept those of an earlier one.
	present, kept []*column
	spare         []event.Field
}

// steady gives an event the order of the one before, if it has the same fields.
func (o *fieldOrder) steady(e *event.Event) {
	if slices.Equal(o.present, o.kept) {
		return
	}
	o.spare = o.spare[:0]
	for _, c := range o.kept {
		if c.index >= len(e.Fields) || e.Fields[c.index].Name != c.name {
			break
		}
		o.spare = append(o.spare, e.Fields[c.index])
	}
	if len(o.spare) == len(e.Fields) {
		e.Fields, o.spare = o.spare, e.Fields
	} else {
		o.present, o.kept = o.kept, o.present
	}
}

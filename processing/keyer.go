package processing

import (
	"encoding/binary"
	"slices"
	"strconv"

	"gateway/internal/event"
)

// Keyer finds the key of an event. Values count by their spelling, as tags do, so 7 and "7" are one key.
type Keyer struct {
	slots []event.Slot
	id    []byte
	// spellings are where the last ID has each value.
	spellings []spelling
	// forms are those of the latest new keys.
	forms  []*keyForm
	form   keyForm
	fields []event.Field
}

type spelling struct{ from, until int32 }

// NewKeyer resolves the fields of a key.
func NewKeyer(by []string) *Keyer {
	k := &Keyer{}
	for _, name := range by {
		k.slots = append(k.slots, event.NewSlot(name))
	}
	return k
}

// ID spells the key of e. The bytes are valid until the next call.
func (k *Keyer) ID(e *event.Event) []byte {
	k.id, k.spellings = k.id[:0], k.spellings[:0]
	for i := range k.slots {
		value, start := k.slots[i].Get(e), len(k.id)
		k.id = value.AppendText(k.id)
		k.spellings = append(k.spellings, spelling{int32(start), int32(len(k.id))})
		// The length keeps neighbours apart, and the last byte a missing value from an empty text.
		k.id = binary.AppendUvarint(k.id, uint64(len(k.id)-start))
		k.id = append(k.id, min(byte(value.Kind()), 1))
	}
	return k.id
}

// Tag marks the key's fields in e as tags.
func (k *Keyer) Tag(e *event.Event) {
	for i := range k.slots {
		if field := k.slots[i].Find(e); field != nil {
			field.Tag = true
		}
	}
}

// IDOf is ID for the fields of another step's key. It reports whether they include all of this key's.
func (k *Keyer) IDOf(fields []event.Field) (id []byte, complete bool) {
	e := event.Event{Fields: fields}
	for i := range k.slots {
		if k.slots[i].Find(&e) == nil {
			return nil, false
		}
	}
	return k.ID(&e), true
}

// Pick returns copies of those fields that belong to the key.
func (k *Keyer) Pick(fields []event.Field) []event.Field {
	e, picked := event.Event{Fields: fields}, make([]event.Field, 0, len(k.slots))
	for i := range k.slots {
		if field := k.slots[i].Find(&e); field != nil {
			picked = append(picked, *field)
		}
	}
	return picked
}

// keyForm is what it takes to get a key's fields back from its ID. Most keys share theirs with many others.
type keyForm []formField

// formField has an empty text or a zero in place of a value that the ID spells exactly.
type formField struct {
	event.Field
	spelling
}

const maxForms = 16

// formOf returns the form of the event whose ID was the last to be asked for.
func (k *Keyer) formOf(e *event.Event) *keyForm {
	k.form = k.form[:0]
	for i := range k.slots {
		found := k.slots[i].Find(e)
		if found == nil {
			continue
		}
		field := formField{*found, k.spellings[i]}
		if kind := field.Value.Kind(); kind == event.KindText {
			field.Value = event.Text("")
		} else if kind == event.KindFloat {
			field.Value = event.Float(0)
		}
		k.form = append(k.form, field)
	}
	for _, form := range k.forms {
		if slices.EqualFunc(*form, k.form, formField.equal) {
			return form
		}
	}
	k.forms = append(k.forms[max(0, len(k.forms)-maxForms+1):], new(slices.Clone(k.form)))
	return k.forms[len(k.forms)-1]
}

func (a formField) equal(b formField) bool {
	return a.spelling == b.spelling && a.Name == b.Name && a.Tag == b.Tag && a.Value.Kind() == b.Value.Kind() && event.Equal(a.Value, b.Value)
}

func (k *Keyer) fieldsOf(id string, form keyForm) []event.Field {
	k.fields = k.fields[:0]
	for _, field := range form {
		if spelled, kind := id[field.from:field.until], field.Value.Kind(); kind == event.KindText {
			field.Value = event.Text(spelled)
		} else if kind == event.KindFloat {
			x, _ := strconv.ParseFloat(spelled, 64) // AppendText wrote it
			field.Value = event.Float(x)
		}
		k.fields = append(k.fields, field.Field)
	}
	return k.fields
}

package processing

import (
	"encoding/binary"
	"fmt"
	"iter"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// By is the `by` setting. Embed it in a step's settings.
type By struct {
	By []string `setting:"by" doc:"One field or a list of them. Each combination of their values is a key with its own state."`
}

// Keyer finds the key of an event. Values count by their spelling, as tags do, so 7 and "7" are one key.
type Keyer struct {
	slots []event.Slot
	id    []byte
}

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
	k.id = k.id[:0]
	for i := range k.slots {
		value, start := k.slots[i].Get(e), len(k.id)
		k.id = value.AppendText(k.id)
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

// Key is one key of a step, with its state.
type Key[T any] struct {
	// ID is the key's spelling by Keyer.
	ID string
	// Fields are the `by` fields that the key has, as they first arrived.
	Fields []event.Field
	State  T

	earlier, later *Key[T]
}

// Keyed holds a T for each key, up to Env.MaxKeys, in the order in which the keys came.
type Keyed[T any] struct {
	*Keyer
	env         *Env
	keys        map[string]*Key[T]
	first, last *Key[T]
	full        bool
}

// NewKeyed makes an empty table. With no fields, all events share one key.
func NewKeyed[T any](env *Env, by []string) *Keyed[T] {
	for _, name := range by {
		env.Need(name)
	}
	return &Keyed[T]{Keyer: NewKeyer(by), env: env, keys: map[string]*Key[T]{}}
}

// Find returns the key of e, or nil if it is not held.
func (k *Keyed[T]) Find(e *event.Event) *Key[T] { return k.keys[string(k.ID(e))] }

// Of returns the key of e, adding it with a zero state if it is new. Past the
// limit of keys it rejects the event and returns nil.
func (k *Keyed[T]) Of(e *event.Event) (key *Key[T], isNew bool) {
	if key = k.Find(e); key != nil {
		return key, false
	}
	if len(k.keys) >= k.env.MaxKeys {
		detail := fmt.Sprintf("the step holds its limit of %d keys; choose `by` fields with fewer values, or raise limits.keys", k.env.MaxKeys)
		if !k.full {
			k.full = true
			k.env.Health.Warn("too many keys", "events with new keys are set aside: %s", detail)
		}
		k.env.Reject("too many keys", detail, e)
		return nil, false
	}
	return k.add(e), true
}

func (k *Keyed[T]) add(e *event.Event) *Key[T] {
	key := &Key[T]{ID: string(k.ID(e)), Fields: make([]event.Field, 0, len(k.slots)), earlier: k.last}
	for i := range k.slots {
		if field := k.slots[i].Find(e); field != nil {
			key.Fields = append(key.Fields, *field)
		}
	}
	if k.last == nil {
		k.first = key
	} else {
		k.last.later = key
	}
	k.last, k.keys[key.ID] = key, key
	return key
}

// Delete forgets a key that is held. That is safe for the current key of All.
func (k *Keyed[T]) Delete(key *Key[T]) {
	delete(k.keys, key.ID)
	if key.earlier == nil {
		k.first = key.later
	} else {
		key.earlier.later = key.later
	}
	if key.later == nil {
		k.last = key.earlier
	} else {
		key.later.earlier = key.earlier
	}
	key.earlier, key.later = nil, nil
	if k.full && len(k.keys) < k.env.MaxKeys*9/10 {
		k.full = false
		k.env.Health.Clear("too many keys")
	}
}

// Len returns the number of keys.
func (k *Keyed[T]) Len() int { return len(k.keys) }

// All yields the keys in the order in which they came.
func (k *Keyed[T]) All() iter.Seq[*Key[T]] {
	return func(yield func(*Key[T]) bool) {
		for key := k.first; key != nil; {
			next := key.later
			if !yield(key) {
				return
			}
			key = next
		}
	}
}

// Save writes every key, and its state through save.
func (k *Keyed[T]) Save(w *codec.Writer, save func(*Key[T])) {
	var encoder event.Encoder
	w.Len(len(k.keys))
	for key := range k.All() {
		encoder.Encode(w, &event.Event{Fields: key.Fields})
		save(key)
	}
}

// Load restores the keys that Save wrote, and their states through load.
func (k *Keyed[T]) Load(r *codec.Reader, load func(*Key[T])) {
	var decoder event.Decoder
	var fields event.Event
	for range r.Len() {
		decoder.Decode(r, &fields)
		load(k.add(&fields))
	}
}

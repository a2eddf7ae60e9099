package processing

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// By is the `by` setting. Embed it in a step's settings.
type By struct {
	By []string `setting:"by" doc:"One field or a list of them. Each combination of their values is a key with its own state."`
}

// Key is one key of a step, with its state.
type Key[T any] struct {
	// ID is the key's spelling by Keyer.
	ID    string
	State T

	form           *keyForm
	earlier, later *Key[T]
	// idleSince is by Clock.Live, or notIdle.
	idleSince time.Duration
}

const notIdle = -1

func (k *Key[T]) idle() bool { return k.idleSince != notIdle }

// Keyed holds a T for each key, up to Env.MaxKeys. Keys that the step has put to Rest make room for new ones.
type Keyed[T any] struct {
	*Keyer
	// Grace is how long a key must have been idle before it may be forgotten.
	Grace time.Duration
	// Linger, if not zero, is how long after that it is forgotten even if there is room.
	Linger time.Duration
	// Forget, if set, is told of each idle key that is forgotten.
	Forget func(*Key[T])
	// Cure says how to get by with fewer keys.
	Cure string
	// Reject takes the events that find no room. It is Env.Reject, unless they come from a Side.
	Reject func(reason, detail string, e *event.Event)

	env        *Env
	keys       map[string]*Key[T]
	busy, idle keyList[T]
	// full says that the warning is up, since an event was rejected at refused, by Clock.Live.
	full    bool
	refused time.Duration
}

// NewKeyed makes an empty table. With no fields, all events share one key.
func NewKeyed[T any](env *Env, by []string) *Keyed[T] {
	for _, name := range by {
		env.Need(name)
	}
	return &Keyed[T]{Keyer: NewKeyer(by), Cure: "choose `by` fields with fewer values", Reject: env.Reject, env: env, keys: map[string]*Key[T]{}}
}

// Find returns the key of e, or nil if it is not held.
func (k *Keyed[T]) Find(e *event.Event) *Key[T] {
	if len(k.slots) == 0 {
		return cmp.Or(k.busy.first, k.idle.first)
	}
	return k.keys[string(k.ID(e))]
}

// Lookup returns a key by its ID, or nil.
func (k *Keyed[T]) Lookup(id string) *Key[T] { return k.keys[id] }

// Fields returns the `by` fields that a key has, as they first arrived. They are valid until the next call.
func (k *Keyed[T]) Fields(key *Key[T]) []event.Field { return k.fieldsOf(key.ID, *key.form) }

// Of returns the key of e, no longer idle, adding it with a zero state if it is
// new. Past the limit of keys it rejects the event and returns nil.
func (k *Keyed[T]) Of(e *event.Event) (key *Key[T], isNew bool) {
	if key = k.Find(e); key != nil {
		if key.idle() {
			k.Requeue(key)
		}
		return key, false
	}
	if k.Expire(); len(k.keys) >= k.env.MaxKeys && !k.forgetOldest(k.Grace) {
		detail := fmt.Sprintf("the step holds its limit of %d keys; %s, or raise limits.keys", k.env.MaxKeys, k.Cure)
		if k.refused = k.env.Clock.Live; !k.full {
			k.full = true
			k.env.Health.Warn("too many keys", "events with new keys are set aside: %s", detail)
		}
		k.Reject("too many keys", detail, e)
		return nil, false
	}
	return k.add(e), true
}

func (k *Keyed[T]) add(e *event.Event) *Key[T] {
	key := &Key[T]{ID: string(k.ID(e)), form: k.formOf(e), idleSince: notIdle}
	k.keys[key.ID] = key
	k.busy.push(key)
	return key
}

func (k *Keyed[T]) unlist(key *Key[T]) {
	if key.idle() {
		k.idle.remove(key)
	} else {
		k.busy.remove(key)
	}
}

// Requeue makes a key the last of those that are not idle.
func (k *Keyed[T]) Requeue(key *Key[T]) {
	k.unlist(key)
	key.idleSince = notIdle
	k.busy.push(key)
}

// Rest says that, until the key's next event, forgetting it would change no result.
func (k *Keyed[T]) Rest(key *Key[T]) {
	if !key.idle() {
		k.busy.remove(key)
		key.idleSince = k.env.Clock.Live
		k.idle.push(key)
		k.noteRoom()
	}
}

// Expire forgets the idle keys that have lingered long enough. It also runs whenever a new key comes.
func (k *Keyed[T]) Expire() {
	for more := k.Linger > 0; more; {
		more = k.forgetOldest(k.Grace + k.Linger)
	}
}

func (k *Keyed[T]) forgetOldest(age time.Duration) bool {
	key := k.idle.first
	if key == nil || k.env.Clock.Live-key.idleSince < age {
		return false
	}
	if k.Forget != nil {
		k.Forget(key)
	}
	k.Delete(key)
	return true
}

// Delete forgets a key that is held. That is safe for the current key of All.
func (k *Keyed[T]) Delete(key *Key[T]) {
	delete(k.keys, key.ID)
	k.unlist(key)
	k.noteRoom()
}

func (k *Keyed[T]) noteRoom() {
	if !k.full {
		return
	}
	used := len(k.keys)
	if k.Grace == 0 {
		used = k.busy.len
	}
	if used <= k.env.MaxKeys*9/10 || k.Grace > 0 && k.env.Clock.Live-k.refused > k.Grace+time.Minute {
		k.full = false
		k.env.Health.Clear("too many keys")
	}
}

// Len returns the number of keys.
func (k *Keyed[T]) Len() int { return len(k.keys) }

// All yields the keys in the order in which they came, and the idle ones last.
func (k *Keyed[T]) All() iter.Seq[*Key[T]] {
	return func(yield func(*Key[T]) bool) {
		for _, key := range [...]*Key[T]{k.busy.first, k.idle.first} {
			for key != nil {
				next := key.later
				if !yield(key) {
					return
				}
				key = next
			}
		}
	}
}

// Save writes every key, and its state through save.
func (k *Keyed[T]) Save(w *codec.Writer, save func(*Key[T])) {
	var encoder event.Encoder
	w.Len(len(k.keys))
	for key := range k.All() {
		encoder.Encode(w, &event.Event{Fields: k.Fields(key)})
		if w.Bool(key.idle()); key.idle() {
			w.Int(int64(key.idleSince))
		}
		save(key)
	}
}

// Load restores the keys that Save wrote, and their states through load.
func (k *Keyed[T]) Load(r *codec.Reader, load func(*Key[T])) {
	var decoder event.Decoder
	var fields event.Event
	for range r.Len() {
		decoder.Decode(r, &fields)
		key := k.add(&fields)
		if r.Bool() {
			k.Rest(key)
			key.idleSince = time.Duration(r.Int())
		}
		load(key)
	}
}

type keyList[T any] struct {
	first, last *Key[T]
	len         int
}

func (l *keyList[T]) push(key *Key[T]) {
	if key.earlier = l.last; l.last == nil {
		l.first = key
	} else {
		l.last.later = key
	}
	l.last = key
	l.len++
}

func (l *keyList[T]) remove(key *Key[T]) {
	if key.earlier == nil {
		l.first = key.later
	} else {
		key.earlier.later = key.later
	}
	if key.later == nil {
		l.last = key.earlier
	} else {
		key.later.earlier = key.earlier
	}
	key.earlier, key.later = nil, nil
	l.len--
}

package processing

import (
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// forgetAfter is how long a key must have been quiet before it gives way in a full table.
const forgetAfter = 10 * time.Minute

// recent is a Keyed for steps whose keys never close, such as products. It goes
// by Clock.Elapsed, so that it makes room in a replay too.
type recent[T any] struct {
	*Keyed[seen[T]]
}

type seen[T any] struct {
	at    time.Duration
	state T
}

func newRecent[T any](env *Env, by []string) *recent[T] {
	return &recent[T]{NewKeyed[seen[T]](env, by)}
}

// key returns the key of e and marks its fields as tags. Like Keyed.Of, it may reject e and return nil.
func (r *recent[T]) key(e *event.Event) (key *Key[seen[T]], isNew bool) {
	now := r.env.Clock.Elapsed
	if quietest := r.busy.first; r.Len() >= r.env.MaxKeys && now-quietest.State.at >= forgetAfter && r.Find(e) == nil {
		if r.Forget != nil {
			r.Forget(quietest)
		}
		r.Delete(quietest)
	}
	r.Tag(e)
	if key, isNew = r.Of(e); key != nil {
		key.State.at = now
		r.Requeue(key)
	}
	return key, isNew
}

// of is key for a step that needs only the state.
func (r *recent[T]) of(e *event.Event) (state *T, isNew bool) {
	if key, isNew := r.key(e); key != nil {
		return &key.State.state, isNew
	}
	return nil, false
}

func (r *recent[T]) save(w *codec.Writer, save func(*T)) {
	r.Save(w, func(key *Key[seen[T]]) {
		w.Int(int64(key.State.at))
		save(&key.State.state)
	})
}

func (r *recent[T]) load(from *codec.Reader, load func(*T)) {
	r.Load(from, func(key *Key[seen[T]]) {
		key.State.at = time.Duration(from.Int())
		load(&key.State.state)
	})
}

// tracks holds a T for each field of one key.
type tracks[T any] struct {
	all []named[T]
	// next is where a search starts, since fields mostly come in the same order.
	next int
}

// of returns a field's track, adding it if it is new. Past the limit of names it returns one that is not kept.
func (t *tracks[T]) of(name event.Name) *T {
	for range t.all {
		if t.next >= len(t.all) {
			t.next = 0
		}
		track := &t.all[t.next]
		if t.next++; track.name == name {
			return &track.value
		}
	}
	if len(t.all) >= maxNames {
		return new(T)
	}
	t.all = append(t.all, named[T]{name: name})
	return &t.all[len(t.all)-1].value
}

func (t *tracks[T]) save(w *codec.Writer, save func(*T)) {
	w.Len(len(t.all))
	for i := range t.all {
		w.Text(t.all[i].name.String())
		save(&t.all[i].value)
	}
}

func (t *tracks[T]) load(r *codec.Reader, load func(*T)) {
	t.all = make([]named[T], r.Len())
	for i := range t.all {
		t.all[i].name = event.NewName(r.Text())
		load(&t.all[i].value)
	}
}

// stale reports whether a remembered value may no longer be used. A maxAge of zero is no limit.
func (env *Env) stale(source event.Name, age, maxAge time.Duration) bool {
	return maxAge > 0 && age > maxAge || env.Down(source)
}

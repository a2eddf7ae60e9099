package timeline

import (
	"maps"
	"slices"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/processing"
)

// feeders are the active keys of earlier steps.
type feeders struct {
	// present says that earlier steps send progress, and complete that they do for every event.
	present, complete bool
	active            map[feederID]*feeder
	// groups has the feeders of one key each, by its ID, and common those that may feed any.
	groups map[string]*group
	common *group
	// reached is the furthest that a common feeder has come.
	reached int64
}

// link is one key's part in progress.
type link[T any] struct {
	// reached is how far the keys that feed only this one have come.
	reached int64
	waiting Entry[*processing.Key[Track[T]]]
	// promised is what later steps were last told.
	promised       int64
	active, unsure bool
}

func newLink[T any](k *Key[T]) *link[T] {
	return &link[T]{reached: Always, waiting: Entry[*Key[T]]{Item: k}, promised: Always}
}

func (n *link[T]) save(w *codec.Writer, near int64) {
	saveNear(w, n.reached, near)
	saveNear(w, n.promised, near)
	w.Bool(n.active)
	w.Bool(n.unsure)
	n.waiting.Save(w)
}

func (l *Timeline[T]) loadLink(r *codec.Reader, k *Key[T]) {
	n := newLink(k)
	n.reached, n.promised, n.active, n.unsure = loadNear(r, k.State.newest), loadNear(r, k.State.newest), r.Bool(), r.Bool()
	// With no follower left, nothing keeps the promise up to date.
	if l.waiting.Load(r, &n.waiting); !l.followed {
		n.active = false
	}
	if k.State.link != nil {
		k.State.link = n
	}
}

type feederID struct {
	step, key string
	relayed   bool
}

type feeder struct {
	Entry[feederID]
	group *group
}

type group struct {
	Agenda[feederID]
	id     string
	fields []event.Field
	// relayed is what later steps were last told of the group.
	relayed int64
}

func newGroup(id string, fields []event.Field) *group {
	return &group{NewAgenda(func(_, _ feederID) bool { return false }), id, fields, Never}
}

func newFeeders() feeders {
	return feeders{active: map[feederID]*feeder{}, groups: map[string]*group{}, common: newGroup("", nil), reached: Always}
}

// limit returns the time of the slowest feeder of a key, or Never.
func (f *feeders) limit(id string) int64 {
	if g := f.groups[id]; g != nil {
		return min(g.Next(), f.common.Next())
	}
	return f.common.Next()
}

// shared returns the mark that the common feeders give every key.
func (f *feeders) shared() int64 { return min(f.reached, f.common.Next()) }

// Follow says that earlier steps send progress.
func (l *Timeline[T]) Follow(complete bool) { l.feeders.present, l.feeders.complete = true, complete }

// Lead says that a later step follows this one's progress.
func (l *Timeline[T]) Lead() { l.followed = true }

// groupOf returns the group of the key that a feeder's fields name, or the common one if they name none.
func (l *Timeline[T]) groupOf(fields []event.Field) *group {
	id, complete := l.keys.IDOf(fields)
	if !complete || len(l.By) == 0 {
		return l.feeders.common
	}
	g := l.feeders.groups[string(id)]
	if g == nil {
		g = newGroup(string(id), l.keys.Pick(fields))
		l.feeders.groups[g.id] = g
	}
	return g
}

// Progress follows a key of an earlier step.
func (l *Timeline[T]) Progress(p processing.Progress) {
	f, id := &l.feeders, feederID{p.Step, p.Feeder, p.Relayed}
	from := f.active[id]
	if from == nil {
		from = &feeder{Entry[feederID]{Item: id}, l.groupOf(p.Key)}
		f.active[id] = from
	}
	g := from.group
	if p.Idle {
		g.Remove(&from.Entry)
		delete(f.active, id)
	} else {
		g.Set(&from.Entry, p.Until)
	}
	leads := f.complete && !p.Unsure
	if g != f.common {
		if g.Len() == 0 {
			delete(f.groups, g.id)
		}
		if k := l.keys.Lookup(g.id); k != nil {
			if leads && p.Until > k.State.link.reached {
				k.State.link.reached, k.State.heard = p.Until, l.live()
			}
			l.Settle(k)
		}
	} else if leads {
		f.reached = max(f.reached, p.Until)
	}
	for waiting := l.waiting.Due(f.shared()); waiting != nil; waiting = l.waiting.Due(f.shared()) {
		l.Settle(waiting.Item)
	}
	if l.followed {
		l.relay(g, false)
	}
}

// relay makes later steps wait for a group's feeders too, even while this step holds nothing of theirs.
func (l *Timeline[T]) relay(g *group, again bool) {
	until := g.Next()
	if until != Never && until != Always {
		until = l.handler.Earliest(until)
	}
	if until != g.relayed || again {
		g.relayed = until
		l.env.Next.Progress(processing.Progress{
			Step: l.env.ID, Feeder: g.id, Relayed: true, Key: g.fields, Until: until, Idle: until == Never, Unsure: true,
		})
	}
}

// promise tells later steps how far a key has come, if that is news.
func (l *Timeline[T]) promise(k *Key[T], idle bool) {
	s := &k.State
	at, unsure := max(s.Closed, l.Firm(k)), s.events == 0
	if unsure && s.doubt != nil {
		if at = s.doubt.time; s.doubt.witness != nil {
			at = s.doubt.witness.Time
		}
		at -= int64(l.Wait)
	}
	until := at
	if at != Always {
		until = l.handler.Earliest(at)
	}
	if !idle {
		held, _ := l.handler.Holds(k)
		until = min(until, held)
	}
	if n := s.link; n.active == idle || until != n.promised || unsure != n.unsure {
		n.promised, n.active, n.unsure = until, !idle, unsure
		l.tell(k)
	}
}

func (l *Timeline[T]) tell(k *Key[T]) {
	n := k.State.link
	l.env.Next.Progress(processing.Progress{Step: l.env.ID, Feeder: k.ID, Key: l.keys.Fields(k), Until: n.promised, Idle: !n.active, Unsure: n.unsure})
}

// Announce repeats what is promised, for later steps that have started afresh.
func (l *Timeline[T]) Announce() {
	if !l.followed {
		return
	}
	for k := range l.keys.All() {
		if _, holds := l.handler.Holds(k); k.State.link.active {
			l.tell(k)
		} else if k.State.doubt != nil || holds && l.live()-k.State.heard < stuck {
			l.promise(k, false)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.feeders.groups)) {
		l.relay(l.feeders.groups[id], true)
	}
	l.relay(l.feeders.common, l.feeders.common.Len() > 0)
}

func (f *feeders) save(w *codec.Writer, events *event.Encoder) {
	w.Int(f.reached)
	f.common.save(w)
	w.Len(len(f.groups))
	for _, id := range slices.Sorted(maps.Keys(f.groups)) {
		w.Text(id)
		events.Encode(w, &event.Event{Fields: f.groups[id].fields})
		f.groups[id].save(w)
	}
}

func (g *group) save(w *codec.Writer) {
	w.Int(g.relayed)
	w.Len(g.Len())
	for _, entry := range g.entries.heap {
		w.Text(entry.Item.step)
		w.Text(entry.Item.key)
		w.Bool(entry.Item.relayed)
		w.Int(entry.At)
	}
}

func (f *feeders) load(r *codec.Reader, events *event.Decoder) {
	f.reached = r.Int()
	f.loadGroup(r, f.common)
	for range r.Len() {
		var key event.Event
		id := r.Text()
		events.Decode(r, &key)
		f.groups[id] = newGroup(id, key.Fields)
		f.loadGroup(r, f.groups[id])
	}
}

func (f *feeders) loadGroup(r *codec.Reader, g *group) {
	g.relayed = r.Int()
	for range r.Len() {
		from := &feeder{Entry[feederID]{Item: feederID{r.Text(), r.Text(), r.Bool()}}, g}
		f.active[from.Item] = from
		g.Set(&from.Entry, r.Int())
	}
}

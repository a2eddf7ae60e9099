// Package timeline gives each key its own time, for the steps that wait for time to pass.
//
// A key's mark is the time before which no more of its events are expected. It
// is the key's newest time less the wait, moved on by the clock while the key is
// quiet, and held back by the slowest active key of an earlier step that feeds it.
package timeline

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/processing"
)

// Always lies before every time, and Never after.
const (
	Always = math.MinInt64
	Never  = math.MaxInt64
)

const (
	// maxTime, in 2116, leaves room to add any duration to a time, and to subtract two times.
	maxTime = 1<<62 - 1
	// retry is how often a key looks again while something else holds it back.
	retry = int64(time.Second)
	// stuck is how long later steps wait for a quiet key that only an event could move on.
	stuck = int64(time.Hour)
)

// Key is one key of a Timeline.
type Key[T any] = processing.Key[Track[T]]

// Track is a key's time, and what a Handler keeps for it.
type Track[T any] struct {
	Data T
	// Closed is set by the handler: events before it are late, since results that they belong to are out.
	Closed int64

	course
	timer Entry[*processing.Key[Track[T]]] // spelled out: Go 1.26 cannot import the alias here
	// link is nil unless the step gets or sends progress.
	link *link[T]
}

// Handler is what a step does with its keys' events and time.
type Handler[T any] interface {
	// Accept takes an event that is neither late nor wild, and lies at the given time.
	Accept(k *Key[T], e *event.Event, at int64)
	// Due returns the mark at which Advance has work to do, or Never.
	Due(k *Key[T]) int64
	// Advance says that no event before mark is expected any more.
	Advance(k *Key[T], mark int64)
	// Flush emits all that the key holds. Afterwards its time may start anywhere.
	Flush(k *Key[T])
	// Floor returns the time before which an event is late, once the key's events have brought it to mark.
	Floor(k *Key[T], mark int64) int64
	// Holds reports whether the key holds anything, and the earliest time of any result from that. It is called often.
	Holds(k *Key[T]) (earliest int64, holds bool)
	// Count returns the items that the key holds, and how many of them are events yet to be accounted for.
	Count(k *Key[T]) (items, events int)
	// Earliest returns the earliest time of any result of events at or after a time.
	Earliest(at int64) int64
	// Extent returns the span of the events that share a result with one at the given time.
	Extent(at int64) (from, until int64)
	SaveKey(k *Key[T], w *codec.Writer, events *event.Encoder)
	LoadKey(k *Key[T], r *codec.Reader, events *event.Decoder)
}

// Instant is the part of a Handler whose results carry the times of events.
type Instant struct{}

// Earliest returns at.
func (Instant) Earliest(at int64) int64 { return at }

// Extent returns the span of one instant.
func (Instant) Extent(at int64) (from, until int64) { return at, at + 1 }

// Options vary a Timeline.
type Options[T any] struct {
	By   []string
	Wait time.Duration
	// Disorder is how far behind an event may be without casting doubt on the one before, if that is more than Wait.
	Disorder time.Duration
	// OnGrid says that results have fixed times. A result then lies just inside its
	// end, and a closed window is remembered, as a second result would overwrite the first.
	OnGrid bool
	// Cure says how to avoid late events.
	Cure string
	// Writes, if set, reports whether results have a field of that name, which replaces the key's.
	Writes func(event.Name) bool
	// Carries, if set, reports whether a key that holds no result has something that a later one may need.
	Carries func(k *Key[T]) bool
	// Missed, if set, sees each late event.
	Missed func(k *Key[T], e *event.Event, at int64)
}

// Timeline is a step that runs a Handler.
type Timeline[T any] struct {
	Options[T]
	env     *processing.Env
	handler Handler[T]
	keys    *processing.Keyed[Track[T]]
	// timers go by Clock.Live, and waiting by the time of the feeders that all keys share.
	timers, waiting Agenda[*Key[T]]
	feeders         feeders
	followed        bool
	box             boxClock
	doubter         doubter
	forgotten       forgotten
}

// Linger is how long a key with nothing to remember is kept: to tell its late events
// from new ones, and so that a busy one is not made anew all the time.
const Linger = 10 * time.Minute

// New makes a timeline with no keys.
func New[T any](env *processing.Env, handler Handler[T], options Options[T]) *Timeline[T] {
	byID := func(a, b *Key[T]) bool { return a.ID < b.ID }
	l := &Timeline[T]{
		Options: options, env: env, handler: handler, keys: processing.NewKeyed[Track[T]](env, options.By),
		timers: NewAgenda(byID), waiting: NewAgenda(byID), feeders: newFeeders(),
	}
	if options.OnGrid {
		l.keys.Forget = l.forget
	} else {
		l.keys.Linger = Linger
	}
	return l
}

// Keys returns the table of keys.
func (l *Timeline[T]) Keys() *processing.Keyed[Track[T]] { return l.keys }

// Rewrites reports whether results have a field anew, even if it is one of the key's.
func (l *Timeline[T]) Rewrites(name event.Name) bool { return l.Writes != nil && l.Writes(name) }

func (l *Timeline[T]) live() int64 { return int64(l.env.Clock.Live) }

func (l *Timeline[T]) position(e *event.Event) int64 {
	if e.AtEnd && l.OnGrid {
		return e.Time - 1
	}
	return e.Time
}

// Event takes one event.
func (l *Timeline[T]) Event(e *event.Event) {
	if e.Time > maxTime || e.Time < -maxTime {
		l.keys.Reject("wild timestamp", "its time is not between the years 1824 and 2116", e)
		return
	}
	l.box.observe(l.env.Clock)
	k, isNew := l.keys.Of(e)
	if k == nil {
		return
	}
	if isNew {
		l.adopt(k)
		k.State.lap, k.State.past = l.box.steps, l.forgotten.recall(k.ID)
		k.State.Closed = k.State.past.spentBefore(e.Time)
	}
	l.arrive(k, e)
	l.Settle(k)
}

func (l *Timeline[T]) adopt(k *Key[T]) {
	s := &k.State
	s.Closed, s.timer.Item = Always, k
	if l.feeders.present || l.followed {
		s.link = newLink(k)
	}
}

// own returns how far the key's events and feeders have brought it.
func (l *Timeline[T]) own(k *Key[T]) int64 {
	if k.State.events == 0 {
		return Always
	}
	own := k.State.newest - int64(l.Wait)
	if l.feeders.present {
		own = max(own, k.State.link.reached)
	}
	return own
}

// markAfter returns the key's mark, with so much time added for its being quiet.
func (l *Timeline[T]) markAfter(k *Key[T], quiet int64) int64 {
	mark := l.own(k)
	if mark == Always {
		return Always
	}
	if mark += quiet; l.feeders.present {
		mark = min(max(mark, l.feeders.reached), l.feeders.limit(k.ID))
	}
	return mark
}

// Mark returns the time before which no more events of the key are expected.
func (l *Timeline[T]) Mark(k *Key[T]) int64 { return l.markAfter(k, l.live()-k.State.heard) }

// Firm is Mark without the time that the key has been quiet.
func (l *Timeline[T]) Firm(k *Key[T]) int64 { return l.markAfter(k, 0) }

// MarkOf is Mark for a key's ID. It reports false if neither the key nor anything that feeds it is known.
func (l *Timeline[T]) MarkOf(id string) (mark int64, known bool) {
	if k := l.keys.Lookup(id); k != nil {
		return l.Mark(k), true
	}
	mark = l.feeders.limit(id)
	return mark, mark != Never
}

// Settle lets the handler do what is due, and arranges for what will be.
func (l *Timeline[T]) Settle(k *Key[T]) {
	due := l.handler.Due(k)
	if mark := l.Mark(k); mark >= due {
		l.handler.Advance(k, mark)
		due = l.handler.Due(k)
	}
	if due == Never && k.State.doubt == nil {
		if _, holds := l.handler.Holds(k); !holds {
			l.retire(k)
			return
		}
	}
	if !l.env.Clock.Replay {
		l.schedule(k, due)
	}
	if l.feeders.complete && due != Never && due > l.feeders.shared() {
		l.waiting.Hasten(&k.State.link.waiting, due)
	}
	if l.followed {
		l.promise(k, due == Never && k.State.doubt == nil && l.live()-k.State.heard >= stuck)
	}
}

func (l *Timeline[T]) retire(k *Key[T]) {
	l.timers.Remove(&k.State.timer)
	if l.feeders.present {
		l.waiting.Remove(&k.State.link.waiting)
	}
	if l.Carries == nil || !l.Carries(k) {
		l.keys.Rest(k)
	}
	if l.followed {
		l.promise(k, true)
	}
}

func (l *Timeline[T]) schedule(k *Key[T], due int64) {
	s, at := &k.State, int64(Never)
	switch own := l.own(k); {
	case due != Never && own != Always:
		if at = s.heard + min(due-own, maxTime); at <= l.live() {
			at = l.live() + retry
		}
	case s.heard+stuck > l.live():
		at = s.heard + stuck
	}
	if s.doubt != nil {
		at = min(at, s.doubt.until)
	}
	if at != Never {
		l.timers.Hasten(&s.timer, at)
	}
}

// Tick moves the time of quiet keys.
func (l *Timeline[T]) Tick() {
	for timer := l.timers.Due(l.live()); timer != nil; timer = l.timers.Due(l.live()) {
		k := timer.Item
		for k.State.doubt != nil && k.State.doubt.until <= l.live() {
			l.giveUpWaiting(k)
		}
		l.Settle(k)
	}
	l.keys.Expire()
}

// EndDoubts decides on every event that is held for its timestamp.
func (l *Timeline[T]) EndDoubts() {
	for _, k := range slices.Collect(l.keys.All()) {
		for k.State.doubt != nil {
			l.giveUpWaiting(k)
		}
	}
}

// End emits all that is held.
func (l *Timeline[T]) End() {
	l.EndDoubts()
	for _, k := range slices.Collect(l.keys.All()) {
		l.handler.Flush(k)
		l.retire(k)
	}
}

// Held tells how much the step holds.
func (l *Timeline[T]) Held() processing.Held {
	held := processing.Held{Keys: l.keys.Len()}
	for k := range l.keys.All() {
		items, events := l.handler.Count(k)
		doubted := k.State.doubt.len()
		held.Items, held.Events = held.Items+items+doubted, held.Events+events+doubted
	}
	return held
}

// RejectLate counts and keeps an event that lies before floor.
func (l *Timeline[T]) RejectLate(e *event.Event, floor int64) {
	l.keys.Reject("late", fmt.Sprintf("its key's results up to %s were out before it came; %s", event.Time(floor), l.Cure), e)
}

// Save writes the state.
func (l *Timeline[T]) Save(w *codec.Writer) {
	var events event.Encoder
	l.box.save(w)
	l.forgotten.save(w)
	l.feeders.save(w, &events)
	l.keys.Save(w, func(k *Key[T]) {
		s := &k.State
		s.save(w)
		l.doubter.save(s.doubt, w, &events)
		saveNear(w, s.Closed, s.newest)
		s.timer.Save(w)
		if w.Bool(s.link != nil); s.link != nil {
			s.link.save(w, s.newest)
		}
		l.handler.SaveKey(k, w, &events)
	})
}

// Load restores what Save wrote.
func (l *Timeline[T]) Load(r *codec.Reader) {
	var events event.Decoder
	l.box.load(r)
	l.forgotten.load(r)
	l.feeders.load(r, &events)
	l.keys.Load(r, func(k *Key[T]) {
		s := &k.State
		l.adopt(k)
		s.load(r)
		s.doubt, s.Closed = l.doubter.load(r, &events), loadNear(r, s.newest)
		if l.timers.Load(r, &s.timer); r.Bool() {
			l.loadLink(r, k)
		}
		l.handler.LoadKey(k, r, &events)
	})
}

// saveNear writes a time that is Always or close to another, in few bytes.
func saveNear(w *codec.Writer, at, near int64) {
	if w.Bool(at != Always); at != Always {
		w.Int(at - near)
	}
}

func loadNear(r *codec.Reader, near int64) int64 {
	if !r.Bool() {
		return Always
	}
	return near + r.Int()
}

package cep

import (
	"cmp"
	"errors"
	"time"

	"gateway/cep/aggregate"
	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/processing"
)

// trailSettings say how far `rolling` and `forecast` look back.
type trailSettings struct {
	Events int           `setting:"events" min:"1" max:"2000000" doc:"How many of the key's latest events count."`
	Size   time.Duration `setting:"size" doc:"How far back in time events count, in place of events. With neither, all so far do."`
	processing.By
}

// trail is the window that follows one key's latest event.
type trail struct {
	time timeline.Steady
	// A trail from which nothing leaves has only the fold, and first is the time of its first event.
	slider *aggregate.Slider
	fold   aggregate.Fold
	first  int64
	// standing outlasts the fold, where that is emptied.
	standing aggregate.Standing
	// added counts the events put in, and copied those before the last copy for undo.
	added, copied int64
	// undo is the window as it was before a leap in time, until the next event has borne the leap out.
	undo []byte
}

// trails is what `rolling` and `forecast` share: a window for each key that is read at every event.
type trails struct {
	env    *processing.Env
	plan   *aggregate.Plan
	keys   *processing.Keyed[trail]
	events int
	size   int64
}

func newTrails(s *trailSettings, env *processing.Env, plan *aggregate.Plan) (trails, error) {
	t := trails{env, plan, processing.NewKeyed[trail](env, s.By.By), s.Events, int64(s.Size)}
	t.keys.Grace = s.Size + defaultWait
	if s.Events > 0 && s.Size > 0 {
		return t, errors.New("give either events or size, not both")
	}
	return t, notTooLong("size", s.Size)
}

func (t *trails) empty(s *trail) {
	if t.events > 0 || t.size > 0 {
		s.slider = t.plan.NewSlider()
	} else {
		s.fold = t.plan.NewFold()
	}
}

// enter returns the trail of an event's key, moved on to its time. It returns nil if it has rejected the event.
func (t *trails) enter(e *event.Event) *trail {
	k, isNew := t.keys.Of(e)
	if k == nil {
		return nil
	}
	s := &k.State
	if isNew {
		t.empty(s)
	}
	move := t.step(s, e)
	if isNew {
		s.first = t.now(s)
	}
	if t.size > 0 {
		if !t.plan.Weighs() { // or its last value holds however long it is quiet
			t.keys.Rest(k)
		}
		s = t.slide(s, e, move)
	}
	if t.events == 0 && !fits(t.env, s.items(), e) {
		return nil
	}
	t.keys.Tag(e)
	return s
}

// step moves a trail's time to an event's. Where times matter, it takes back an event whose leap this one contradicts.
func (t *trails) step(s *trail, e *event.Event) timeline.Move {
	if t.size == 0 && !t.plan.Weighs() {
		return s.time.Step(e.Time, timeline.Never)
	}
	// A copy of the window is paid for by a sixteenth of its events, or of its time.
	undo, harmless := s.undo, int64(0)
	if s.undo = nil; 16*(s.added-s.copied) < int64(s.items()) {
		harmless = cmp.Or(t.size/16, int64(time.Hour))
	}
	move := s.time.Step(e.Time, harmless)
	switch move {
	case timeline.Leap:
		var w codec.Writer
		s.saveWindow(&w)
		s.undo, s.copied = w.Data, s.added
	case timeline.Return:
		t.loadWindow(s, codec.NewReader(undo))
	}
	return move
}

// slide lets go of what is too old for an event. One from long ago gets a trail of its own.
func (t *trails) slide(s *trail, e *event.Event, move timeline.Move) *trail {
	if move == timeline.Behind && s.time.Lag(e.Time) >= t.size {
		return &trail{time: s.time, slider: t.plan.NewSlider()}
	}
	for s.slider.Len() > 0 && s.slider.Oldest() <= s.time.Now-t.size {
		s.slider.Pop()
	}
	return s
}

// now returns the time of a trail's latest row. Without a size, only Running keeps a value from holding since 1970.
func (t *trails) now(s *trail) int64 {
	if t.size == 0 && t.plan.Weighs() {
		return s.time.Running()
	}
	return s.time.Now
}

func (t *trails) read(s *trail, e *event.Event) *aggregate.Row { return t.plan.Read(e, t.now(s)) }

func (t *trails) add(s *trail, row *aggregate.Row) {
	if s.added++; s.slider == nil {
		t.plan.Add(&s.fold, row)
		return
	}
	if t.events > 0 && s.slider.Len() == t.events {
		s.slider.Pop()
	}
	s.slider.Push(row)
}

// write sets the plan's results in e.
func (t *trails) write(s *trail, e *event.Event) {
	switch now := t.now(s); {
	case s.slider == nil:
		t.plan.Write(&s.fold, trailing(e, now, s.first), e)
	case t.size > 0 || s.slider.Len() == 0:
		s.slider.Write(trailing(e, now, now-t.size), e)
	default:
		s.slider.Write(trailing(e, now, s.slider.Oldest()), e)
	}
}

// trailing returns the bounds of a window that ends with e. The other times are steady ones.
func trailing(e *event.Event, now, from int64) aggregate.Bounds {
	return aggregate.Bounds{Start: e.Time - (now - from), End: e.Time, From: from, Until: now}
}

func (s *trail) items() int {
	if s.slider != nil {
		return s.slider.Items()
	}
	return s.fold.Items()
}

// Held tells how much the step holds.
func (t *trails) Held() processing.Held { return held(t.keys, (*trail).items) }

func held[T any](keys *processing.Keyed[T], items func(*T) int) processing.Held {
	sum := processing.Held{Keys: keys.Len()}
	for k := range keys.All() {
		sum.Items += items(&k.State)
	}
	return sum
}

func (s *trail) saveWindow(w *codec.Writer) {
	if w.Int(s.added); s.slider != nil {
		s.slider.Save(w)
	} else {
		w.Int(s.first)
		s.fold.Save(w)
	}
}

func (t *trails) loadWindow(s *trail, r *codec.Reader) {
	t.empty(s)
	if s.added = r.Int(); s.slider != nil {
		s.slider.Load(r)
	} else {
		s.first = r.Int()
		s.fold.Load(r)
	}
}

// Save writes the state.
func (t *trails) Save(w *codec.Writer) {
	t.keys.Save(w, func(k *processing.Key[trail]) {
		k.State.time.Save(w)
		k.State.saveWindow(w)
		w.Int(k.State.copied)
		w.Bytes(k.State.undo)
		k.State.standing.Save(w)
	})
}

// Load restores what Save wrote.
func (t *trails) Load(r *codec.Reader) {
	t.keys.Load(r, func(k *processing.Key[trail]) {
		k.State.time.Load(r)
		t.loadWindow(&k.State, r)
		k.State.copied, k.State.undo, k.State.standing = r.Int(), []byte(r.Text()), t.plan.LoadStanding(r)
	})
}

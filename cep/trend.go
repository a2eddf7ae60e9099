package cep

import (
	"errors"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
	"gateway/processing/expr"
)

// Trend describes the `trend` step.
var Trend = spec.Describe(spec.About{
	Name:    "trend",
	Doc:     "Adds a field that is true while a condition has held for so many events in a row, or for so long.",
	Example: "trend: {when: temperature > 30, events: 10, by: machine, as: hot}",
}, newTrend)

type trendSettings struct {
	When   spec.Expr     `setting:"when,required" doc:"The condition. A missing value breaks the run."`
	Events int           `setting:"events" min:"1" doc:"For how many events in a row it must hold."`
	For    time.Duration `setting:"for" doc:"For how long it must hold. If no event shows that it has, the last one is repeated at that time."`
	As     string        `setting:"as" default:"trend" doc:"The field to add."`
	processing.By
}

func newTrend(s *trendSettings, env *processing.Env) (processing.Step, error) {
	when, whenErr := env.Compile("when", s.When)
	as, asErr := processing.Output("as", s.As)
	err := errors.Join(whenErr, asErr, notTooLong("for", s.For))
	switch {
	case (s.Events > 0) == (s.For > 0):
		return nil, errors.Join(err, errors.New("a trend needs either events or for"))
	case s.For > 0:
		return &timedTrend{newSpells(env, s.By.By, s.For, as), when}, err
	}
	runs := processing.NewKeyed[int](env, s.By.By)
	runs.Linger = timeline.Linger
	return &countedTrend{env, runs, when, s.Events, as}, err
}

type countedTrend struct {
	env    *processing.Env
	runs   *processing.Keyed[int]
	when   expr.Eval
	events int
	as     event.Slot
}

// Event takes one event.
func (t *countedTrend) Event(e *event.Event) {
	run := 0
	if t.when(e).True() {
		k, _ := t.runs.Of(e)
		if k == nil {
			return
		}
		k.State = min(k.State, t.events-1) + 1
		run = k.State
	} else if k := t.runs.Find(e); k != nil {
		k.State = 0
		t.runs.Rest(k)
	}
	t.runs.Tag(e)
	t.as.Set(e, event.Bool(run == t.events))
	t.env.Next.Event(e)
}

// Rewrites reports whether the step sets a field.
func (t *countedTrend) Rewrites(name event.Name) bool { return name == t.as.Name }

// Held tells how much the step holds.
func (t *countedTrend) Held() processing.Held { return processing.Held{Keys: t.runs.Len()} }

// Save writes the state.
func (t *countedTrend) Save(w *codec.Writer) {
	t.runs.Save(w, func(k *processing.Key[int]) { w.Int(int64(k.State)) })
}

// Load restores what Save wrote.
func (t *countedTrend) Load(r *codec.Reader) {
	t.runs.Load(r, func(k *processing.Key[int]) { k.State = int(r.Int()) })
}

type timedTrend struct {
	spells
	when expr.Eval
}

// Event takes one event.
func (t *timedTrend) Event(e *event.Event) {
	k, _ := t.keys.Of(e)
	if k == nil {
		return
	}
	s := &k.State
	if t.step(s, e) == timeline.Return && s.justMet {
		s.met, s.pending = false, true
	}
	s.justMet = false
	switch {
	case !t.when(e).True():
		if t.overdue(s) {
			t.elapse(k)
		}
		t.settle(k, false)
	case !s.met:
		s.justMet = t.extend(k, e)
	}
	t.rest(k)
	t.emit(e, s.met)
}

// Tick ends the waits of quiet keys.
func (t *timedTrend) Tick() {
	for k := t.due(); k != nil; k = t.due() {
		t.elapse(k)
	}
}

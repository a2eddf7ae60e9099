package cep

import (
	"errors"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
	"gateway/processing/expr"
)

// Alarm describes the `alarm` step.
var Alarm = spec.Describe(spec.About{
	Name:    "alarm",
	Doc:     "Passes only the events at which an alarm goes on or off.",
	Example: "alarm: {raise: temperature > 90, clear: temperature < 80, for: 30s, by: machine, as: overheated}",
}, newAlarm)

type alarmSettings struct {
	Raise spec.Expr     `setting:"raise,required" doc:"The condition that turns the alarm on. A missing value changes nothing."`
	Clear spec.Expr     `setting:"clear" doc:"The condition that turns it off; by default, that raise no longer holds."`
	For   time.Duration `setting:"for" min:"0" doc:"How long raise must hold first. If no event falls on that time, the last one is repeated there."`
	As    string        `setting:"as" default:"alarm" doc:"The field that says on or off."`
	processing.By
}

type alarm struct {
	spells
	raise, clear expr.Eval
	unchanged    *ledger.Counter
}

func newAlarm(s *alarmSettings, env *processing.Env) (processing.Step, error) {
	as, asErr := processing.Output("as", s.As)
	a := &alarm{spells: newSpells(env, s.By.By, s.For, as), unchanged: env.Dropped("alarm unchanged")}
	var raiseErr, clearErr error
	if a.raise, raiseErr = env.CompileLasting("raise", s.Raise); s.Clear != "" {
		a.clear, clearErr = env.CompileLasting("clear", s.Clear)
	}
	return a, errors.Join(asErr, raiseErr, clearErr, notTooLong("for", s.For))
}

// Event takes one event.
func (a *alarm) Event(e *event.Event) {
	k, _ := a.keys.Of(e)
	if k == nil {
		return
	}
	s, before := &k.State, k.State.time
	move := a.step(s, e)
	if s.suspect != nil && move == timeline.Return {
		a.env.Reject("wild timestamp", timeline.WildDetail, s.suspect)
		s.suspect = nil
	} else if s.suspect != nil {
		// The suspect goes first, at its own time.
		after := s.time
		s.time = before
		a.believe(k)
		s.time, s.justBegun = after, false
	}
	if move == timeline.Leap && s.pending && s.time.Now-before.Now+before.Running()-s.since > a.length {
		s.suspect = new(e.Clone())
		return
	}
	a.take(k, e)
	a.rest(k)
}

func (a *alarm) believe(k *spellKey) {
	e := k.State.suspect
	k.State.suspect = nil
	a.take(k, e)
}

func (a *alarm) take(k *spellKey, e *event.Event) {
	s := &k.State
	if a.overdue(s) {
		a.elapse(k)
	}
	was, raise := s.met, a.raise(e)
	switch {
	case s.met && a.clear != nil:
		s.met = !a.clear(e).True()
	case raise.Missing():
	case !raise.True():
		a.settle(k, false)
	case !s.met:
		a.extend(k, e)
	}
	if s.met == was {
		a.unchanged.N++
	} else {
		a.emit(e, s.met)
	}
}

// Alarms yields the keys whose alarm is on.
func (a *alarm) Alarms(yield func(processing.Alarm) bool) {
	for k := range a.keys.All() {
		s := &k.State
		if s.met && !yield(processing.Alarm{Name: a.as.Name, Key: a.keys.Fields(k), Since: s.time.Own(s.since)}) {
			return
		}
	}
}

// Tick ends the waits of quiet keys.
func (a *alarm) Tick() {
	for k := a.due(); k != nil; k = a.due() {
		if a.elapse(k); k.State.suspect != nil {
			a.believe(k)
			a.rest(k)
		}
	}
}

// End believes the times that nothing has contradicted.
func (a *alarm) End() {
	for k := range a.keys.All() {
		if k.State.suspect != nil {
			a.believe(k)
		}
	}
}

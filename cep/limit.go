package cep

import (
	"errors"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
)

// Limit describes the `limit` step.
var Limit = spec.Describe(spec.About{
	Name:    "limit",
	Doc:     "Lets only the start of a stream through. A restart does not begin it again.",
	Example: "limit: {events: 100}",
}, newLimit)

type limitSettings struct {
	Events int           `setting:"events" min:"1" doc:"How many events pass."`
	For    time.Duration `setting:"for" doc:"Events pass while their time is less than this after the first one's."`
}

type limit struct {
	limitSettings
	env     *processing.Env
	surplus *ledger.Counter

	passed   int64
	time     timeline.Steady
	first    int64
	finished bool
}

func newLimit(s *limitSettings, env *processing.Env) (processing.Step, error) {
	if s.Events == 0 && s.For == 0 {
		return nil, errors.New("a limit needs events or for")
	}
	return &limit{limitSettings: *s, env: env, surplus: env.Dropped("past the limit")}, nil
}

// Event takes one event.
func (l *limit) Event(e *event.Event) {
	move := l.time.Step(e.Time, 0)
	if l.passed == 0 {
		l.first = l.time.Running()
	}
	if l.finished || l.For > 0 && l.time.Running()-l.first >= int64(l.For) {
		// A leap may be a wild timestamp, which must not end the stream.
		l.finished = l.finished || move != timeline.Leap
		l.surplus.N++
		return
	}
	l.passed++
	l.finished = l.passed == int64(l.Events)
	l.env.Next.Event(e)
}

// Finished reports whether nothing more will pass.
func (l *limit) Finished() bool { return l.finished }

// Held tells that the step holds no key.
func (l *limit) Held() processing.Held { return processing.Held{} }

// Save writes the state.
func (l *limit) Save(w *codec.Writer) {
	w.Int(l.passed)
	w.Int(l.first)
	w.Bool(l.finished)
	l.time.Save(w)
}

// Load restores what Save wrote.
func (l *limit) Load(r *codec.Reader) {
	l.passed, l.first, l.finished = r.Int(), r.Int(), r.Bool()
	l.time.Load(r)
}

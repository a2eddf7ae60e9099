package cep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
	"gateway/processing/expr"
)

// Sequence describes the `sequence` step.
var Sequence = spec.Describe(spec.About{
	Name:    "sequence",
	Doc:     "Passes the event that completes a series of conditions, met in order. Other events may come between, and matches don't overlap.",
	Example: "sequence: {match: [pressure < 20, pressure > 180], within: 10s, by: machine}",
}, newSequence)

type sequenceSettings struct {
	Match  []spec.Expr   `setting:"match,required" doc:"The conditions, each for an event of its own."`
	Within time.Duration `setting:"within" doc:"The longest time from a match's first event to its last; by default any."`
	processing.By
}

type sequence struct {
	env       *processing.Env
	keys      *processing.Keyed[partialMatches]
	match     []expr.Eval
	within    int64
	unmatched *ledger.Counter
}

type partialMatches struct {
	time timeline.Steady
	// starts has, for each number of conditions met so far, the latest time at which such a match began.
	starts []int64
}

func newSequence(s *sequenceSettings, env *processing.Env) (processing.Step, error) {
	q := &sequence{env: env, keys: processing.NewKeyed[partialMatches](env, s.By.By), within: int64(s.Within), unmatched: env.Dropped("completes no sequence")}
	if q.keys.Linger = timeline.Linger; s.Within > 0 {
		q.keys.Grace, q.keys.Linger = s.Within+defaultWait, 0
	}
	var mistakes []error
	for i, text := range s.Match {
		condition, err := env.Compile(fmt.Sprint("match.", i), text)
		q.match, mistakes = append(q.match, condition), append(mistakes, err)
	}
	return q, errors.Join(mistakes...)
}

// Event takes one event.
func (q *sequence) Event(e *event.Event) {
	if q.keys.Find(e) == nil && !q.match[0](e).True() {
		q.unmatched.N++
		return
	}
	k, _ := q.keys.Of(e)
	if k == nil {
		return
	}
	complete := q.advance(&k.State, e)
	if q.within > 0 || len(k.State.starts) == 0 {
		q.keys.Rest(k)
	}
	if !complete {
		q.unmatched.N++
		return
	}
	q.keys.Tag(e)
	q.env.Next.Event(e)
}

// advance reports whether the event completes a match.
func (q *sequence) advance(s *partialMatches, e *event.Event) bool {
	if s.time.Step(e.Time, 0) == timeline.Return {
		for i, start := range s.starts {
			s.starts[i] = min(start, s.time.Now)
		}
	}
	for i, condition := range slices.Backward(q.match[:len(s.starts)+1]) {
		start := s.time.Now
		if i > 0 {
			start = s.starts[i-1]
		}
		switch {
		case q.within > 0 && s.time.Now-start > q.within || !condition(e).True():
		case i == len(q.match)-1:
			s.starts = s.starts[:0]
			return true
		case i == len(s.starts):
			s.starts = append(s.starts, start)
		default:
			s.starts[i] = start
		}
	}
	return false
}

// Held tells how much the step holds.
func (q *sequence) Held() processing.Held {
	return held(q.keys, func(s *partialMatches) int { return len(s.starts) })
}

// Save writes the state.
func (q *sequence) Save(w *codec.Writer) {
	q.keys.Save(w, func(k *processing.Key[partialMatches]) {
		k.State.time.Save(w)
		w.Len(len(k.State.starts))
		for _, start := range k.State.starts {
			w.Int(start)
		}
	})
}

// Load restores what Save wrote.
func (q *sequence) Load(r *codec.Reader) {
	q.keys.Load(r, func(k *processing.Key[partialMatches]) {
		k.State.time.Load(r)
		for range min(r.Len(), len(q.match)-1) {
			k.State.starts = append(k.State.starts, r.Int())
		}
	})
}

package cep

import (
	"errors"

	"gateway/cep/aggregate"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
)

// Rolling describes the `rolling` step.
var Rolling = spec.Describe(spec.About{
	Name:    "rolling",
	Doc:     "Adds aggregates of its key's latest events, itself included, to every event.",
	Example: "rolling: {size: 10m, by: machine, set: {average: mean(temperature)}}",
}, newRolling)

type rollingSettings struct {
	trailSettings
	Set spec.Map[spec.Expr] `setting:"set,required" doc:"The fields to add, as expressions over the event's own fields and aggregates such as mean(x), median(x) and zscore(x)."`
}

type rolling struct{ trails }

func newRolling(s *rollingSettings, env *processing.Env) (processing.Step, error) {
	plan, planErr := aggregate.Set(env, s.Set)
	trails, err := newTrails(&s.trailSettings, env, plan)
	return &rolling{trails}, errors.Join(err, planErr)
}

// Event takes one event.
func (r *rolling) Event(e *event.Event) {
	if s := r.enter(e); s != nil {
		r.add(s, r.read(s, e))
		r.write(s, e)
		r.env.Next.Event(e)
	}
}

// Rewrites reports whether the step sets a field.
func (r *rolling) Rewrites(name event.Name) bool { return r.plan.Writes(name) }

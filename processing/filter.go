package processing

import (
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Filter describes the `filter` step.
var Filter = spec.Describe(spec.About{
	Name:    "filter",
	Doc:     "Keeps the events for which an expression is true.",
	Example: "filter: temperature > 30 && running",
}, newFilter)

func newFilter(condition *spec.Expr, env *Env) (Step, error) {
	holds, err := env.Compile("", *condition)
	if err != nil {
		return nil, err
	}
	filtered := env.Dropped("filtered")
	return StepFunc(func(e *event.Event) {
		if holds(e).True() {
			env.Next.Event(e)
		} else {
			filtered.N++
		}
	}), nil
}

package processing

import (
	"errors"
	"slices"

	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing/expr"
)

// Set describes the `set` step.
var Set = spec.Describe(spec.About{
	Name:    "set",
	Doc:     "Calculates fields, in the order written, so that each can use those before it. A missing result removes the field.",
	Example: "set: {power: oven.volts * oven.amps}",
}, newSet)

type set struct {
	env    *Env
	fields []event.Slot
	values []expr.Eval
}

func newSet(fields *spec.Map[spec.Expr], env *Env) (Step, error) {
	if len(*fields) == 0 {
		return nil, errors.New("set needs at least one field, as in {power: volts * amps}")
	}
	s := &set{env: env}
	var mistakes []error
	for _, field := range *fields {
		slot, nameErr := Output(field.Name, field.Name)
		earlier := len(env.Needs)
		value, err := env.Compile(field.Name, field.Value)
		// What the step has just calculated need not arrive.
		for i := earlier; i < len(env.Needs); i++ {
			env.Needs[i] = slices.DeleteFunc(env.Needs[i], s.Rewrites)
		}
		s.fields, s.values, mistakes = append(s.fields, slot), append(s.values, value), append(mistakes, nameErr, err)
	}
	return s, errors.Join(mistakes...)
}

func (s *set) Event(e *event.Event) {
	for i, value := range s.values {
		s.fields[i].Set(e, value(e))
	}
	s.env.Next.Event(e)
}

func (s *set) Rewrites(name event.Name) bool {
	return slices.ContainsFunc(s.fields, func(field event.Slot) bool { return field.Name == name })
}

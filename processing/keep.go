package processing

import (
	"errors"
	"slices"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// Keep describes the `keep` step.
var Keep = spec.Describe(spec.About{
	Name:    "keep",
	Doc:     "Removes all fields but these. In a name, * stands for any text.",
	Example: "keep: [machine, oven.*]",
}, func(fields *[]string, env *Env) (Step, error) {
	env.needEach(*fields)
	return newSelection(*fields, true, env)
})

// Drop describes the `drop` step.
var Drop = spec.Describe(spec.About{
	Name:    "drop",
	Doc:     "Removes these fields. In a name, * stands for any text.",
	Example: "drop: [debug, mixing.*]",
}, func(fields *[]string, env *Env) (Step, error) {
	if slices.Contains(*fields, "time") {
		return nil, errors.New("every event has a time, which cannot be dropped")
	}
	return newSelection(*fields, false, env)
})

type selection struct {
	env    *Env
	listed *byName[int]
	keep   bool
}

func newSelection(fields []string, keep bool, env *Env) (Step, error) {
	if len(fields) == 0 {
		return nil, errors.New("name at least one field")
	}
	return &selection{env: env, listed: choose(fields), keep: keep}, nil
}

func (s *selection) Event(e *event.Event) {
	kept := e.Fields[:0]
	for i, field := range e.Fields {
		if (s.listed.at(i, field.Name) >= 0) == s.keep {
			kept = append(kept, field)
		}
	}
	e.Fields = kept
	s.env.Next.Event(e)
}

func (s *selection) Rewrites(name event.Name) bool { return (s.listed.at(0, name) >= 0) != s.keep }

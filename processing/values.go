package processing

import (
	"slices"

	"gateway/internal/event"
	"gateway/internal/ledger"
)

// eachValue is a step that changes or removes the values of chosen fields, one by one.
type eachValue struct {
	env      *Env
	patterns []string
	chosen   *byName[int]
	change   func(pattern int, field *event.Field, e *event.Event) event.Value
}

func newEachValue(patterns []string, env *Env, change func(pattern int, field *event.Field, e *event.Event) event.Value) Step {
	env.needEach(patterns)
	return &eachValue{env: env, patterns: patterns, chosen: choose(patterns), change: change}
}

func (s *eachValue) Event(e *event.Event) {
	removed := false
	for i := range e.Fields {
		field := &e.Fields[i]
		if pattern := s.chosen.at(i, field.Name); pattern >= 0 {
			field.Value = s.change(pattern, field, e)
			removed = removed || field.Value.Missing()
		}
	}
	if removed {
		sweep(e)
	}
	s.env.Next.Event(e)
}

// Rewrites leaves out what only a wildcard names, since keys are neither scaled nor lists.
func (s *eachValue) Rewrites(name event.Name) bool { return slices.Contains(s.patterns, name.String()) }

// setValuesAside counts values of one field, and shows them with the event's time and tags.
func (env *Env) setValuesAside(reason, detail string, count int, field *event.Field, e *event.Event) {
	evidence := event.Event{Time: e.Time}
	for _, other := range e.Fields {
		if other.Tag || other.Name == field.Name {
			evidence.Fields = append(evidence.Fields, other)
		}
	}
	env.Account.SetAside(reason, detail, evidence.AppendJSON(nil))
	env.Account.Because(ledger.SetAside, reason).N += uint64(count - 1)
}

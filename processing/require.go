package processing

import (
	"slices"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// Require describes the `require` step.
var Require = spec.Describe(spec.About{
	Name:    "require",
	Doc:     "Drops the events that have too few values. A list counts as many as it holds.",
	Example: "require: {fields: [force, travel], each: 4}",
}, newRequire)

type requireSettings struct {
	Fields []string `setting:"fields,required" doc:"The fields to count. A name with * counts all that it stands for as one field."`
	Each   int      `setting:"each" default:"1" min:"0" doc:"The fewest values that each field must have."`
	Total  int      `setting:"total" default:"0" min:"0" doc:"The fewest values that they must have together."`
}

func newRequire(s *requireSettings, env *Env) (Step, error) {
	if slices.Contains(s.Fields, "time") {
		return nil, spec.Errorf("fields", "every event has a time; leave it out")
	}
	env.needEach(s.Fields)
	coveredBy := newByName(func(name event.Name) (patterns []int) {
		for i, pattern := range s.Fields {
			if covers(pattern, name.String()) {
				patterns = append(patterns, i)
			}
		}
		return patterns
	})
	counts, incomplete := make([]int, len(s.Fields)), env.Dropped("too few values")
	return StepFunc(func(e *event.Event) {
		clear(counts)
		total := 0
		for i := range e.Fields {
			if patterns := coveredBy.at(i, e.Fields[i].Name); patterns != nil {
				count := countValues(e.Fields[i].Value)
				total += count
				for _, pattern := range patterns {
					counts[pattern] += count
				}
			}
		}
		if total >= s.Total && slices.Min(counts) >= s.Each {
			env.Next.Event(e)
		} else {
			incomplete.N++
		}
	}), nil
}

func countValues(value event.Value) (count int) {
	if value.Kind() != event.KindList {
		return 1
	}
	for _, item := range value.List() {
		if !item.Missing() {
			count++
		}
	}
	return count
}

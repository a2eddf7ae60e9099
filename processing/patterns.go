package processing

import (
	"slices"

	"gateway/internal/event"
	"gateway/internal/wildcard"
)

// maxNames bounds the names that a step keeps an answer or a value for.
const maxNames = 20_000

// byName caches an answer for each name, and finds it without hashing while events keep their shape.
type byName[T any] struct {
	answer  func(event.Name) T
	known   map[event.Name]T
	byPlace []named[T]
}

type named[T any] struct {
	name  event.Name
	value T
}

func newByName[T any](answer func(event.Name) T) *byName[T] {
	return &byName[T]{answer: answer, known: map[event.Name]T{}}
}

// at returns the answer for the field at a place in its event.
func (c *byName[T]) at(place int, name event.Name) T {
	if place < len(c.byPlace) && c.byPlace[place].name == name {
		return c.byPlace[place].value
	}
	value, known := c.known[name]
	if !known {
		if len(c.known) >= maxNames {
			clear(c.known)
		}
		value = c.answer(name)
		c.known[name] = value
	}
	for len(c.byPlace) <= place {
		c.byPlace = append(c.byPlace, named[T]{})
	}
	c.byPlace[place] = named[T]{name, value}
	return value
}

// choose tells which of the patterns a field goes by, or -1. A full name wins over a wildcard.
func choose(patterns []string) *byName[int] {
	return newByName(func(name event.Name) int {
		if i := slices.Index(patterns, name.String()); i >= 0 {
			return i
		}
		return slices.IndexFunc(patterns, func(pattern string) bool { return covers(pattern, name.String()) })
	})
}

// covers reports whether a name fits a pattern, or is an item of the flattened array that the pattern names.
func covers(pattern, name string) bool {
	_, isItem := itemOf(pattern, name)
	return isItem || wildcard.Match(pattern, name)
}

// needEach says that the step reads these fields, though not necessarily from one event.
func (env *Env) needEach(patterns []string) {
	for _, pattern := range patterns {
		if !wildcard.In(pattern) && pattern != "time" {
			env.Need(pattern)
		}
	}
}

// orAll returns the patterns, or one for every field if there are none.
func orAll(patterns []string) []string {
	if len(patterns) == 0 {
		return []string{"*"}
	}
	return patterns
}

// sweep removes the fields whose values a step has made missing.
func sweep(e *event.Event) {
	e.Fields = slices.DeleteFunc(e.Fields, func(field event.Field) bool { return field.Value.Missing() })
}

// presence tells whether an event has a field, in a time that does not grow with its width.
type presence struct {
	fields []event.Field
	names  map[event.Name]struct{}
	hashed bool
}

// of prepares for so many questions about the fields.
func (p *presence) of(fields []event.Field, questions int) {
	const fewEnough = 24
	p.fields, p.hashed = fields, min(len(fields), questions) > fewEnough
	if p.hashed {
		if clear(p.names); p.names == nil {
			p.names = map[event.Name]struct{}{}
		}
		for i := range fields {
			p.names[fields[i].Name] = struct{}{}
		}
	}
}

func (p *presence) has(name event.Name) bool {
	if p.hashed {
		_, found := p.names[name]
		return found
	}
	return (&event.Event{Fields: p.fields}).Index(name) >= 0
}

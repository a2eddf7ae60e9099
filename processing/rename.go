package processing

import (
	"errors"
	"slices"
	"strings"

	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/internal/wildcard"
)

// Rename describes the `rename` step.
var Rename = spec.Describe(spec.About{
	Name:    "rename",
	Doc:     "Renames fields, all at once. A renamed field replaces one that has its new name. A * in both names carries over what it stands for.",
	Example: `rename: {mass_flow: flow, ENERGY.*: "plug.*"}`,
}, newRename)

type rename struct {
	env     *Env
	names   spec.Map[string]
	targets *byName[event.Name]
	renamed []event.Field
	places  []int
	taken   presence
}

func newRename(names *spec.Map[string], env *Env) (Step, error) {
	if len(*names) == 0 {
		return nil, errors.New("rename needs at least one field, as in {old: new}")
	}
	var mistakes []error
	for _, pair := range *names {
		_, err := Output(pair.Name, pair.Value)
		switch stars := strings.Count(pair.Name, "*"); {
		case pair.Name == "time":
			err = spec.Errorf(pair.Name, "the time cannot be renamed; copy it with `set: {%s: time}`", pair.Value)
		case stars > 1 || stars != strings.Count(pair.Value, "*"):
			err = spec.Errorf(pair.Name, "write one * in both names, or in neither")
		}
		mistakes = append(mistakes, err)
	}
	env.needEach(names.Names())
	r := &rename{env: env, names: *names}
	r.targets = newByName(r.target)
	return r, errors.Join(mistakes...)
}

// target returns a field's new name, or its old one.
func (r *rename) target(name event.Name) event.Name {
	old, target := name.String(), ""
	for _, pair := range r.names {
		switch before, after, wild := strings.Cut(pair.Name, "*"); {
		case pair.Name == old && !wild:
			return event.NewName(pair.Value)
		case target == "" && wild && wildcard.Match(pair.Name, old):
			target = strings.Replace(pair.Value, "*", strings.TrimSuffix(strings.TrimPrefix(old, before), after), 1)
		}
	}
	if target == "" || target == "time" {
		return name
	}
	return event.NewName(target)
}

func (r *rename) Event(e *event.Event) {
	r.renamed, r.places = r.renamed[:0], r.places[:0]
	for i, field := range e.Fields {
		if target := r.targets.at(i, field.Name); target != field.Name {
			field.Name = target
			r.renamed, r.places = append(r.renamed, field), append(r.places, i)
		}
	}
	r.taken.of(r.renamed, len(e.Fields))
	allDiffer := r.taken.hashed && len(r.taken.names) == len(r.renamed)
	kept, next := e.Fields[:0], 0
	for i, field := range e.Fields {
		switch {
		case next < len(r.places) && r.places[next] == i:
			field = r.renamed[next]
			next++
			// Of two fields that get one name, the later stays.
			if allDiffer || (&event.Event{Fields: r.renamed[next:]}).Index(field.Name) < 0 {
				kept = append(kept, field)
			}
		case !r.taken.has(field.Name):
			kept = append(kept, field)
		}
	}
	e.Fields = kept
	r.env.Next.Event(e)
}

func (r *rename) Rewrites(name event.Name) bool {
	return r.targets.at(0, name) != name ||
		slices.ContainsFunc(r.names, func(pair spec.Entry[string]) bool {
			return wildcard.Match(pair.Value, name.String()) && pair.Value != "*"
		})
}

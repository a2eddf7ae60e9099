package processing

import (
	"errors"
	"fmt"

	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/internal/wildcard"
)

// Scale describes the `scale` step.
var Scale = spec.Describe(spec.About{
	Name:    "scale",
	Doc:     "Normalises fields by their min and max, or standardises them by their mean and stddev, lists too. A name may hold *.",
	Example: "scale: {temperature: {min: 150, max: 250}, power: {mean: 1600, stddev: 250}}",
}, newScale)

type scaling struct {
	Min    *float64 `setting:"min" doc:"The value that becomes 0."`
	Max    *float64 `setting:"max" doc:"The value that becomes 1."`
	Mean   *float64 `setting:"mean" doc:"The value that becomes 0, in place of min and max."`
	Stddev *float64 `setting:"stddev" doc:"The distance from the mean that becomes 1."`
}

// line maps origin to 0, and origin + unit to 1.
type line struct {
	origin, unit float64
}

func (s scaling) line() (line, error) {
	switch ranged, spread := s.Min != nil && s.Max != nil, s.Mean != nil && s.Stddev != nil; {
	case ranged && s.Mean == nil && s.Stddev == nil:
		if *s.Min == *s.Max {
			return line{}, errors.New("min and max must differ")
		}
		return line{*s.Min, *s.Max - *s.Min}, nil
	case spread && s.Min == nil && s.Max == nil:
		if *s.Stddev <= 0 {
			return line{}, errors.New("stddev must be above zero")
		}
		return line{*s.Mean, *s.Stddev}, nil
	}
	return line{}, errors.New("give either min and max, or mean and stddev")
}

func (l line) apply(value event.Value) event.Value {
	if x, ok := value.Number(); ok {
		return event.Float((x - l.origin) / l.unit)
	}
	if value.Kind() != event.KindList {
		return event.Value{}
	}
	items := make([]event.Value, len(value.List()))
	for i, item := range value.List() {
		items[i] = l.apply(item)
	}
	return event.List(items)
}

func newScale(fields *spec.Map[scaling], env *Env) (Step, error) {
	var mistakes []error
	if len(*fields) == 0 {
		mistakes = append(mistakes, errors.New("scale needs at least one field, as in {temperature: {min: 0, max: 250}}"))
	}
	lines := make([]line, len(*fields))
	for i, field := range *fields {
		var err error
		if lines[i], err = field.Value.line(); err != nil {
			mistakes = append(mistakes, spec.Errorf(field.Name, "%s: %w", field.Name, err))
		}
	}
	return newEachValue(fields.Names(), env, func(i int, field *event.Field, e *event.Event) event.Value {
		if kind := field.Value.Kind(); (field.Tag || kind == event.KindText || kind == event.KindTime) && wildcard.In((*fields)[i].Name) {
			return field.Value
		}
		scaled := lines[i].apply(field.Value)
		if scaled.Missing() {
			env.setValuesAside("not a number", fmt.Sprintf("%s cannot be scaled; a source's `types` makes a number of text", field.Name), 1, field, e)
		}
		return scaled
	}), errors.Join(mistakes...)
}

package processing

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// Outliers describes the `outliers` step.
var Outliers = spec.Describe(spec.About{
	Name:    "outliers",
	Doc:     "Removes values that lie outside their bounds, also from lists. The event goes on. A name may hold *.",
	Example: "outliers: {oven.temperature: {min: 150, max: 250}}",
}, newOutliers)

type bounds struct {
	Min *float64 `setting:"min" doc:"The lowest value that stays."`
	Max *float64 `setting:"max" doc:"The highest value that stays."`
}

func newOutliers(fields *spec.Map[bounds], env *Env) (Step, error) {
	var mistakes []error
	if len(*fields) == 0 {
		mistakes = append(mistakes, errors.New("outliers needs at least one field, as in {temperature: {min: 0, max: 250}}"))
	}
	lowest, highest, rules := make([]float64, len(*fields)), make([]float64, len(*fields)), make([]string, len(*fields))
	for i, field := range *fields {
		lowest[i], highest[i] = orElse(field.Value.Min, math.Inf(-1)), orElse(field.Value.Max, math.Inf(1))
		switch rules[i] = fmt.Sprintf(" must lie from %g to %g", lowest[i], highest[i]); {
		case field.Value == bounds{}:
			mistakes = append(mistakes, spec.Errorf(field.Name, "%s needs min, max or both", field.Name))
		case field.Value.Min == nil:
			rules[i] = fmt.Sprintf(" must be at most %g", highest[i])
		case field.Value.Max == nil:
			rules[i] = fmt.Sprintf(" must be at least %g", lowest[i])
		case lowest[i] > highest[i]:
			mistakes = append(mistakes, spec.Errorf(field.Name, "the min of %s is above its max", field.Name))
		}
	}
	return newEachValue(fields.Names(), env, func(i int, field *event.Field, e *event.Event) event.Value {
		outside := func(value event.Value) bool {
			x, ok := value.Number()
			return ok && (x < lowest[i] || x > highest[i])
		}
		var rest event.Value
		count := 1
		if items := field.Value.List(); slices.ContainsFunc(items, outside) {
			rest = event.List(slices.DeleteFunc(slices.Clone(items), outside))
			count = len(items) - len(rest.List())
		} else if !outside(field.Value) {
			return field.Value
		}
		env.setValuesAside("outlier", field.Name.String()+rules[i], count, field, e)
		return rest
	}), errors.Join(mistakes...)
}

func orElse(given *float64, fallback float64) float64 {
	if given == nil {
		return fallback
	}
	return *given
}

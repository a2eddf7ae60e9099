package processing

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// Resample describes the `resample` step.
var Resample = spec.Describe(spec.About{
	Name:    "resample",
	Doc:     "Turns irregular readings into one event at each multiple of an interval, or stretches lists to one length.",
	Example: "resample: {every: 1s, method: linear, fields: [temperature], by: machine}",
}, newResample)

type resampleSettings struct {
	Every  time.Duration `setting:"every" doc:"The interval of the grid."`
	Points int           `setting:"points" min:"2" max:"1000000" doc:"In place of every: the length that lists get."`
	Method string        `setting:"method" choices:"linear,previous" default:"linear" doc:"How to get a value between two readings. Texts and booleans always take the previous one."`
	Fields []string      `setting:"fields" doc:"The fields to resample. A name may hold *. By default, all."`
	MaxGap time.Duration `setting:"max_gap" doc:"The longest gap between two readings that is bridged. By default, 1,000 intervals."`
	By
}

const (
	usualGapSteps = 1000
	mostGapSteps  = 1_000_000
)

func newResample(s *resampleSettings, env *Env) (Step, error) {
	linear := s.Method == "linear"
	switch {
	case (s.Every == 0) == (s.Points == 0):
		return nil, errors.New("resample needs either every or points")
	case s.Points > 0:
		return newOnLists(s.Fields, env, func(items []event.Value) []event.Value { return stretch(items, s.Points, linear) }), nil
	case s.MaxGap/s.Every > mostGapSteps:
		return nil, spec.Errorf("max_gap", "max_gap can be at most %d times every", mostGapSteps)
	}
	env.needEach(s.Fields)
	chosen := choose(orAll(s.Fields))
	g := &grid{
		env: env, every: int64(s.Every), linear: linear, keys: newRecent[series](env, s.By.By), folded: env.Folded(), made: env.Made(),
		maxGap: int64(cmp.Or(s.MaxGap, min(s.Every, spec.MaxDuration/usualGapSteps)*usualGapSteps)),
		wanted: newByName(func(name event.Name) bool { return chosen.at(0, name) >= 0 && !slices.Contains(s.By.By, name.String()) }),
	}
	g.keys.Forget = func(key *seriesKey) { g.release(key, true) }
	return g, nil
}

// stretch spreads a list over so many points, keeping its first and last item.
func stretch(items []event.Value, points int, linear bool) []event.Value {
	stretched := make([]event.Value, points)
	for i := range stretched {
		// In whole numbers, so that a point that meets an item meets it exactly.
		position, steps := int64(i)*int64(len(items)-1), int64(points-1)
		before, past := position/steps, position%steps
		if stretched[i] = items[before]; linear && past > 0 {
			stretched[i] = between(items[before], items[before+1], float64(past)/float64(steps))
		}
	}
	return stretched
}

// between interpolates two numbers. Of anything else it takes the first.
func between(a, b event.Value, fraction float64) event.Value {
	if !isQuantity(a) {
		return a
	}
	x, _ := a.Number()
	if y, _ := b.Number(); isQuantity(b) {
		x += (y - x) * fraction
	}
	return event.Float(x)
}

func isQuantity(v event.Value) bool { return v.Kind() == event.KindFloat || v.Kind() == event.KindInt }

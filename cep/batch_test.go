package cep_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

// This file calculates aggregates the slow and obvious way, over a slice of events in the order of time.

const plainAggregates = `n: count(), have: count(x), sum: sum(x), mean: mean(x), min: min(x), max: max(x), range: range(x),
  midrange: midrange(x), median: median(x), p90: "percentile(x, 90)", modes: modes(x), variance: variance(x), stddev: stddev(x),
  deviation: mean_deviation(x), z: zscore(x), first: first(x), last: last(x), all: collect(x), slope: "slope(x, y)",
  intercept: "intercept(x, y)", r2: "r2(x, y)", at_max: "at_max(y, x)", at_min: "at_min(y, x)"`

const weighedAggregates = `high: duration(y > 4), time_mean: time_mean(y), integral: integral(y)`

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func column(events []event.Event, name string, beside ...string) []float64 {
	var values []float64
	for _, e := range events {
		if !slices.ContainsFunc(append(beside, name), func(name string) bool { return field(e, name).Missing() }) {
			values = append(values, number(e, name))
		}
	}
	return values
}

func sum(values []float64) (sum float64) {
	for _, x := range values {
		sum += x
	}
	return sum
}

// deviations subtracts the first value before the mean, which is exact for the whole numbers of these tests.
func deviations(values []float64) []float64 {
	centred := make([]float64, len(values))
	for i, x := range values {
		centred[i] = x - values[0]
	}
	mean := sum(centred) / float64(len(values))
	for i := range centred {
		centred[i] -= mean
	}
	return centred
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func percentile(values []float64, percent float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	place := float64(len(sorted)-1) * percent / 100
	low, high := sorted[int(math.Floor(place))], sorted[int(math.Ceil(place))]
	return low + (high-low)*(place-math.Floor(place))
}

func modes(values []float64) []float64 {
	counts := map[float64]int{}
	for _, x := range values {
		counts[x]++
	}
	most := slices.Max(slices.Collect(maps.Values(counts)))
	maps.DeleteFunc(counts, func(_ float64, n int) bool { return n < most })
	return slices.Sorted(maps.Keys(counts))
}

func list(values []float64) event.Value {
	items := make([]event.Value, len(values))
	for i, x := range values {
		items[i] = event.Float(x)
	}
	return event.List(items)
}

func set(e *event.Event, namesAndValues ...any) {
	for _, field := range flowtest.Event(0, namesAndValues...).Fields {
		e.Add(field.Name, field.Value)
	}
}

func setPlain(out *event.Event, events []event.Event) {
	xs := column(events, "x")
	n := float64(len(xs))
	if set(out, "n", len(events), "have", n); n == 0 {
		return
	}
	off, least, most := deviations(xs), slices.Min(xs), slices.Max(xs)
	variance, distance := dot(off, off)/n, 0.0
	for _, d := range off {
		distance += math.Abs(d)
	}
	set(out, "sum", sum(xs), "mean", sum(xs)/n, "min", least, "max", most, "range", most-least, "midrange", (least+most)/2,
		"median", percentile(xs, 50), "p90", percentile(xs, 90), "modes", list(modes(xs)), "variance", variance,
		"stddev", math.Sqrt(variance), "deviation", distance/n, "z", off[len(off)-1]/math.Sqrt(variance),
		"first", xs[0], "last", xs[len(xs)-1], "all", list(xs))
	xs, ys := column(events, "x", "y"), column(events, "y", "x")
	if n = float64(len(xs)); n == 0 {
		return
	}
	dx, dy := deviations(xs), deviations(ys)
	slope := dot(dx, dy) / dot(dy, dy)
	set(out, "slope", slope, "intercept", sum(xs)/n-slope*sum(ys)/n, "r2", slope*dot(dx, dy)/dot(dx, dx),
		"at_max", ys[slices.Index(xs, slices.Max(xs))], "at_min", ys[slices.Index(xs, slices.Min(xs))])
}

// setWeighed weighs y from one time until another. History is all of the key's events up to the window's last.
func setWeighed(out *event.Event, history []event.Event, from, until int64) {
	history = slices.DeleteFunc(slices.Clone(history), func(e event.Event) bool { return field(e, "y").Missing() })
	var span, area, high float64
	for i, e := range history {
		next := until
		if i+1 < len(history) {
			next = history[i+1].Time
		}
		held := max(0, time.Duration(next-max(e.Time, from)).Seconds())
		if span, area = span+held, area+held*number(e, "y"); number(e, "y") > 4 {
			high += held
		}
	}
	if len(history) > 0 {
		set(out, "high", high, "time_mean", area/span, "integral", area)
	}
}

func inTimeOrder(events []event.Event) []event.Event {
	return slices.SortedStableFunc(slices.Values(events), func(a, b event.Event) int { return cmp.Compare(a.Time, b.Time) })
}

func byKey(events []event.Event) map[string][]event.Event {
	keys := map[string][]event.Event{}
	for _, e := range events {
		key := field(e, "key").Text()
		keys[key] = append(keys[key], e)
	}
	return keys
}

func between(events []event.Event, from, until int64) []event.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return e.Time < from || e.Time >= until })
}

func nearly(a, b event.Value) bool {
	x, xOK := a.Number()
	if y, yOK := b.Number(); xOK && yOK {
		return math.Abs(x-y) <= 1e-9*max(1, math.Abs(y))
	}
	return event.Equal(a, b)
}

// agree compares each key's results, in order.
func agree(t flowtest.T, got, want []event.Event) {
	t.Helper()
	same := func(a, b event.Event) bool {
		return a.Time == b.Time && len(a.Fields) == len(b.Fields) &&
			!slices.ContainsFunc(a.Fields, func(f event.Field) bool { return !nearly(f.Value, b.Get(f.Name)) })
	}
	gotKeys := byKey(got)
	for key, results := range byKey(want) {
		for i, expected := range results {
			if i >= len(gotKeys[key]) {
				t.Fatalf("no result %s", brief(expected))
			} else if !same(gotKeys[key][i], expected) {
				t.Fatalf("result %d\n got %s\nwant %s", i, brief(gotKeys[key][i]), brief(expected))
			}
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d results, want %d: %s", len(got), len(want), fmt.Sprint(gotKeys))
	}
}

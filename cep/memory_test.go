package cep_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

// Past 10,000 keys a tumbling window packs its panes, which must change no result.
func TestPackedWindowsGiveTheSameResults(t *testing.T) {
	const step = `window: {size: 10s, wait: 25s, by: key, select: {n: count(), sum: sum(x), stddev: stddev(x), most: max(x), note: last(note), at: "at_min(time, x)"}}`
	run := func(crowd int) []string {
		h, random := replay(t, step, `filter: key == "a" || key == 7.5`), rand.New(rand.NewPCG(3, 3))
		for key := range crowd {
			h.Feed("in", at(0, "key", 100+key, "x", 1))
		}
		for i := range 600 {
			key, x := []any{"a", 7.5}[i%2], []float64{random.Float64(), 20.5, 1e308}[random.IntN(41)/20]
			h.Feed("in", at(time.Duration(i)*second+time.Duration(random.IntN(20))*second, "key", key, "x", x, "note", strings.Repeat("é", i%50)))
			if i%250 == 100 {
				h.Restart()
			}
		}
		h.End()
		h.rejected(0, 0)
		return slices.Sorted(slices.Values(h.results()))
	}
	if alone, crowded := run(0), run(10_000); len(alone) < 120 || !slices.Equal(alone, crowded) {
		t.Errorf("alone:\n%s\ncrowded:\n%s", strings.Join(alone, "\n"), strings.Join(crowded, "\n"))
	}
}

func TestResultsHaveTheirKeysAsTheyCame(t *testing.T) {
	values := []event.Value{
		event.Text(""), event.Text("é" + strings.Repeat("x", 200)), event.Text("7"), event.Float(0.1 + 1e-17), event.Float(-1e21), event.Float(1.0 / 3),
		event.Int(1<<62 + 1), event.Bool(true), event.Time(12345), event.List([]event.Value{event.Float(1)}), {},
	}
	scenario(t, replay, steps("window: {size: 1m, by: [a, b], select: {n: count()}}"), func(h *harness) {
		var want []string
		spell := func(a, b event.Value) string { return fmt.Sprint(a.Kind(), a, b.Kind(), b) }
		for i, a := range values {
			b, e := values[(i+3)%len(values)], at(0)
			e.Add(event.NewName("a"), a)
			e.Add(event.NewName("b"), b)
			h.feed("in", e)
			want = append(want, spell(a, b))
		}
		h.End()
		var got []string
		for _, e := range h.Take("out") {
			got = append(got, spell(field(e, "a"), field(e, "b")))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	})
}

func TestIdleSessionKeepsWhatItCarriesInAFullTable(t *testing.T) {
	for step, want := range map[string][]string{
		"gap: 20s, select: {n: integral(x)}":                  {"1h0m10s key=a n=40"},
		"gap: 20s, changes: x, select: {n: count()}":          {"1h0m0s key=a n=1", "1h0m10s key=a n=1"},
		"while: x > 0, max: 20s, select: {n: count()}":        {"1h0m10s key=a n=2"},
		"gap: 20s, max_age: 2h, select: {n: 10*time_mean(x)}": {"1h0m10s key=a n=40"},
	} {
		h := start(t, "limits: {keys: 1}\n"+flowtest.Pipeline("window: {by: key, "+step+"}"), flowtest.Options{})
		h.restless = true
		h.sendNow("key", "a", "x", 4)
		h.pass(hour)
		h.Take("out")
		h.sendNow("key", "b", "x", 1)
		h.counted("rejected: too many keys", 1)
		h.sendNow("key", "a")
		h.pass(10 * second)
		h.sendNow("key", "a", "x", 5)
		h.pass(minute)
		h.expect(want...)
	}
}

func TestMaxAgeEndsWhatASessionCarries(t *testing.T) {
	for _, keys := range []int{1, 10} {
		h := start(t, fmt.Sprintf("limits: {keys: %d}\n", keys)+flowtest.Pipeline("window: {by: key, gap: 20s, max_age: 1m, select: {n: count(), area: integral(x)}}"), flowtest.Options{})
		h.sendNow("key", "a", "x", 4)
		h.pass(2 * minute)
		h.sendNow("key", "b")
		h.pass(2 * minute)
		h.sendNow("key", "a")
		h.pass(minute)
		h.expect("0s key=a n=1 area=0", "2m0s key=b n=1", "4m0s key=a n=1")
	}
}

// The window is long enough for a tree of three levels, which grows, drifts and shrinks.
func TestPercentilesOfLongWindows(t *testing.T) {
	h, random := replay(t, `rolling: {size: 9s, set: {median: median(x), top: "percentile(x, 100)"}}`), rand.New(rand.NewPCG(5, 5))
	var all []float64
	for i := range 40_000 {
		x := []float64{random.NormFloat64(), float64(i), float64(random.IntN(5)), -float64(i)}[i/10_000]
		all = append(all, x)
		h.Feed("in", at(time.Duration(i)*ms, "x", x))
		if got := h.Take("out")[0]; i%997 == 0 {
			window := slices.Sorted(slices.Values(all[max(0, i-8999):]))
			low, high := window[(len(window)-1)/2], window[len(window)/2]
			if number(got, "median") != low+(high-low)/2 || number(got, "top") != window[len(window)-1] {
				t.Fatalf("event %d: %s, want a median between %v and %v", i, brief(got), low, high)
			}
		}
		if i%15_000 == 12_000 {
			h.Restart()
		}
	}
}

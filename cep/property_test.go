package cep_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

var trials = flag.Uint64("trials", 50, "how many seeded draws each property test makes")

// disorder is just within the default wait.
const disorder = 4900 * ms

// trial is one seeded draw of a configuration and its data.
type trial struct {
	*testing.T
	*rand.Rand
	// pauses has the time that passes before each event arrives. If it is nil, all come in a rush.
	pauses []time.Duration
	// weekends lets a key of a stream stop for hours or days.
	weekends bool
}

func forAll(t *testing.T, check func(*trial)) {
	t.Helper()
	n := *trials
	if testing.Short() {
		n /= 10
	}
	for seed := range n {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { check(&trial{T: t, Rand: rand.New(rand.NewPCG(seed, 1))}) }) {
			return
		}
	}
}

func oneOf[T any](r *trial, choices ...T) T { return choices[r.IntN(len(choices))] }

// stream returns events in their order of arrival. Its keys' clocks are far
// apart if skewed, and each key's events are out of order by less than disorder.
func (r *trial) stream(skewed bool) []event.Event {
	type arrival struct {
		at time.Duration
		event.Event
	}
	var arrivals []arrival
	level, pace := oneOf(r, 0, 1e9), oneOf(r, 300*ms, 2*second, 10*second)
	for key := range 1 + r.IntN(3) {
		var now, skew time.Duration
		if skewed {
			skew = oneOf(r, 0, 7*minute+300*ms, -hour, 400*day, -today-3*second)
		}
		for range r.IntN(oneOf(r, 5, 40, 200)) + 1 {
			if now += time.Duration(r.Int64N(int64(pace))).Truncate(100 * ms); r.IntN(40) == 0 {
				now += oneOf(r, 30*second, 4*minute)
			}
			if r.weekends && r.IntN(20) == 0 {
				now += oneOf(r, 61*minute, 3*day)
			}
			e := at(now+skew, "key", fmt.Sprint("k", key))
			if r.IntN(8) > 0 {
				set(&e, "x", level+float64(r.IntN(12)))
			}
			if r.IntN(8) > 0 {
				set(&e, "y", r.IntN(10))
			}
			arrivals = append(arrivals, arrival{now + time.Duration(r.Int64N(int64(disorder)+1)), e})
		}
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	events := make([]event.Event, len(arrivals))
	for i, a := range arrivals {
		events[i] = a.Event
	}
	if r.IntN(3) == 0 && !r.weekends {
		r.pauses = make([]time.Duration, len(arrivals))
		for i := 1; i < len(arrivals); i++ {
			r.pauses[i] = arrivals[i].at - arrivals[i-1].at
		}
	}
	return events
}

// run feeds the events twice, once with restarts, and returns the results, which must be the same to the bit.
// An event with the field `other` goes to that source.
func (r *trial) run(events []event.Event, steps ...string) []event.Event {
	r.Helper()
	build, every := oneOf(r, replay, live), oneOf(r, 1, 7, 50)
	if r.pauses != nil {
		build = live
	}
	var outcomes [2][]event.Event
	for i := range outcomes {
		h := build(r, steps...)
		for n, e := range events {
			if r.pauses != nil {
				h.Pass(r.pauses[n])
			}
			if field(e, "other").Missing() {
				h.Feed("in", e)
			} else {
				h.Feed("other", e)
			}
			if i == 1 && r.IntN(every) == 0 {
				h.Restart()
				h.balanced()
			}
		}
		h.End()
		h.balanced()
		h.rejected(0, 0)
		outcomes[i] = h.Take("out")
	}
	if !slices.EqualFunc(outcomes[0], outcomes[1], func(a, b event.Event) bool { return a.String() == b.String() }) {
		r.Fatalf("restarts changed the results of %s", steps)
	}
	return outcomes[0]
}

func floorTo(at int64, step time.Duration) int64 {
	return at - (at%int64(step)+int64(step))%int64(step)
}

func TestTimeWindowsEqualBatch(t *testing.T) {
	forAll(t, func(r *trial) {
		size, weighs := oneOf(r, 2*second, 5*second, 12*second, 90*second), r.IntN(3) == 0
		every, selected := oneOf(r, size, size, second, 5*second, 20*second), plainAggregates
		events := r.stream(true)
		if weighs {
			// While time passes, a key's last value would go on filling windows.
			selected, r.pauses = selected+", "+weighedAggregates, nil
		}
		var want []event.Event
		for key, arrived := range byKey(events) {
			sorted := inTimeOrder(arrived)
			last := sorted[len(sorted)-1].Time
			for end := floorTo(sorted[0].Time, every) + int64(every); end-int64(size) <= last; end += int64(every) {
				inside, history := between(sorted, end-int64(size), end), between(sorted, math.MinInt64, end)
				result := flowtest.Event(time.Duration(end), "key", key)
				if setPlain(&result, inside); weighs {
					setWeighed(&result, history, end-int64(size), min(end, last))
				}
				if len(inside) > 0 || weighs && len(column(history, "y")) > 0 {
					want = append(want, result)
				}
			}
		}
		agree(r, r.run(events, oneLine(fmt.Sprintf("window: {size: %v, every: %v, by: key, select: {%s}}", size, every, selected))), want)
	})
}

func TestSessionsEqualBatch(t *testing.T) {
	forAll(t, func(r *trial) {
		gap := oneOf(r, 500*ms, 3*second, 20*second)
		kind := oneOf(r, fmt.Sprint("gap: ", gap), "while: y > 2", "changes: y > 4")
		weighs, selected := r.IntN(2) == 0, plainAggregates
		if weighs {
			selected += ", " + weighedAggregates
		}
		r.weekends = r.IntN(3) == 0
		events := r.stream(true)
		var want []event.Event
		for key, arrived := range byKey(events) {
			var open, history []event.Event
			// The event that ends a cycle or batch also ends its last value.
			finish := func(until int64) {
				if len(open) > 0 {
					last := open[len(open)-1].Time
					result := flowtest.Event(time.Duration(last), "key", key)
					if setPlain(&result, open); weighs {
						setWeighed(&result, history, open[0].Time, max(last, until))
					}
					want, open = append(want, result), nil
				}
			}
			y := math.NaN()
			for _, e := range inTimeOrder(arrived) {
				before := y
				if !field(e, "y").Missing() {
					y = number(e, "y")
				}
				switch {
				case kind[0] == 'w' && !(y > 2):
					finish(e.Time)
					history = append(history, e)
					continue
				case kind[0] == 'g' && len(open) > 0 && e.Time-open[len(open)-1].Time > int64(gap):
					finish(math.MinInt64)
				case kind[0] == 'c' && !math.IsNaN(before) && before > 4 != (y > 4):
					finish(e.Time)
				}
				open, history = append(open, e), append(history, e)
			}
			finish(math.MinInt64)
		}
		agree(r, r.run(events, oneLine(fmt.Sprintf("window: {%s, by: key, select: {%s}}", kind, selected))), want)
	})
}

func TestCountWindowsEqualBatch(t *testing.T) {
	forAll(t, func(r *trial) {
		length, every := oneOf(r, 1, 3, 10, 70), oneOf(r, 1, 3, 10, 11)
		events := r.stream(true)
		var want []event.Event
		for key, arrived := range byKey(events) {
			for n := every; n <= len(arrived); n += every {
				if n >= length {
					result := flowtest.Event(time.Duration(arrived[n-1].Time), "key", key)
					setPlain(&result, arrived[n-length:n])
					want = append(want, result)
				}
			}
		}
		agree(r, r.run(events, oneLine(fmt.Sprintf("window: {events: %d, every: %d, by: key, select: {%s}}", length, every, plainAggregates))), want)
	})
}

func TestRollingEqualsBatch(t *testing.T) {
	forAll(t, func(r *trial) {
		length, size := oneOf(r, 1, 4, 64, 65, 130), oneOf(r, second, 10*second, 3*minute)
		reach := oneOf(r, "", fmt.Sprintf("events: %d, ", length), fmt.Sprintf("size: %v, ", size))
		events := r.stream(true)
		var want []event.Event
		for _, arrived := range byKey(events) {
			sorted := inTimeOrder(arrived)
			for i, e := range sorted {
				inside, from := sorted[:i+1], sorted[0].Time
				if reach != "" && reach[0] == 'e' {
					inside = inside[max(0, len(inside)-length):]
					from = inside[0].Time
				} else if reach != "" {
					from = e.Time - int64(size)
					inside = between(inside, from+1, math.MaxInt64)
				}
				result := e.Clone()
				setPlain(&result, inside)
				setWeighed(&result, sorted[:i+1], from, e.Time)
				want = append(want, result)
			}
		}
		rolling := oneLine(fmt.Sprintf("rolling: {%sby: key, set: {%s, %s}}", reach, plainAggregates, weighedAggregates))
		agree(r, r.run(events, "reorder: {by: key}", rolling), want)
	})
}

func TestJoinEqualsBatch(t *testing.T) {
	forAll(t, func(r *trial) {
		least := oneOf(r, -20*second, -second, 0, 3*second)
		most, with := least+oneOf(r, 0, second, 30*second), oneOf(r, "in", "other")
		r.weekends = r.IntN(3) == 0
		events := r.stream(true)
		for i := range events {
			if with == "other" && r.IntN(2) == 0 {
				set(&events[i], "other", true)
			}
		}
		var want []event.Event
		for _, arrived := range byKey(events) {
			sorted := inTimeOrder(arrived)
			for _, own := range sorted {
				for _, other := range between(sorted, own.Time+int64(least), own.Time+int64(most)+1) {
					if field(own, "other").Missing() && field(other, "other").Missing() == (with == "in") && number(own, "y") >= number(other, "y") {
						pair := own.Clone()
						for _, f := range other.Fields {
							set(&pair, "b."+f.Name.String(), f.Value)
						}
						want = append(want, pair)
					}
				}
			}
		}
		agree(r, r.run(events, fmt.Sprintf("join: {with: %s, by: key, between: [%v, %v], as: b, where: y >= b.y}", with, least, most)), want)
	})
}

func TestTumblingWindowsOverWeekendsEqualBatch(t *testing.T) {
	forAll(t, func(r *trial) {
		r.weekends = true
		size, events := oneOf(r, 2*second, 90*second, hour, day), r.stream(true)
		var want []event.Event
		for key, arrived := range byKey(events) {
			for rest := inTimeOrder(arrived); len(rest) > 0; {
				end := floorTo(rest[0].Time, size) + int64(size)
				inside, result := between(rest, math.MinInt64, end), flowtest.Event(time.Duration(end), "key", key)
				setPlain(&result, inside)
				want, rest = append(want, result), rest[len(inside):]
			}
		}
		agree(r, r.run(events, oneLine(fmt.Sprintf("window: {size: %v, by: key, select: {%s}}", size, plainAggregates))), want)
	})
}

// However the first steps split and delay the events, the last window must count each in the right place.
func TestChainedWindowsEqualBatch(t *testing.T) {
	const recount = "window: {size: 1m, select: {n: sum(n)}}"
	forAll(t, func(r *trial) {
		events := r.stream(false)
		chain := oneOf(r,
			steps("window: {size: 1m, by: key, select: {n: count()}}", recount),
			steps("window: {size: 10s, by: [key, y], stamp: start, select: {n: count()}}", recount),
			steps("window: {size: 5s, by: [key, y], select: {n: count()}}", "window: {size: 30s, by: key, select: {n: sum(n)}}", recount),
			steps("window: {size: 1m, by: [key, y], select: {n: count()}}", "window: {size: 1m, by: y, select: {n: sum(n)}}", recount),
			steps("window: {size: 20s, by: key, select: {n: count()}}", "reorder: {wait: 1s}", recount),
			steps("reorder: {by: key}", "window: {size: 1m, select: {n: count()}}"),
			steps("join: {with: in, by: key, between: [0s, 20s], as: b, where: b.id == id}", "window: {size: 1m, select: {n: count()}}"),
			steps("window: {changes: id, max: 10s, by: key, select: {n: count()}}", recount),
			steps("window: {size: 10s, by: key, select: {n: count()}}", "rename: {key: machine}", "window: {size: 20s, by: machine, select: {n: sum(n)}}", recount),
			steps(`window: {size: 10s, by: key, select: {n: count(), key: '"all"'}}`, "window: {size: 20s, by: key, select: {n: sum(n)}}", recount),
			steps("window: {size: 10s, by: key, select: {n: count()}}", "window: {events: 1, by: key, select: {n: sum(n)}}", recount),
		)
		counts := map[int64]int{}
		for i, e := range events {
			set(&events[i], "id", i)
			counts[floorTo(e.Time, minute)+int64(minute)]++
		}
		var want []event.Event
		for end, n := range counts {
			want = append(want, flowtest.Event(time.Duration(end), "n", n))
		}
		agree(r, r.run(events, chain...), inTimeOrder(want))
	})
}

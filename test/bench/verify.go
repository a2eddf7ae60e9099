//go:build linux

package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// A tally says what became of the published events. Those neither delivered nor wrong are lost.
type tally struct {
	delivered  int // with the right values, counted once
	wrong      int
	firstWrong string
	// delays are from publishing to arrival, of each alarm.
	delays []time.Duration
}

func (t *tally) reject(events int, reason error) {
	if t.wrong == 0 {
		t.firstWrong = reason.Error()
	}
	t.wrong += events
}

// seqOf returns the number of a point's message, or rejects the point.
func (t *tally) seqOf(p point, w *workload) (int, bool) {
	number, ok := p.fields["seq"].(float64)
	if ok = ok && number >= 0 && number < float64(w.messages); !ok {
		t.reject(1, fmt.Errorf("a point has seq %v", p.fields["seq"]))
	}
	return int(number), ok
}

// A verifier compares points with the workload. A right point that is repeated counts once, as in InfluxDB.
type verifier interface {
	add(point)
	tally() tally
}

// newVerifier holds windows to the events' own seconds only if eventTime is set.
func newVerifier(w *workload, eventTime bool) verifier {
	switch w.task {
	case window:
		return &windowVerifier{load: w, eventTime: eventTime, windows: map[string]map[int64]summary{}}
	case rules, alarm:
		return &pickVerifier{load: w, got: map[int]map[string]bool{}}
	}
	return &pointVerifier{load: w, seen: make([]bool, w.messages)}
}

type pointVerifier struct {
	load  *workload
	seen  []bool
	total tally
}

func (v *pointVerifier) tally() tally { return v.total }

func (v *pointVerifier) add(p point) {
	seq, ok := v.total.seqOf(p, v.load)
	if !ok {
		return
	}
	if err := v.check(p, seq); err != nil {
		v.total.reject(1, fmt.Errorf("message %d: %w", seq, err))
	} else if !v.seen[seq] {
		v.seen[seq] = true
		v.total.delivered++
	}
}

func (v *pointVerifier) check(p point, seq int) error {
	w := v.load
	if want := w.machine(seq); p.machine != want {
		return mismatch("the machine tag", p.machine, want)
	}
	if want := time.UnixMilli(w.millis(seq)); !p.time.Equal(want) {
		return mismatch("time", p.time, want)
	}
	for i, s := range w.sensors {
		if want := w.reading(seq, i); p.fields[s.name] != want {
			return mismatch(s.name, p.fields[s.name], want)
		}
	}
	if want := w.ok(seq); p.fields["ok"] != want {
		return mismatch("ok", p.fields["ok"], want)
	}
	if w.task == trend && p.fields["hot"] != w.hot(seq) {
		return mismatch("hot", p.fields["hot"], w.hot(seq))
	}
	return nil
}

func mismatch(name string, got, want any) error {
	return fmt.Errorf("%s is %v, not %v", name, got, want)
}

// A pickVerifier is for tasks that pass on only some messages. One is delivered once it has all the results that it should.
type pickVerifier struct {
	load  *workload
	got   map[int]map[string]bool // by message and measurement
	total tally
}

func (v *pickVerifier) wanted(seq int) int {
	switch w := v.load; {
	case w.task == rules && w.high(seq):
		return ruleCount
	case w.task == alarm && w.high(seq) != w.high(seq-w.machines):
		return 1
	}
	return 0
}

func (v *pickVerifier) add(p point) {
	w := v.load
	switch seq, ok := v.total.seqOf(p, w); {
	case !ok || v.got[seq][p.measurement]:
	case v.wanted(seq) == 0 || p.fields["temperature"] != w.temperature(seq) || w.task == alarm && p.fields["alarm"] != w.high(seq):
		v.total.reject(1, fmt.Errorf("message %d should not give %v", seq, p.fields))
	default:
		if v.got[seq] == nil {
			v.got[seq] = map[string]bool{}
		}
		if v.got[seq][p.measurement] = true; w.task == alarm {
			v.total.delays = append(v.total.delays, p.arrived.Sub(w.start.Add(w.due(seq))))
		}
	}
}

func (v *pickVerifier) tally() tally {
	total := v.total
	for seq := range v.load.messages {
		if len(v.got[seq]) == v.wanted(seq) {
			total.delivered++
		}
	}
	return total
}

type summary struct{ count, mean, min, max float64 }

// A windowVerifier lays each machine's windows end to end over its messages: a window that
// counts n must summarise the next n. That also checks windows that follow the subject's clock.
type windowVerifier struct {
	load      *workload
	eventTime bool
	windows   map[string]map[int64]summary // by machine and time in nanoseconds
}

func (v *windowVerifier) add(p point) {
	number := func(name string) float64 {
		value, _ := p.fields[name].(float64) // No right answer is 0.
		return value
	}
	if v.windows[p.machine] == nil {
		v.windows[p.machine] = map[int64]summary{}
	}
	v.windows[p.machine][p.time.UnixNano()] = summary{
		number("temperature_count"), number("temperature_mean"), number("temperature_min"), number("temperature_max"),
	}
}

func (v *windowVerifier) tally() tally {
	var total tally
	for seq, machine := range v.load.names {
		windows := v.windows[machine]
		for _, end := range slices.Sorted(maps.Keys(windows)) {
			got := windows[end]
			count := max(1, int(got.count))
			if err := v.check(got, seq, count, time.Unix(0, end)); err != nil {
				total.reject(count, fmt.Errorf("window of %s from message %d: %w", machine, seq, err))
			} else {
				total.delivered += count
			}
			seq += count * v.load.machines
		}
	}
	return total
}

func (v *windowVerifier) check(got summary, first, count int, end time.Time) error {
	w := v.load
	last := first + (count-1)*w.machines
	if last >= w.messages {
		return fmt.Errorf("it counts %d, which is more than were left", count)
	}
	if v.eventTime && (w.millis(first) < end.Add(-time.Second).UnixMilli() || w.millis(last) >= end.UnixMilli()) {
		return fmt.Errorf("it holds messages from outside the second before %s", end)
	}
	want := summary{count: float64(count), min: math.Inf(1), max: math.Inf(-1)}
	for seq := first; seq <= last; seq += w.machines {
		t := w.temperature(seq)
		want.mean += t / want.count
		want.min, want.max = min(want.min, t), max(want.max, t)
	}
	if math.Abs(got.mean-want.mean) <= 1e-9*want.mean {
		want.mean = got.mean
	}
	if got != want {
		return mismatch("{count mean min max}", got, want)
	}
	return nil
}

package cep

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/spec"
)

const (
	day = 24 * time.Hour
	// longest keeps sums of times and durations far from overflowing.
	longest = 10 * 366 * day
)

// period is a setting that is a duration, a number of calendar months, or a bare number of events.
type period struct {
	text     string
	duration time.Duration
	months   int
	events   int
}

func (p period) String() string { return fmt.Sprint(p.duration, p.months, p.events) }

// UnmarshalText reads 5m, 1mo, 1y or 100.
func (p *period) UnmarshalText(text []byte) error {
	p.text = strings.ReplaceAll(string(text), " ", "")
	count := func(unit string) (int, bool) {
		digits, found := strings.CutSuffix(p.text, unit)
		n, err := strconv.ParseFloat(digits, 64) // 1e3 is a number too
		return int(n), found && err == nil && n == float64(int32(n))
	}
	if n, ok := count(""); ok {
		p.events = n
	} else if n, ok := count("mo"); ok {
		p.months = n
	} else if n, ok := count("y"); ok {
		p.months = 12 * min(max(n, 0), 1000)
	} else {
		var err error
		if p.duration, err = spec.ParseDuration(p.text); err != nil {
			return err
		}
	}
	switch {
	case p.events <= 0 && p.months <= 0 && p.duration < time.Microsecond:
		return errors.New("it must be more than zero, and a duration at least 1us")
	case p.months > 120 || p.duration > longest:
		return errors.New("it can be at most 10 years")
	}
	return nil
}

// roughly returns the period as a duration.
func (p period) roughly() time.Duration { return p.duration + time.Duration(p.months)*30*day }

// timeOfDay is a setting such as 06:00.
type timeOfDay time.Duration

// UnmarshalText reads 06:00 or 06:00:30.
func (t *timeOfDay) UnmarshalText(text []byte) error {
	for _, layout := range []string{"15:04", "15:04:05"} {
		if parsed, err := time.Parse(layout, string(text)); err == nil {
			*t = timeOfDay(parsed.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)))
			return nil
		}
	}
	return errors.New("write a time of day like 06:00 or 22:30")
}

// grid numbers a step's time windows. Neither their starts nor their ends ever go back.
type grid struct {
	start, end func(window int64) int64
	// guess returns the number of a window that ends near a time.
	guess func(at int64) int64
	// size is about how long a window is.
	size int64
}

// first returns the first window that ends after a time.
func (g *grid) first(at int64) int64 { return firstAfter(g.end, g.guess(at), at) }

// last returns the last window that starts at or before a time.
func (g *grid) last(at int64) int64 { return firstAfter(g.start, g.guess(at+g.size), at) - 1 }

func firstAfter(edge func(int64) int64, guess, at int64) int64 {
	for edge(guess) <= at {
		guess++
	}
	for edge(guess-1) > at {
		guess--
	}
	return guess
}

func floorDivide(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// localClock converts between instants and readings of a zone's clock, both in nanoseconds since 1970.
type localClock struct{ zone *time.Location }

func (c localClock) offset(at int64) int64 {
	_, seconds := time.Unix(0, at).In(c.zone).Zone()
	return int64(seconds) * int64(time.Second)
}

func (c localClock) reading(at int64) int64 { return at + c.offset(at) }

// instant returns when the clock first shows a reading, or jumps over it.
func (c localClock) instant(reading int64) int64 {
	before, after := c.offset(reading-int64(day)), c.offset(reading+int64(day))
	for _, offset := range [...]int64{before, after} {
		if before == after || c.offset(reading-offset) == offset {
			return reading - offset
		}
	}
	jump, _ := time.Unix(0, reading-before).In(c.zone).ZoneBounds()
	return jump.UnixNano()
}

// newGrid has windows of one size that end at each multiple of every.
func newGrid(size, every period, zone *time.Location) *grid {
	clock, step, length := localClock{zone}, int64(every.duration), int64(size.duration)
	g := &grid{size: int64(size.roughly())}
	switch {
	case every.months > 0:
		month := func(n int64) int64 { return time.Date(1970, time.Month(n+1), 1, 0, 0, 0, 0, time.UTC).UnixNano() }
		g.end = func(i int64) int64 { return clock.instant(month(i * int64(every.months))) }
		g.start = func(i int64) int64 { return clock.instant(month(i*int64(every.months)-int64(size.months)) - length) }
		g.guess = func(at int64) int64 { return at / (int64(day) / 4800 * 146097 * int64(every.months)) }
	case every.duration <= time.Hour:
		// These windows keep their length when the clocks change, so the zone only sets where they begin.
		phase := -clock.offset(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
		g.end = func(i int64) int64 { return i*step + phase }
		g.start = func(i int64) int64 { return i*step + phase - length }
		g.guess = func(at int64) int64 { return (at-phase)/step + 1 }
	default:
		var phase int64
		if every.duration%(7*day) == 0 {
			phase = int64(4 * day) // the first Monday of 1970
		}
		g.end = func(i int64) int64 { return clock.instant(i*step + phase) }
		g.start = func(i int64) int64 { return clock.instant(i*step + phase - length) }
		g.guess = func(at int64) int64 { return (clock.reading(at)-phase)/step + 1 }
	}
	return g
}

// newShifts has windows from each time of day to the next.
func newShifts(starts []timeOfDay, zone *time.Location) *grid {
	starts = slices.Compact(slices.Sorted(slices.Values(starts)))
	clock, n := localClock{zone}, int64(len(starts))
	end := func(i int64) int64 {
		date := floorDivide(i, n)
		return clock.instant(date*int64(day) + int64(starts[i-date*n]))
	}
	return &grid{
		end:   end,
		start: func(i int64) int64 { return end(i - 1) },
		guess: func(at int64) int64 { return clock.reading(at) / (int64(day) / n) },
	}
}

// Package cep is the steps that work across events: windows, trends, joins and patterns.
package cep

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"gateway/cep/aggregate"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
)

// Window describes the `window` step.
var Window = spec.Describe(spec.About{
	Name: "window",
	Doc: "Sums up each key's events in windows: by time (`size` or `starts`), by count (`events`), " +
		"or as sessions (`gap`), machine cycles (`while`) or batches (`changes`).",
	Example: `window: {size: 1m, by: machine, select: {readings: count(), average: mean(temperature)}}`,
}, newWindow)

type windowSettings struct {
	Size    *period             `setting:"size" doc:"How long a time window is, such as 5m, 1d or 1mo."`
	Starts  []timeOfDay         `setting:"starts" doc:"The local times of day at which shifts begin, in place of size."`
	Events  int                 `setting:"events" min:"1" max:"2000000" doc:"How many events a count window holds."`
	Every   *period             `setting:"every" doc:"How often a window ends: a duration, or with events a number. By default windows follow one another."`
	Stamp   string              `setting:"stamp" choices:"end,start" default:"end" doc:"Which end of a time window gives the result its time."`
	Gap     time.Duration       `setting:"gap" doc:"Ends a session when no event follows within this time."`
	While   spec.Expr           `setting:"while" doc:"Keeps a cycle open for as long as this holds. A missing value ends none."`
	Changes spec.Expr           `setting:"changes" doc:"Starts a new batch when this field or expression changes."`
	Max     time.Duration       `setting:"max" doc:"Cuts a session, cycle or batch that lasts this long."`
	MaxAge  time.Duration       `setting:"max_age" doc:"After a pause this long, a session, cycle or batch starts without the values that its key last sent. By default they hold for ever."`
	Wait    *time.Duration      `setting:"wait" min:"0" doc:"How far out of order events may be, and so how long a result waits: 5s by default. Not for count windows."`
	Select  spec.Map[spec.Expr] `setting:"select,required" doc:"The fields of a result, as expressions over aggregates such as count(), mean(x), min(x), max(x), stddev(x) and median(x)."`
	processing.By
}

const (
	defaultWait = 5 * time.Second
	// maxOverlap is the most time windows that one event may lie in.
	maxOverlap = 100_000
	waitCure   = "raise `wait`, or sort with a `reorder` step"
)

func (s *windowSettings) wait() time.Duration {
	if s.Wait == nil {
		return defaultWait
	}
	return *s.Wait
}

func (s *windowSettings) isSession() bool { return s.Gap > 0 || s.While != "" || s.Changes != "" }

func (s *windowSettings) check() error {
	var kinds []string
	for _, kind := range []struct {
		name  string
		given bool
	}{{"size", s.Size != nil}, {"starts", len(s.Starts) > 0}, {"events", s.Events > 0}, {"gap, while or changes", s.isSession()}} {
		if kind.given {
			kinds = append(kinds, kind.name)
		}
	}
	switch {
	case len(kinds) == 0:
		return errors.New("a window needs one of size, starts, events, gap, while and changes")
	case len(kinds) > 1:
		return fmt.Errorf("a window takes either %s, not both", strings.Join(kinds[:2], " or "))
	case s.Every != nil && s.Size == nil && s.Events == 0:
		return spec.Errorf("every", "every goes with size or events")
	case s.Max > 0 && !s.isSession():
		return spec.Errorf("max", "max goes with gap, while or changes")
	case s.MaxAge > 0 && !s.isSession():
		return spec.Errorf("max_age", "max_age goes with gap, while or changes")
	case s.Stamp != "end" && s.Size == nil && len(s.Starts) == 0:
		return spec.Errorf("stamp", "stamp goes with size or starts; other windows carry their last event's time")
	case s.Events > 0 && s.Wait != nil:
		return spec.Errorf("wait", "a count window takes events as they come; put `reorder: {wait: …}` before it")
	case s.Events > 0 && s.Every != nil && s.Every.events == 0:
		return spec.Errorf("every", "with events, every is a number of events, such as 10")
	case s.Size != nil:
		if err := checkGrid(s.Size, cmp.Or(s.Every, s.Size)); err != nil {
			return err
		}
	}
	return errors.Join(notTooLong("wait", s.wait()), notTooLong("gap", s.Gap), notTooLong("max", s.Max), notTooLong("max_age", s.MaxAge))
}

func checkGrid(size, every *period) error {
	switch {
	case size.events > 0:
		return spec.Errorf("size", "size needs a unit, as in %[1]ss or %[1]sm; for a number of events write `events: %[1]s`", size.text)
	case every.events > 0:
		return spec.Errorf("every", "every needs a unit, as in %[1]ss or %[1]sm", every.text)
	case size.months > 0 && every.months == 0:
		return spec.Errorf("every", "a window of months moves by months; write its size in days, such as 30d")
	case size.roughly()/every.roughly() > maxOverlap:
		return spec.Errorf("every", "each event would lie in more than %d windows; choose a longer every, or use `rolling`", maxOverlap)
	}
	return nil
}

func notTooLong(setting string, duration time.Duration) error {
	if duration.Abs() > longest {
		return spec.Errorf(setting, "%s can be at most 10 years", setting)
	}
	return nil
}

func newWindow(s *windowSettings, env *processing.Env) (processing.Step, error) {
	plan, err := aggregate.Select(env, s.Select, s.By.By)
	if err = errors.Join(s.check(), err); err != nil {
		return nil, err
	}
	results := newResults(env, plan, !s.isSession())
	switch {
	case s.isSession():
		return newSessions(s, results)
	case s.Events > 0:
		return newCountWindows(s, results), nil
	}
	return newTimeWindows(s, results), nil
}

// results is what all kinds of window share: their aggregates, and the event that they emit.
type results struct {
	env  *processing.Env
	plan *aggregate.Plan
	// tagged makes the key's fields tags.
	tagged bool
	out    event.Event

	folded, made *ledger.Counter
}

func newResults(env *processing.Env, plan *aggregate.Plan, tagged bool) *results {
	return &results{env: env, plan: plan, tagged: tagged, folded: env.Folded(), made: env.Made()}
}

// begin starts a result with the fields of its key.
func (r *results) begin(at int64, key []event.Field) *event.Event {
	r.out.Reset(at)
	for _, field := range key {
		field.Tag = field.Tag || r.tagged
		r.out.Fields = append(r.out.Fields, field)
	}
	return &r.out
}

// send emits the result that was begun.
func (r *results) send() {
	r.made.N++
	r.env.Next.Event(&r.out)
}

// fold adds an event's row to a window that keeps so many items, if there is room.
func (r *results) fold(into *aggregate.Fold, items int, e *event.Event, row *aggregate.Row) {
	if fits(r.env, items, e) {
		r.folded.N++
		r.plan.Add(into, row)
	}
}

// fits reports whether a window that keeps so many items has room for an event, which it rejects otherwise.
func fits(env *processing.Env, items int, e *event.Event) bool {
	if items < aggregate.MaxItems {
		return true
	}
	env.Reject("window full", fmt.Sprintf("the window keeps its limit of %d values for this key; make it shorter", aggregate.MaxItems), e)
	return false
}

package flow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/suggest"
	"gateway/processing"
)

const (
	// patience gives a slower source the time to bring a field.
	patience = 3 * time.Second
	// Only so many names are kept to suggest from, and only the first events and a sample of the rest are searched for them.
	watchedNames  = 2000
	watchedEvents = 200
	watchSample   = 101
)

// watch looks out for the fields that a step needs, until all have come.
type watch struct {
	health health.Reporter
	// of names the stream, as in " of twin", if it is not the step's main input.
	of      string
	groups  [][]event.Slot
	arrived map[event.Name]bool
	events  uint64
	since   time.Duration
}

func newWatch(needs [][]event.Name, of string, reporter health.Reporter) *watch {
	w := &watch{health: reporter, of: of, arrived: map[event.Name]bool{}}
	for _, names := range needs {
		group := make([]event.Slot, len(names))
		for i, name := range names {
			group[i].Name = name
		}
		w.groups = append(w.groups, group)
	}
	return w
}

// open reports whether anything is left to look out for.
func (w *watch) open() bool { return len(w.groups) > 0 }

// see notes an event, while the watch is open.
func (w *watch) see(e *event.Event, clock *processing.Clock) {
	if w.events++; w.events == 1 {
		w.since = clock.Elapsed
	}
	w.groups = slices.DeleteFunc(w.groups, func(group []event.Slot) bool {
		present := 0
		for i := range group {
			if group[i].Find(e) != nil {
				present++
				w.arrived[group[i].Name] = true
			}
		}
		return present == len(group)
	})
	if !w.open() {
		w.warn()
		w.arrived = nil
		return
	}
	if w.events <= watchedEvents || w.events%watchSample == 0 {
		for i := 0; i < len(e.Fields) && len(w.arrived) < watchedNames; i++ {
			w.arrived[e.Fields[i].Name] = true
		}
	}
}

func (w *watch) overdue(clock *processing.Clock) bool {
	return w.open() && clock.Elapsed-w.since >= patience
}

func (w *watch) warn() {
	if w.events == 0 {
		return
	}
	var choices []string
	for name := range maps.Keys(w.arrived) {
		choices = append(choices, name.String())
	}
	slices.Sort(choices)
	var absent, apart []string
	for _, group := range w.groups {
		var names []string
		for _, slot := range group {
			if name := slot.Name.String(); w.arrived[slot.Name] {
				names = append(names, name)
			} else {
				absent = append(absent, fmt.Sprintf("no event%s so far had the field %q%s", w.of, name, suggest.Hint(name, choices)))
			}
		}
		if len(names) == len(group) {
			apart = append(apart, fmt.Sprintf("%s arrive, but never in one event; bring them together with a lookup step", strings.Join(names, " and ")))
		}
	}
	w.report("field never arrives"+w.of, absent)
	w.report("fields never meet"+w.of, apart)
}

func (w *watch) report(code string, problems []string) {
	if slices.Sort(problems); len(problems) == 0 {
		w.health.Clear(code)
	} else {
		w.health.Warn(code, "%s", strings.Join(slices.Compact(problems), " · "))
	}
}

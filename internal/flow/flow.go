// Package flow runs a configuration's pipelines: it wires the steps together,
// and gives them events and time. The daemon and a replay share it. It knows no
// goroutine or wall clock, so the same calls always give the same results.
package flow

import (
	"time"

	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// Flow is the running graph of one configuration. It belongs to one goroutine.
type Flow struct {
	// Sources are in the order in which events of equal time are to be fed: what is looked up comes first.
	Sources []*Source

	ledger    *ledger.Ledger
	streams   map[string]*stream
	pipelines []*pipeline // each after all that feed it
	stages    []*stage    // likewise
	timelines []*timeline
	rerunning bool
}

// Source returns a source by its name, or nil.
func (f *Flow) Source(name string) *Source {
	for _, source := range f.Sources {
		if source.Name == name {
			return source
		}
	}
	return nil
}

// SetClock gives the time of arrival of whatever is fed next.
func (f *Flow) SetClock(now int64, elapsed time.Duration) {
	f.ledger.Now = now
	for _, line := range f.timelines {
		if !line.clock.Replay {
			line.clock.Now, line.clock.Elapsed = now, elapsed
		}
	}
}

// Tick lets time pass for the steps whose sources are all Live.
func (f *Flow) Tick(passed time.Duration) {
	for _, line := range f.timelines {
		if line.due = line.isLive(); line.due {
			line.clock.Live += passed
		}
	}
	for _, s := range f.stages {
		if s.timeline.due {
			s.tick()
		}
	}
}

// Ticks reports whether any step acts on passing time.
func (f *Flow) Ticks() bool {
	for _, line := range f.timelines {
		if len(line.tickers) > 0 {
			return true
		}
	}
	return false
}

// Drain makes the steps emit what they have gathered. It ends a batch.
func (f *Flow) Drain() {
	for _, s := range f.stages {
		s.drain()
	}
}

// Review warns of fields that the steps have been waiting for in vain.
func (f *Flow) Review() {
	for _, s := range f.stages {
		for _, w := range s.watches {
			if w.overdue(s.env.Clock) {
				w.warn()
			}
		}
	}
}

// StepStatus is one step's place and state.
type StepStatus struct {
	Pipeline string
	Kind     string
	// Part is the step's name in the ledger and in warnings.
	Part string
	// ID stands for all that the step's state belongs to.
	ID   string
	Held *processing.Held
}

// Steps describes every step, each pipeline's in order.
func (f *Flow) Steps() []StepStatus {
	steps := make([]StepStatus, len(f.stages))
	for i, s := range f.stages {
		steps[i] = StepStatus{Pipeline: s.pipeline.Name, Kind: s.config.Name, Part: s.part, ID: s.env.ID}
		if s.stateful != nil {
			steps[i].Held = new(s.held())
		}
	}
	return steps
}

func (f *Flow) isDown(name event.Name) bool {
	for _, source := range f.Sources {
		if source.origin == name {
			return source.Down
		}
	}
	return true
}

package flow

import (
	"fmt"
	"slices"
	"time"

	"gateway/internal/event"
	"gateway/processing"
)

// timeline is the clock of all steps that the same sources feed.
type timeline struct {
	name    string
	timed   []*Source
	clock   processing.Clock
	tickers []*stage
	due     bool
}

func (f *Flow) timelineOf(sources, timed []*Source) *timeline {
	name := fmt.Sprintf("%q%q", sortedNames(sources), sortedNames(timed))
	for _, line := range f.timelines {
		if line.name == name {
			return line
		}
	}
	line := &timeline{name: name, timed: timed}
	if !slices.ContainsFunc(sources, func(s *Source) bool { return !s.recorded }) {
		line.clock = processing.Clock{Replay: true, Now: event.NoTime}
		for _, source := range sources {
			source.replayed = append(source.replayed, line)
		}
	}
	f.timelines = append(f.timelines, line)
	return line
}

func sortedNames(sources []*Source) []string {
	names := make([]string, len(sources))
	for i, source := range sources {
		names[i] = source.Name
	}
	slices.Sort(names)
	return names
}

func (t *timeline) isLive() bool {
	return !t.clock.Replay && !slices.ContainsFunc(t.timed, func(s *Source) bool { return !s.Live && !s.ended })
}

func (t *timeline) hasEnded() bool {
	return !slices.ContainsFunc(t.timed, func(s *Source) bool { return !s.ended })
}

// follow moves a replay's clock to a recorded event.
func (t *timeline) follow(now int64) {
	if now > t.clock.Now {
		t.clock.Now, t.clock.Elapsed = now, time.Duration(now)
		for _, s := range t.tickers {
			s.tick()
		}
	}
}

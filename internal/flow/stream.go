package flow

import (
	"slices"

	"gateway/config"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// stream is the output of a source or pipeline, handed to each of its readers.
type stream struct {
	// id stands for all that makes the stream what it is.
	id      string
	emitted *ledger.Counter
	// sources feed the stream in any way; timed ones also give it its time.
	sources, timed []*Source
	pace           pace

	receivers []processing.Receiver
	readers   []reader
	copy      event.Event
	recent    *recent
}

// reader is a pipeline that reads a stream: from its first stage, or from a later one that takes it as a side.
type reader struct {
	pipeline *pipeline
	stage    int
	side     bool
}

// Event gives each receiver a copy that it may change; the last gets the original.
func (s *stream) Event(e *event.Event) {
	if s.emitted.N++; s.recent != nil {
		s.recent.offer(e)
	}
	for i, receiver := range s.receivers {
		if i == len(s.receivers)-1 {
			receiver.Event(e)
			break
		}
		s.copy.CopyFrom(e)
		receiver.Event(&s.copy)
	}
}

// Progress hands a promise to each receiver.
func (s *stream) Progress(p processing.Progress) {
	for _, receiver := range s.receivers {
		receiver.Progress(p)
	}
}

// leadsTo reports whether the stream feeds, directly or not, a reader or stage of a given sort.
func (s *stream) leadsTo(isReader func(reader) bool, isStage func(*stage) bool) bool {
	visited := map[*stream]bool{}
	var visit func(*stream) bool
	visit = func(s *stream) bool {
		if visited[s] {
			return false
		}
		visited[s] = true
		return slices.ContainsFunc(s.readers, func(r reader) bool {
			return isReader(r) || slices.ContainsFunc(r.pipeline.stages[r.stage:], isStage) || visit(&r.pipeline.stream)
		})
	}
	return visit(s)
}

// reachesOutput reports whether the stream has a way to an output on which no stage stops it.
func (s *stream) reachesOutput(stops func(*stage) bool) bool {
	return len(s.receivers) > len(s.readers) || slices.ContainsFunc(s.readers, func(r reader) bool {
		return !slices.ContainsFunc(r.pipeline.stages[r.stage:], stops) && r.pipeline.reachesOutput(stops)
	})
}

type pipeline struct {
	*config.Pipeline
	stream
	stages []*stage
	state  visit
}

// output is where a stream leaves the flow.
type output struct {
	flow *Flow
	take func(*event.Event)
}

func (o output) Event(e *event.Event) {
	if !o.flow.rerunning {
		o.take(e)
	}
}

func (output) Progress(processing.Progress) {}

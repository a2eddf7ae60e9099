package flow

import (
	"gateway/config"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// stage is a step in its place in a pipeline.
type stage struct {
	config   *config.Step
	pipeline *pipeline
	part     string
	env      *processing.Env
	outlet   outlet
	timeline *timeline
	received *ledger.Counter
	watch    *watch

	step       processing.Step
	sides      []processing.Side
	stateful   processing.Stateful
	progressor processing.Progressor
	rewriter   processing.Rewriter
	ticker     processing.Ticker
	drainer    processing.Drainer

	// eager makes a Drainer emit at once, because what follows would notice a delay.
	eager bool
	// muted keeps a step that starts afresh out of a rerun.
	muted bool
	ended bool
	key   []event.Field
}

func (s *stage) adopt(step processing.Step) {
	s.step = step
	s.stateful, _ = step.(processing.Stateful)
	s.progressor, _ = step.(processing.Progressor)
	s.rewriter, _ = step.(processing.Rewriter)
	s.ticker, _ = step.(processing.Ticker)
	s.drainer, _ = step.(processing.Drainer)
	if sided, ok := step.(processing.Sided); ok {
		s.sides = sided.Sides()
	}
	s.watch = newWatch(s.env.Needs, s.env.Health)
}

// Event hands an event to the step.
func (s *stage) Event(e *event.Event) {
	if s.muted {
		return
	}
	s.received.N++
	if s.watch != nil && s.watch.see(e, s.env.Clock) {
		s.watch = nil
	}
	s.step.Event(e)
	if s.eager {
		s.drainer.Drain()
	}
}

// Progress hands a promise to the step, or past it.
func (s *stage) Progress(p processing.Progress) {
	switch {
	case s.muted:
		return
	case s.progressor != nil:
		s.progressor.Progress(p)
		return
	case s.rewriter != nil:
		s.key = s.key[:0]
		for _, field := range p.Key {
			if !s.rewriter.Rewrites(field.Name) {
				s.key = append(s.key, field)
			}
		}
		p.Key = s.key
	}
	s.outlet.Progress(p)
}

func (s *stage) tick() {
	if s.ticker != nil && !s.muted {
		s.ticker.Tick()
	}
}

func (s *stage) end() {
	s.ended = true
	if s.drainer != nil {
		s.drainer.Drain()
	}
	if ender, ok := s.step.(processing.Ender); ok && !s.muted {
		ender.End()
	}
	if s.watch != nil {
		s.watch.warn()
	}
}

// outlet is a step's Env.Next.
type outlet struct {
	next    processing.Receiver
	emitted *ledger.Counter
	// origin is the source of the events that the step makes itself.
	origin event.Name
}

func (o *outlet) Event(e *event.Event) {
	o.emitted.N++
	if e.Source == (event.Name{}) {
		e.Source = o.origin
	}
	o.next.Event(e)
}

func (o *outlet) Progress(p processing.Progress) { o.next.Progress(p) }

// sideInlet is a stage's further input.
type sideInlet struct {
	stage *stage
	step  processing.Step
}

func (i sideInlet) Event(e *event.Event) {
	if !i.stage.muted {
		i.step.Event(e)
	}
}

func (i sideInlet) Progress(p processing.Progress) {
	if progressor, ok := i.step.(processing.Progressor); ok && !i.stage.muted {
		progressor.Progress(p)
	}
}

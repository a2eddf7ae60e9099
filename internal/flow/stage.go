package flow

import (
	"gateway/config"
	"gateway/internal/event"
	"gateway/internal/health"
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
	arrays   processing.Arrays
	inspect  func(*event.Event)
	// watches has one for the main input, then one for each side.
	watches []*watch

	step       processing.Step
	sides      []processing.Side
	stateful   processing.Stateful
	progressor processing.Progressor
	ticker     processing.Ticker
	drainer    processing.Drainer

	// eager makes a Drainer emit at once, because what follows would notice a delay.
	eager bool
	// muted keeps a step that starts afresh out of a rerun.
	muted bool
	ended bool
}

func (s *stage) adopt(step processing.Step) {
	s.step = step
	s.stateful, _ = step.(processing.Stateful)
	s.progressor, _ = step.(processing.Progressor)
	s.outlet.rewriter, _ = step.(processing.Rewriter)
	s.ticker, _ = step.(processing.Ticker)
	s.drainer, _ = step.(processing.Drainer)
	if sided, ok := step.(processing.Sided); ok {
		s.sides = sided.Sides()
	}
	s.watches, s.arrays = []*watch{newWatch(s.env.Needs, "", s.env.Health)}, processing.NewArrays(s.env.Needs)
	for _, side := range s.sides {
		s.watches = append(s.watches, newWatch(side.Needs, " of "+side.Stream, s.env.Health))
	}
}

// Event hands an event to the step.
func (s *stage) Event(e *event.Event) {
	if s.muted {
		return
	}
	if s.received.N++; s.inspect != nil {
		s.inspect(e)
	}
	s.arrays.Gather(e)
	if w := s.watches[0]; w.open() {
		w.see(e, s.env.Clock)
	}
	defer s.contain(e)
	s.step.Event(e)
	if s.eager {
		s.drainer.Drain()
	}
}

// Progress hands a promise to the step, or past it.
func (s *stage) Progress(p processing.Progress) {
	switch {
	case s.muted:
	case s.progressor != nil:
		defer s.contain(nil)
		s.progressor.Progress(p)
	default:
		s.outlet.Progress(p)
	}
}

func (s *stage) tick() {
	if s.ticker != nil && !s.muted {
		defer s.contain(nil)
		s.ticker.Tick()
	}
}

func (s *stage) drain() {
	if s.drainer != nil {
		defer s.contain(nil)
		s.drainer.Drain()
	}
}

func (s *stage) held() processing.Held {
	defer s.contain(nil)
	return s.stateful.Held()
}

// contain, when deferred, makes a panic in the step cost only the event at hand.
func (s *stage) contain(e *event.Event) {
	if cause := recover(); cause != nil {
		detail := blame(cause, s.env.Health)
		if e != nil {
			s.env.Reject(internalError, detail, e)
		}
	}
}

const internalError = "internal error"

// blame warns of a panic, and returns its description. It is called while that is being recovered from.
func blame(cause any, reporter health.Reporter) string {
	detail := health.DescribePanic(cause)
	reporter.Warn(internalError, "an internal error, which is worth reporting, and may have cost a result: %s", detail)
	return detail
}

func (s *stage) end() {
	s.ended = true
	for _, w := range s.watches {
		w.warn()
	}
	s.drain()
	if ender, ok := s.step.(processing.Ender); ok && !s.muted {
		defer s.contain(nil)
		ender.End()
	}
}

// outlet is a step's Env.Next.
type outlet struct {
	next    processing.Receiver
	emitted *ledger.Counter
	// origin is the source of the events that the step makes itself.
	origin   event.Name
	rewriter processing.Rewriter
	key      []event.Field
}

func (o *outlet) Event(e *event.Event) {
	o.emitted.N++
	if e.Source == (event.Name{}) {
		e.Source = o.origin
	}
	o.next.Event(e)
}

// Progress leaves out the fields of the key that the step has changed.
func (o *outlet) Progress(p processing.Progress) {
	if o.rewriter != nil {
		o.key = o.key[:0]
		for _, field := range p.Key {
			if !o.rewriter.Rewrites(field.Name) {
				o.key = append(o.key, field)
			}
		}
		p.Key = o.key
	}
	o.next.Progress(p)
}

// sideInlet is a stage's further input.
type sideInlet struct {
	stage *stage
	step  processing.Step
	watch *watch
}

func (i sideInlet) Event(e *event.Event) {
	if !i.stage.muted {
		if i.watch.open() {
			i.watch.see(e, i.stage.env.Clock)
		}
		defer i.stage.contain(nil)
		i.step.Event(e)
	}
}

func (i sideInlet) Progress(p processing.Progress) {
	if progressor, ok := i.step.(processing.Progressor); ok && !i.stage.muted {
		defer i.stage.contain(nil)
		progressor.Progress(p)
	}
}

package engine

import (
	"context"
	"sync"
	"time"

	"gateway/connectors"
	"gateway/internal/flow"
)

// caughtUpGrace allows for a source's next word coming a little late.
const caughtUpGrace = 500 * time.Millisecond

// source is a configured source, with its way into the flow.
type source struct {
	*connector
	implementation connectors.Source
	live           connectors.Live
	recording      connectors.Recording
	intake         *intake
	// tried is closed once the source has first caught up, or failed.
	tried     chan struct{}
	markTried func()

	// These belong to the goroutine of Run.
	inlet      *flow.Source
	number     int
	remembered bool
	liveUntil  time.Duration
}

func newSource(c *connector, implementation connectors.Source, intake *intake) *source {
	s := &source{connector: c, implementation: implementation, intake: intake, tried: make(chan struct{})}
	s.live, _ = implementation.(connectors.Live)
	s.recording, _ = implementation.(connectors.Recording)
	s.memory, _ = implementation.(connectors.Memory)
	s.markTried = sync.OnceFunc(func() { close(s.tried) })
	return s
}

func (s *source) run(ctx context.Context) {
	link := link{ctx, s}
	s.keepConnected(ctx, func(ctx context.Context) error { return s.live.Run(ctx, link) }, func() {
		link.tell(inputDown)
		s.markTried()
	})
}

// link is a source's connectors.Intake.
type link struct {
	ctx    context.Context
	source *source
}

func (l link) tell(kind inputKind) { l.source.intake.put(l.ctx, &input{kind: kind, source: l.source}) }

func (l link) Connected() {
	l.source.markUp()
	l.tell(inputUp)
}

func (l link) Deliver(m connectors.Message) {
	l.source.intake.put(l.ctx, &input{kind: inputMessage, source: l.source, message: m})
}

func (l link) CaughtUp(next time.Duration) {
	intake := l.source.intake
	intake.put(l.ctx, &input{kind: inputCaughtUp, source: l.source, until: intake.clock.now().elapsed + next + caughtUpGrace})
	l.source.markTried()
}

func (l link) Hurry() {
	l.source.intake.hurried.Store(true)
	l.source.intake.signal()
}

// awaitAdmitted returns once the engine has processed all that was delivered.
func (l link) awaitAdmitted() {
	reached := make(chan struct{})
	l.source.intake.put(l.ctx, &input{kind: inputBarrier, reached: reached})
	select {
	case <-reached:
	case <-l.ctx.Done():
	}
}

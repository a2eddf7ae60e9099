package engine

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"gateway/buffer"
	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
)

// sink is a configured sink. The engine queues events for it, and its own goroutine delivers them once committed.
type sink struct {
	*connector
	implementation connectors.Sink
	urgent         bool
	engine         *Engine

	// These belong to the goroutine of Run.
	account       *ledger.Account
	queued        *ledger.Counter
	pending       codec.Writer
	pendingEvents int
	encoder       event.Encoder

	// progressed says that there is a report to commit.
	progressed atomic.Bool
	mu         sync.Mutex
	position   buffer.Position
	// reports are entries for the account, which goes into the same commit as the position.
	reports []func(*ledger.Account)
}

func newSink(c *connector, implementation connectors.Sink, e *Engine) *sink {
	account := e.ledger.Account(c.part)
	_, urgent := implementation.(connectors.Urgent)
	return &sink{connector: c, implementation: implementation, urgent: urgent, engine: e, account: account, queued: account.Counter(ledger.Queued)}
}

// queue adds an event to the next commit. A batch starts with the elapsed time,
// and in its events the pipeline takes the source's place.
func (s *sink) queue(pipeline event.Name, e *event.Event) {
	if s.pendingEvents == 0 {
		s.pending.Int(int64(s.engine.journal.elapsed))
	}
	source := e.Source
	e.Source = pipeline
	s.encoder.Encode(&s.pending, e)
	e.Source = source
	s.pendingEvents++
	s.queued.N++
}

func (s *sink) committed() {
	if s.pending.Reset(); cap(s.pending.Data) > 2*commitBytes {
		s.pending.Data = nil
	}
	s.encoder.Reset()
	s.pendingEvents = 0
}

// collect enters what the sink's goroutine has reported into the account, and returns the position that goes with it.
func (s *sink) collect() buffer.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, enter := range s.reports {
		enter(s.account)
	}
	s.reports = nil
	return s.position
}

func (s *sink) report(position buffer.Position, enter func(*ledger.Account)) {
	s.mu.Lock()
	s.position, s.reports = position, append(s.reports, enter)
	s.mu.Unlock()
	if !s.progressed.Swap(true) {
		s.engine.intake.signal()
	}
}

// backlog is how many events are still to be delivered.
func (s *sink) backlog() uint64 {
	return s.engine.buffer.Backlog(s.part, s.collect()) + uint64(s.pendingEvents)
}

func (s *sink) awaitDrained(ctx context.Context) {
	for s.connected.Load() && s.backlog() > 0 && ctx.Err() == nil {
		sleep(ctx, 5*time.Millisecond)
	}
}

func (s *sink) run(ctx context.Context) {
	backlog := newBacklog(s.engine.buffer, s.part)
	s.keepConnected(ctx, func(ctx context.Context) error {
		if err := s.implementation.Connect(ctx); err != nil {
			return err
		}
		defer s.implementation.Close()
		if lasting, ok := s.implementation.(connectors.Lasting); ok {
			ctx = lasting.Alive()
		}
		return s.deliver(ctx, backlog)
	}, func() {})
}

// deliver writes until that fails. A sink with a backlog counts as up only once a write has worked.
func (s *sink) deliver(ctx context.Context, backlog *backlog) error {
	for ctx.Err() == nil {
		if commit := backlog.idle(); commit != nil {
			s.markUp()
			select {
			case <-commit:
			case <-ctx.Done():
			}
			continue
		}
		lost, err := backlog.fill()
		if lost > 0 {
			s.report(backlog.position, func(a *ledger.Account) { a.Because(ledger.Lost, "damaged file").N += lost })
		}
		if err == nil && len(backlog.outputs) > 0 {
			err = s.write(ctx, backlog)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *sink) write(ctx context.Context, backlog *backlog) error {
	outputs := backlog.at(s.engine.clock.now().elapsed)
	outcome, err := s.implementation.Write(ctx, outputs)
	if err == nil {
		s.markUp()
	}
	if outcome.Done == 0 {
		return err
	}
	rejected, setAside := s.withEvidence(outcome.Rejected, outputs), s.withEvidence(outcome.SetAside, outputs)
	delivered := outcome.Done - len(rejected)
	dropped := maps.Clone(outcome.Dropped)
	backlog.advance(outcome.Done)
	s.report(backlog.position, func(a *ledger.Account) {
		for reason, count := range dropped {
			a.Because(ledger.Dropped, reason).N += uint64(count)
			delivered -= count
		}
		a.Counter(ledger.Delivered).N += uint64(delivered)
		for _, r := range rejected {
			a.Reject(r.Reason, r.Detail, r.evidence)
		}
		for _, r := range setAside {
			a.SetAside(r.Reason, r.Detail, r.evidence)
		}
	})
	return err
}

type refusal struct {
	connectors.Fault
	evidence []byte
}

func (s *sink) withEvidence(refusals []connectors.Refusal, outputs []connectors.Output) []refusal {
	kept := make([]refusal, len(refusals))
	for i, r := range refusals {
		kept[i].Reason = r.Reason
		// The ledger keeps only the last ones.
		if len(refusals)-i <= ledger.RejectsPerPart {
			kept[i].Detail, kept[i].evidence = s.engine.redact(r.Detail), outputs[r.Index].AppendJSON(nil)
		}
	}
	return kept
}

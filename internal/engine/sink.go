package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gateway/buffer"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/ledger"
)

// sink is a configured sink, as the engine sees it: it queues events, and
// books what the sink's courier reports.
type sink struct {
	*connector
	implementation connectors.Sink
	urgent         bool
	engine         *Engine

	// These belong to the goroutine of Run.
	account   *ledger.Account
	queued    *ledger.Counter
	pending   outbox
	resending *resending
	position  buffer.Position
	// skipped counted the events that were last given up.
	skipped *ledger.Counter
	// awaiting are closed once the commit that is being written is on disk.
	awaiting []chan struct{}

	// floor is the first event that was not given up.
	floor atomic.Uint64
	// progressed says that there is a report to commit.
	progressed atomic.Bool
	mu         sync.Mutex
	reports    []report
	waiters    []chan struct{}
}

// report is what became of some events. It is booked in the same commit as the position after them.
type report struct {
	first              uint64
	after              buffer.Position
	lost               bool
	rejected, setAside []refusal
	dropped            map[string]int
	// resendable says that the rejected events are stored whole.
	resendable bool
}

type refusal struct {
	connectors.Fault
	evidence []byte
}

func newSink(c *connector, implementation connectors.Sink, e *Engine) *sink {
	account := e.ledger.Account(c.part)
	_, urgent := implementation.(connectors.Urgent)
	return &sink{connector: c, implementation: implementation, urgent: urgent, engine: e, account: account, queued: account.Counter(ledger.Queued)}
}

// queue adds an event to the next commit.
func (s *sink) queue(pipeline event.Name, e *event.Event) {
	s.pending.add(s.engine.journal.elapsed, pipeline, e)
	s.queued.N++
}

// prepare says that all that is reported so far goes into the next commit.
func (s *sink) prepare() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progressed.Store(false)
	s.awaiting, s.waiters = append(s.awaiting, s.waiters...), nil
}

func (s *sink) committed() {
	for _, waiter := range s.awaiting {
		close(waiter)
	}
	s.awaiting = nil
}

// report is called by the courier.
func (s *sink) report(r report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports = append(s.reports, r)
	s.wakeEngine()
}

// nextCommit returns a channel that is closed once the sink's notes, as they are now, are on disk.
func (s *sink) nextCommit() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters = append(s.waiters, make(chan struct{}))
	s.wakeEngine()
	return s.waiters[len(s.waiters)-1]
}

func (s *sink) wakeEngine() {
	if !s.progressed.Swap(true) {
		s.engine.intake.signal()
	}
}

// collect books the courier's reports, and returns the position that goes with the account.
func (s *sink) collect() buffer.Position {
	s.mu.Lock()
	reports := s.reports
	s.reports = nil
	s.mu.Unlock()
	for _, r := range reports {
		s.book(r)
		if r.after.Item > s.position.Item {
			s.position = r.after
		}
	}
	return s.position
}

func (s *sink) book(r report) {
	count := r.after.Item - r.first
	// Events that were given up while the courier had them are already counted as lost.
	givenUp := min(r.after.Item, max(r.first, s.floor.Load())) - r.first
	if r.lost {
		if lost := count - givenUp; lost > 0 {
			s.account.Because(ledger.Lost, "damaged file").N += lost
			s.log.Error(s.part+": events are lost, because their file is damaged or gone", "events", lost)
		}
		return
	}
	if givenUp > 0 {
		s.skipped.N -= min(givenUp, s.skipped.N)
	}
	for reason, dropped := range r.dropped {
		s.account.Because(ledger.Dropped, reason).N += uint64(dropped)
		count -= uint64(dropped)
	}
	s.account.Counter(ledger.Delivered).N += count - uint64(len(r.rejected))
	reject := s.account.Reject
	if r.resendable {
		reject = s.account.RejectResendable
	}
	for _, refused := range r.rejected {
		reject(refused.Reason, refused.Detail, refused.evidence)
	}
	for _, refused := range r.setAside {
		s.account.SetAside(refused.Reason, refused.Detail, refused.evidence)
	}
}

// goOnFrom makes a new sink skip what an earlier one of its name has dealt with, though that may not be committed yet.
func (s *sink) goOnFrom(position buffer.Position) { s.skipTo(position, &ledger.Counter{}) }

// skipTo gives up the events before a position, which the counter has counted.
func (s *sink) skipTo(position buffer.Position, counter *ledger.Counter) {
	s.position, s.skipped = position, counter
	s.floor.Store(position.Item)
}

// backlog is how many events are still to be delivered.
func (s *sink) backlog() uint64 {
	return s.engine.buffer.Backlog(s.part, s.collect()) + uint64(s.pending.events+s.engine.committer.unwritten()[s.part].Items)
}

func (s *sink) awaitDrained(ctx context.Context) {
	for s.connected.Load() && s.backlog() > 0 && ctx.Err() == nil {
		sleep(ctx, 5*time.Millisecond)
	}
}

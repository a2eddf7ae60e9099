package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/ledger"
)

// guessNote holds the first provisional time and the last event for which a sink has stopped waiting for the clock.
const guessNote = "times guessed"

// courier is the goroutine that delivers one sink's backlog.
type courier struct {
	*sink
	backlog *backlog
	// dated says that the backlog's outputs have their final times.
	dated bool
	// impatient says that the clock was waited for once, in vain.
	impatient bool
	// suspectsEnd is the number past the events of the last write that panicked.
	suspectsEnd uint64
}

func (s *sink) run(ctx context.Context) {
	c := courier{sink: s, backlog: newBacklog(s.engine.buffer, s.part)}
	s.keepConnected(ctx, func(ctx context.Context) error {
		if err := s.implementation.Connect(ctx); err != nil {
			return err
		}
		defer s.implementation.Close()
		if lasting, ok := s.implementation.(connectors.Lasting); ok {
			ctx = lasting.Alive()
		}
		return c.deliver(ctx)
	}, func() {})
}

// deliver writes until that fails. A sink with a backlog counts as up only once a write has worked.
func (c *courier) deliver(ctx context.Context) (err error) {
	// What a failed write kept is joined by newer events, which may show the sink a way on.
	err = c.refill()
	for b := c.backlog; err == nil && ctx.Err() == nil; {
		switch commit, floor := b.idle(), c.floor.Load(); {
		case commit != nil:
			c.markUp()
			wait(ctx, commit)
		case len(b.outputs) == 0:
			err = c.refill()
		case b.position.Item < floor:
			b.advance(int(min(floor-b.position.Item, uint64(len(b.outputs)))))
		case !c.dated:
			c.date(ctx)
		default:
			err = c.write(ctx)
		}
	}
	return cmp.Or(err, context.Cause(ctx))
}

func wait(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (c *courier) refill() error {
	first := c.backlog.position.Item
	err := c.backlog.fill()
	if c.dated = false; c.backlog.position.Item > first {
		c.report(report{first: first, after: c.backlog.position, lost: true})
	}
	return err
}

// date corrects the outputs' provisional times. A Historian first waits a while for the clock to be set.
func (c *courier) date(ctx context.Context) {
	clock, outputs, first := c.engine.clock, c.backlog.outputs, c.backlog.position.Item
	all := c.engine.calendar.committed()
	if c.dated = len(all) == 0; c.dated {
		return
	}
	var guessFrom int64
	var guessBefore uint64
	_, _ = fmt.Sscan(c.notes.Get(guessNote), &guessFrom, &guessBefore) // no note, no guess
	now, last := clock.now(), &all[len(all)-1]
	_, historian := c.implementation.(connectors.Historian)
	unknown := func(o connectors.Output) bool { return all.of(o.Time, now) == last }
	if historian && last.isOpen(clock.boot) && first+uint64(len(outputs)) > guessBefore && slices.ContainsFunc(outputs, unknown) {
		c.awaitClock(ctx, last)
		return
	}
	for i := range outputs {
		all.correct(&outputs[i].Event, first+uint64(i) < guessBefore && outputs[i].Time >= guessFrom, now)
	}
	c.dated = true
}

// awaitClock returns once the span's true time is known, or once it is on disk that the backlog goes out with guessed times.
func (c *courier) awaitClock(ctx context.Context, open *span) {
	c.markUp()
	for began := time.Now(); !c.impatient; c.impatient = time.Since(began) > c.engine.clock.patience {
		if all := c.engine.calendar.committed(); all[len(all)-1] != *open || ctx.Err() != nil {
			return
		}
		sleep(ctx, tickEvery)
	}
	c.notes.Set(guessNote, fmt.Sprint(open.from, c.engine.buffer.End(c.part).Item))
	wait(ctx, c.nextCommit())
}

func (c *courier) write(ctx context.Context) error {
	first, outputs := c.backlog.position.Item, c.backlog.at(c.engine.clock.now().elapsed)
	outcome, err := c.writeContained(ctx, first, outputs)
	if err == nil {
		c.markUp()
	}
	if outcome.Done > 0 {
		c.backlog.advance(outcome.Done)
		c.report(report{
			first: first, after: c.backlog.position, dropped: maps.Clone(outcome.Dropped), resendable: c.keepWhole(outcome.Rejected, outputs),
			rejected: c.withEvidence(outcome.Rejected, outputs), setAside: c.withEvidence(outcome.SetAside, outputs),
		})
	}
	// A sink that skips ahead is shown what comes next, which may make the rest needless too.
	if err == nil && len(outcome.Dropped) > 0 && outcome.Done < len(outputs) {
		return c.refill()
	}
	return err
}

// writeContained halves a write that has panicked until it has the cause alone, and rejects that.
func (c *courier) writeContained(ctx context.Context, first uint64, outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	if first < c.suspectsEnd {
		outputs = outputs[:min(len(outputs), int(c.suspectsEnd-first+1)/2)]
	}
	err = contained(func() (err error) {
		outcome, err = c.implementation.Write(ctx, outputs)
		return err
	})
	if errors.Is(err, connectors.ErrPanic) {
		if c.suspectsEnd == first+1 {
			outcome = connectors.Outcome{Done: 1, Rejected: []connectors.Refusal{{Fault: connectors.Fault{Reason: "internal error", Detail: err.Error()}}}}
		}
		c.suspectsEnd = first + uint64(len(outputs))
	}
	return outcome, err
}

func (c *courier) withEvidence(refusals []connectors.Refusal, outputs []connectors.Output) []refusal {
	kept := make([]refusal, len(refusals))
	for i, r := range refusals {
		// The ledger keeps only the last ones.
		if kept[i].Reason = r.Reason; len(refusals)-i > ledger.RejectsPerPart {
			continue
		}
		// A wide event may have very many.
		if kept[i].Detail = c.engine.redact(r.Detail); i > 0 && refusals[i-1].Index == r.Index && kept[i-1].evidence != nil {
			kept[i].evidence = kept[i-1].evidence
		} else {
			kept[i].evidence = outputs[r.Index].AppendJSON(nil)
		}
	}
	return kept
}

// keepWhole stores rejected events, and reports whether it could. If not, delivery goes on, since that is what frees a full disk.
func (c *courier) keepWhole(rejected []connectors.Refusal, outputs []connectors.Output) bool {
	if len(rejected) == 0 {
		return false
	}
	var whole outbox
	for _, r := range rejected {
		whole.add(0, event.NewName(outputs[r.Index].Pipeline), &outputs[r.Index].Event)
	}
	if err := c.engine.refused.keep(c.part, whole.take()); err != nil {
		c.health.Warn("rejects not kept", "rejected events cannot be kept for `gateway resend`: %v", err)
		return false
	}
	c.health.Clear("rejects not kept")
	return true
}

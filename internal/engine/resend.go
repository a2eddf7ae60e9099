package engine

import (
	"cmp"
	"context"
	"slices"

	"gateway/buffer"
	"gateway/internal/event"
)

// resending is a sink's rejected events on their way back into its backlog.
type resending struct {
	*backlog
	// end leaves out those that are rejected meanwhile.
	end uint64
}

// Resend queues a sink's rejected events again, or with no name every sink's, and returns how many.
// Many are queued bit by bit afterwards, as there is room.
func (e *Engine) Resend(ctx context.Context, name string) (count int, err error) {
	called := e.call(ctx, func() { count, err = e.resend(name) })
	return count, cmp.Or(called, err)
}

func (e *Engine) resend(name string) (count int, err error) {
	if name != "" && named(e.sinks, name) == nil {
		return 0, e.noSuchSink(name)
	}
	stored := e.refused.stored()
	for _, s := range e.sinks {
		if stored == nil || name != "" && s.name != name {
			continue
		}
		s.collect()
		s.account.ForgetResendable()
		if kept := stored.Backlog(s.part, buffer.Position{}); kept > 0 {
			s.resending, count = &resending{newBacklog(stored, s.part), stored.End(s.part).Item}, count+int(kept)
		}
	}
	e.journal.abandon()
	e.committer.dirty = true
	e.resendSome()
	return count, nil
}

func (e *Engine) resendDue() bool {
	return !e.paused() && slices.ContainsFunc(e.sinks, func(s *sink) bool { return s.resending != nil })
}

func (e *Engine) resendSome() {
	for _, s := range e.sinks {
		if s.resending == nil || e.paused() {
			continue
		}
		if err := e.resendBatch(s); err != nil {
			s.resending = nil
			e.log.Error(s.part+": not all rejected events were queued; run `gateway resend` again", "cause", err)
		}
	}
}

// resendBatch deletes events from the store only once they are committed to the backlog.
func (e *Engine) resendBatch(s *sink) error {
	r := s.resending
	if err := r.fill(); err != nil {
		return err
	}
	for len(r.outputs) > 0 && r.position.Item < r.end {
		s.queue(event.NewName(r.outputs[0].Pipeline), &r.outputs[0].Event)
		r.advance(1)
	}
	if r.position.Item >= r.end {
		s.resending = nil
	}
	if err := e.settle(); err != nil {
		return err
	}
	return e.refused.forget(s.part, r.position)
}

package engine

import "gateway/internal/ledger"

// paused reports whether what arrives has to wait, because it could not be stored.
func (e *Engine) paused() bool { return e.committer.failed != nil || e.disk.full }

// process runs all that has arrived through the flow, unless the intake is paused.
func (e *Engine) process() {
	if e.paused() {
		return
	}
	inputs := e.intake.take()
	for i := range inputs {
		in := &inputs[i]
		switch s := in.source; in.kind {
		case inputMessage:
			if e.suspects.watching > 0 {
				e.admitWatched(in)
			} else {
				e.admit(in)
			}
		case inputCaughtUp:
			s.liveUntil = in.until
		case inputBarrier:
			close(in.reached)
		case inputUp, inputDown:
			s.liveUntil = 0
			e.apply(entry{kind: entryDown, source: s.number, at: in.at, flag: in.kind == inputDown})
		case inputEnd:
			e.apply(entry{kind: entryEnd, source: s.number, at: in.at})
		}
	}
	e.suspects.hold(0)
	e.flow.Drain()
}

func (e *Engine) admit(in *input) {
	s := in.source
	e.committer.dirty = true
	e.committer.arrived += sizeOf(&in.message)
	switch {
	case s.memory != nil && !s.memory.Admit(&in.message):
		s.inlet.Account.Counter(ledger.Repeated).N++
	case s.remembered:
		e.apply(entry{kind: entryMessage, source: s.number, at: in.at, message: &in.message})
	default:
		e.flow.SetClock(in.at.wall, e.journal.steady(in.at.elapsed))
		s.inlet.Take(&in.message)
	}
}

// apply makes a change to the flow that a rerun has to make too.
func (e *Engine) apply(change entry) {
	change.at.elapsed = e.journal.steady(change.at.elapsed)
	e.journal.record(&change)
	change.applyTo(e.flow, e.flow.Sources)
}

func (e *Engine) tick() {
	now := e.clock.now()
	for _, s := range e.sources {
		if live := !s.inlet.Down && now.elapsed < s.liveUntil; live != s.inlet.Live {
			e.apply(entry{kind: entryLive, source: s.number, at: now, flag: live})
		}
	}
	// While the gateway was held up, it cannot have been caught up.
	e.apply(entry{kind: entryTick, at: now, passed: min(now.elapsed-e.lastTick, 2*tickEvery)})
	e.lastTick = now.elapsed
	e.flow.Drain()
}

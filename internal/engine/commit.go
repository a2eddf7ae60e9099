package engine

import (
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"gateway/buffer"
	"gateway/internal/codec"
)

// Every commit wears the flash, so commits keep apart unless somebody is waiting.
const (
	commitEvery       = time.Second
	urgentCommitEvery = 15 * time.Millisecond
	// commitBytes of outputs, or twice that of journal, are committed without waiting, which bounds memory.
	commitBytes = 256 << 10
	// journalFactor times a snapshot's size may be journalled before the next one, which bounds the time to recover.
	journalFactor = 4
	// hugeSnapshot is a size that matters to the peak of memory, and takes about as long to write as a garbage collection.
	hugeSnapshot = 4 << 20
)

// stateStream is the buffer's stream of snapshots and journals.
const stateStream = "state"

// committer is what the engine knows of its commits.
type committer struct {
	last time.Duration
	// dirty says that there is more to store than the passing of time.
	dirty bool
	// soon asks for a commit without the usual wait.
	soon bool
	// failed is a commit that is still to be written. Nothing is processed meanwhile.
	failed *transaction
	// parked are the positions of sinks that have left the configuration.
	parked map[string]buffer.Position
	state  codec.Writer
	// These are sizes: of the last snapshot, and of the messages, the journals and the outputs since.
	snapshot, arrived, journalled, written int
}

type transaction struct {
	batches   map[string]buffer.Batch
	positions map[string]buffer.Position
	spans     spans
}

// unwritten returns the batches of a commit that has failed.
func (c *committer) unwritten() map[string]buffer.Batch {
	if c.failed == nil {
		return nil
	}
	return c.failed.batches
}

func (e *Engine) commitDue() time.Duration {
	c := &e.committer
	if c.failed != nil {
		return c.last + commitEvery
	}
	due, bytes := never, len(e.journal.Data)/2
	if c.dirty || !e.paused() && e.intake.waiting() {
		due = c.last + commitEvery
	}
	for _, s := range e.sinks {
		bytes += len(s.pending.Data)
		switch {
		case s.pending.events > 0 && s.urgent && s.connected.Load():
			due = min(due, c.last+urgentCommitEvery)
		case s.pending.events > 0 || s.progressed.Load():
			due = min(due, c.last+commitEvery)
		}
	}
	if c.soon || bytes >= min(commitBytes, int(e.buffer.SegmentSize)) || !e.paused() && e.intake.hurried.Load() {
		return 0
	}
	return due
}

// commit stores, in one transaction, the outputs so far, what restores the
// state, the sinks' positions and the counters. Only then are sources acknowledged.
func (e *Engine) commit() error {
	c := &e.committer
	if c.failed == nil {
		if !e.paused() && e.intake.hurried.Swap(false) {
			e.process() // what the source is waiting for may have come since the last time
		}
		c.failed = e.prepare()
	}
	c.last = e.clock.now().elapsed
	if err := e.calendar.store(c.failed.spans, func() error { return e.buffer.Commit(c.failed.batches, c.failed.positions) }); err != nil {
		for _, s := range e.sinks {
			if s.pending.events == 0 {
				s.pending.Data = nil // the transaction keeps that memory
			}
		}
		e.health.Part(ownPart).Warn("cannot commit", "intake is paused, and nothing is acknowledged: %v; free some space, or check the storage", err)
		e.noteGap("the disk could not be written")
		// On a full disk, only the files that are delivered can make room.
		e.buffer.Release(e.positions())
		return err
	}
	e.health.Part(ownPart).Clear("cannot commit")
	c.failed = nil
	for _, s := range e.sources {
		if s.memory != nil {
			s.memory.Committed()
		}
	}
	for _, s := range e.sinks {
		s.committed()
	}
	e.checkDamage()
	e.checkRoom()
	return nil
}

// checkDamage asks for a snapshot now if the last one may be gone. That commit also leaves a damaged newest file.
func (e *Engine) checkDamage() {
	if e.buffer.FoundDamage() {
		e.journal.abandon()
		e.committer.soon = true
	}
}

// positions returns how far each sink's stream is dealt with.
func (e *Engine) positions() map[string]buffer.Position {
	positions := map[string]buffer.Position{}
	maps.Copy(positions, e.committer.parked)
	for _, s := range e.sinks {
		positions[s.part] = s.collect()
	}
	return positions
}

func (e *Engine) prepare() *transaction {
	c := &e.committer
	e.reviewCalendar(e.clock.now()) // no provisional time may be stored without its span
	t := &transaction{batches: map[string]buffer.Batch{}}
	for _, s := range e.sinks {
		s.prepare()
		if s.pending.events > 0 {
			c.written += len(s.pending.Data)
			t.batches[s.part] = s.pending.take()
		}
	}
	t.positions, t.spans, c.dirty, c.soon = e.positions(), slices.Clone(e.calendar.spans), false, false
	// A snapshot in an older file keeps that, and all since, from being deleted.
	cheap := c.snapshot < int(e.buffer.SegmentSize)/8 || c.written > journalFactor*c.snapshot
	whole := e.journal.abandoned() || cheap && e.buffer.NeedsOlderFiles(stateStream)
	state, size := e.stateBatch(whole)
	t.batches[stateStream] = state
	if c.journalled += size; whole {
		c.snapshot, c.journalled, c.written = size, 0, 0
	}
	e.journal.restart(min(c.snapshot, journalFactor*c.snapshot-c.journalled))
	return t
}

// stateBatch returns a snapshot or the journal, and its size.
func (e *Engine) stateBatch(whole bool) (batch buffer.Batch, size int) {
	c := &e.committer
	expected := len(e.journal.Data)
	if whole {
		expected = c.snapshot + c.arrived
		c.arrived = 0
	}
	if expected > commitBytes {
		if expected > hugeSnapshot && c.snapshot > commitBytes {
			debug.FreeOSMemory() // the snapshot takes the garbage's place
		}
		batch, size = e.buffer.Large(stateStream, func(w *codec.Writer) { e.saveState(w, whole) })
	} else {
		c.state.Reset()
		e.saveState(&c.state, whole)
		batch, size = buffer.Batch{Items: 1, Data: c.state.Data}, len(c.state.Data)
		if cap(c.state.Data) > 2*commitBytes {
			c.state.Data = nil
		}
	}
	batch.Replaces = whole
	return batch, size
}

package engine

import (
	"maps"
	"slices"

	"gateway/buffer"
	"gateway/internal/flow"
	"gateway/internal/ledger"
)

// reconcileSteps counts the events that steps held, and have lost along with their state.
func (e *Engine) reconcileSteps() {
	for _, step := range e.flow.Steps() {
		var held int
		if step.Held != nil {
			held = step.Held.Events
		}
		e.ledger.Account(step.Part).Reconcile(uint64(held), ledger.Received, "state reset")
	}
}

// reconcileSinks makes the counters agree with the buffer again, after damage has cost the last ones.
func (e *Engine) reconcileSinks() {
	for _, part := range e.sinkParts() {
		e.ledger.Account(part).Reconcile(e.buffer.Backlog(part, buffer.Position{}), ledger.Queued, "damaged file")
	}
}

// sinkParts names the sinks that are configured, or have a backlog.
func (e *Engine) sinkParts() (parts []string) {
	for _, s := range e.sinks {
		parts = append(parts, s.part)
	}
	for _, name := range e.orphans() {
		parts = append(parts, flow.SinkPart+name)
	}
	return parts
}

// closeAccounts forgets the parts that are gone, or every commit would store all that were ever configured.
func (e *Engine) closeAccounts() {
	parts := slices.AppendSeq(e.sinkParts(), maps.Keys(e.committer.unwritten()))
	for _, s := range e.sources {
		parts = append(parts, s.part)
	}
	for _, p := range e.cfg.Pipelines {
		parts = append(parts, flow.PipelinePart+p.Name)
	}
	for _, step := range e.flow.Steps() {
		parts = append(parts, step.Part)
	}
	e.ledger.Keep(parts)
}

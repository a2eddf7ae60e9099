package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"gateway/buffer"
	"gateway/internal/flow"
	"gateway/internal/ledger"
	"gateway/internal/suggest"
)

// Discard gives up the backlog of a sink, also of one that is no longer configured, and returns its size.
func (e *Engine) Discard(ctx context.Context, name string) (count int, err error) {
	called := e.call(ctx, func() { count, err = e.discard(name) })
	return count, cmp.Or(called, err)
}

func (e *Engine) discard(name string) (int, error) {
	stream := flow.SinkPart + name
	if named(e.sinks, name) == nil && !slices.Contains(e.buffer.Streams(), stream) {
		return 0, e.noSuchSink(name)
	}
	_ = e.settle() // on a full disk this fails, and discarding is the cure
	count := e.skip(stream, e.buffer.End(stream), "discarded")
	e.buffer.Release(e.positions())
	return int(count), e.settle()
}

func (e *Engine) noSuchSink(name string) error {
	names := e.orphans()
	for _, s := range e.sinks {
		names = append(names, s.name)
	}
	return fmt.Errorf("there is no sink called %q%s", name, suggest.Hint(name, names))
}

// skip gives up a stream's events before a position, and counts them as lost for a reason.
func (e *Engine) skip(stream string, to buffer.Position, reason string) uint64 {
	from := e.positions()[stream]
	count := e.buffer.Backlog(stream, from) - min(e.buffer.Backlog(stream, from), e.buffer.Backlog(stream, to))
	if count == 0 && to.Segment <= from.Segment {
		return 0
	}
	lost := e.ledger.Account(stream).Because(ledger.Lost, reason)
	lost.N += count
	to.Item = max(to.Item, from.Item)
	if s := named(e.sinks, strings.TrimPrefix(stream, flow.SinkPart)); s != nil {
		s.skipTo(to, lost)
	} else {
		e.committer.parked[stream] = to
	}
	e.committer.soon = true
	return count
}

// orphans are the names of sinks that have a backlog, and are no longer configured.
func (e *Engine) orphans() []string {
	var names []string
	for _, stream := range e.buffer.Streams() {
		if name, isSink := strings.CutPrefix(stream, flow.SinkPart); isSink && named(e.sinks, name) == nil {
			names = append(names, name)
		}
	}
	return names
}

func (e *Engine) reviewOrphans() {
	var backlogs []string
	for _, name := range e.orphans() {
		backlogs = append(backlogs, fmt.Sprintf("%d for %s", e.buffer.Backlog(flow.SinkPart+name, buffer.Position{}), name))
	}
	if backlogs == nil {
		e.health.Part(ownPart).Clear("sink removed")
		return
	}
	e.health.Part(ownPart).Warn("sink removed",
		"events are kept for a sink that is no longer configured (%s); give a sink that name to deliver them, or run `gateway discard NAME`", strings.Join(backlogs, ", "))
}

package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gateway/config"
	"gateway/internal/codec"
)

// headStart is how long other sources wait for those that are looked up, so
// that a backlog does not rush past a lookup that is about to have its values.
const headStart = time.Second

// start ties the plant's sources to its flow, and starts whatever does not run yet.
func (e *Engine) start() {
	var lookedUp, recordings []*source
	for _, s := range e.sources {
		s.inlet = e.flow.Source(s.name)
		s.number, s.remembered = slices.Index(e.flow.Sources, s.inlet), s.inlet.Remembered()
		if s.live != nil && s.inlet.LookedUp() {
			lookedUp = append(lookedUp, s)
		}
	}
	for _, inlet := range e.flow.Sources {
		switch s := named(e.sources, inlet.Name); {
		case s.live == nil:
			recordings = append(recordings, s)
		case slices.Contains(lookedUp, s):
			s.runner.start(s.run)
		default:
			s.runner.start(after(lookedUp, s.run))
		}
	}
	if len(recordings) > 0 {
		e.player.start(after(lookedUp, func(ctx context.Context) { keepPlaying(ctx, recordings) }))
	}
	for _, s := range e.sinks {
		s.runner.start(s.run)
	}
	e.intake.eager.Store(slices.ContainsFunc(e.sinks, func(s *sink) bool { return s.urgent }))
}

func after(first []*source, run func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		patience, cancel := context.WithTimeout(ctx, headStart)
		defer cancel()
		for _, s := range first {
			select {
			case <-s.tried:
			case <-patience.Done():
			}
		}
		run(ctx)
	}
}

// Apply changes the running configuration, or leaves it as it is and says why.
// Sources and sinks whose settings are the same keep their connections, and steps their state.
func (e *Engine) Apply(ctx context.Context, cfg *config.Config) error {
	var failure error
	return cmp.Or(e.call(ctx, func() { failure = e.change(cfg) }), failure)
}

func (e *Engine) change(cfg *config.Config) error {
	old, next := e.plant, e.assemble(cfg)
	if err := cfg.Err(); err != nil {
		return err
	}
	// A commit that fails is kept for later. It must not stand in the way, since the change may be its cure.
	_ = e.settle()
	leaving, arriving := except(old.connectors(), next.connectors()), except(next.connectors(), old.connectors())
	runners := []*runner{&old.player}
	for _, c := range leaving {
		runners = append(runners, &c.runner)
	}
	stopAll(runners...)
	// Whatever happens now, something runs again afterwards.
	defer e.start()
	_ = e.settle()
	e.intake.forget(leaving)
	var remembered, snapshot codec.Writer
	old.saveConnectors(&remembered, true)
	old.flow.Save(&snapshot)
	e.journal.abandon()
	e.plant = next
	if err := cmp.Or(loadConnectors(codec.NewReader(remembered.Data), arriving), e.loadFlow(snapshot.Data)); err != nil {
		e.plant = old
		return err
	}
	e.handOverPositions(old)
	e.flow.Resume()
	e.flow.KeepRecent(old.flow)
	for _, s := range next.sources {
		e.flow.Source(s.name).Down = !s.connected.Load()
	}
	for _, c := range leaving {
		e.health.Forget(c.part)
	}
	for _, step := range old.flow.Steps() {
		e.health.Forget(step.Part)
	}
	e.reconcileSteps()
	e.closeAccounts()
	e.config.Store(cfg)
	e.committer.dirty = true
	return nil
}

// handOverPositions lets each new sink go on where the last of its name has stopped.
func (e *Engine) handOverPositions(old *plant) {
	for _, s := range old.sinks {
		if !slices.Contains(e.sinks, s) {
			e.committer.parked[s.part] = s.collect()
		}
	}
	for _, s := range e.sinks {
		if position, parked := e.committer.parked[s.part]; parked {
			s.goOnFrom(position)
			delete(e.committer.parked, s.part)
		}
	}
}

func except(all, others []*connector) []*connector {
	return slices.DeleteFunc(all, func(c *connector) bool { return slices.Contains(others, c) })
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gateway/config"
	"gateway/internal/remote"
)

const (
	watchEvery = 250 * time.Millisecond
	// Trouble must last half the trial, but within these bounds, since a changed part needs time to connect.
	leastGrace, mostGrace = 5 * time.Second, 30 * time.Second
	// An outage must last twice the trial, but within these bounds.
	leastPatience, mostPatience = 30 * time.Second, 2 * time.Minute
)

// outage is the loss of a connection that has worked under the bundle, which is more often the doing of the network or the other end.
type outage struct{ error }

// spell measures how long something has been so without a break.
type spell struct{ since time.Time }

func (s *spell) length(isSo bool) time.Duration {
	if !isSo {
		s.since = time.Time{}
		return 0
	}
	if s.since.IsZero() {
		s.since = time.Now()
	}
	return time.Since(s.since)
}

// trial is a bundle that is being watched, and the way back from it.
type trial struct {
	Result remote.Result `json:"result"`
	Bundle bundle        `json:"bundle"`
	Length time.Duration `json:"length"`
	Before baseline      `json:"before"`
	// Back is the version of the history to return to, and Added the files to delete then.
	Back  int      `json:"back"`
	Added []string `json:"added"`
	// Earlier is the memory's Sequence before this bundle.
	Earlier int64 `json:"earlier"`
	// Begun says that the change went through, and Restarted that the gateway has started since.
	Begun     bool `json:"begun"`
	Restarted bool `json:"restarted"`
	// Verdict is why the bundle is being rolled back.
	Verdict string `json:"verdict,omitempty"`
}

// resume forgives one restart, since boxes lose power. A second is taken for the bundle's doing.
func (a *Agent) resume(ctx context.Context, t trial) {
	inPlace := len(a.folder.differing(t.Bundle.Files)) == 0
	switch {
	case t.Verdict != "":
		a.rollBack(ctx, t, t.Verdict)
	case !t.Begun && !inPlace && a.recall().Interrupted != t.Result.ID:
		_ = a.remember(func(m *memory) { m.Sequence, m.Trial, m.Interrupted = t.Earlier, nil, t.Result.ID }) // a failure is a warning
	case !t.Begun && !inPlace:
		a.end(t, remote.Failed, "the gateway stopped twice while it was checking this bundle")
	case a.folder.hash(remote.ConfigFile) != t.Bundle.Files[remote.ConfigFile] && a.folder.hash(remote.ConfigFile) != "":
		a.end(t, remote.Failed, overtaken)
	case t.Restarted:
		a.rollBack(ctx, t, "the gateway stopped twice during the trial")
	default:
		t.Begun, t.Restarted = true, true
		a.conclude(t.Result, remote.OnTrial, "the gateway has restarted, and so has the trial", func(m *memory) { m.Trial = &t })
	}
}

const overtaken = "the configuration was changed on the box during the trial, and that change stays"

func (a *Agent) end(t trial, outcome remote.Outcome, reason string) {
	a.conclude(t.Result, outcome, reason, func(m *memory) {
		if m.Trial = nil; outcome == remote.Applied {
			m.Bundle = t.Bundle
		}
	})
}

// watch ends a trial, unless ctx ends first.
func (a *Agent) watch(ctx context.Context, t trial) {
	grace := min(max(t.Length/2, leastGrace), mostGrace)
	patience := min(max(2*t.Length, leastPatience), mostPatience)
	began, line := time.Now(), line{Agent: a}
	monitor := monitor{baseline: t.Before, restarted: t.Restarted}
	var troubled, blamed spell
	for ; ctx.Err() == nil; pause(ctx, watchEvery, nil) {
		// Without the broker, the parts' trouble may be that of the same network.
		trouble := cmp.Or(line.trouble(), a.trouble(ctx, &monitor, t.Length > 0))
		over := time.Since(began) >= t.Length
		if trouble == nil && over {
			trouble = line.reach(ctx, t.Result)
		}
		_, isOutage := errors.AsType[outage](trouble)
		guilty := blamed.length(trouble != nil && !isOutage && line.answers()) > grace
		switch {
		case ctx.Err() != nil:
		case a.runsOtherThan(t.Bundle):
			a.finish(func() { a.end(t, remote.Failed, overtaken) })
			return
		case trouble == nil && over:
			a.finish(func() { a.end(t, remote.Applied, monitor.remarks) })
			return
		case troubled.length(trouble != nil) > patience || guilty:
			a.finish(func() { a.rollBack(ctx, t, trouble.Error()) })
			return
		}
	}
}

// finish keeps the box on its broker until the result is queued for it.
func (a *Agent) finish(step func()) {
	a.changing.Lock()
	step()
	a.changing.Unlock()
	remote.Nudge(a.news)
}

func (a *Agent) trouble(ctx context.Context, m *monitor, ofParts bool) error {
	status, err := a.engineStatus(ctx)
	if err != nil {
		return fmt.Errorf("it does not run: %w", err)
	}
	if !ofParts {
		return nil
	}
	return m.judge(status)
}

// rollBack gives up after a few tries, since a box that takes further orders can still be mended.
func (a *Agent) rollBack(ctx context.Context, t trial, verdict string) {
	const tries = 3
	t.Verdict = a.redact(verdict)
	_ = a.remember(func(m *memory) { m.Trial = &t }) // rolling back may well make the room that this lacks
	change := config.Change{
		Remove: t.Added, Origin: Origin, Author: t.Result.Signer,
		Note: fmt.Sprintf("Rolled back from bundle %d: %s", t.Bundle.Sequence, shorten(t.Verdict, longestWarning)),
	}
	for try := 1; ctx.Err() == nil; try++ {
		var err error
		if t.Back == 0 {
			_, err = a.Store.RollbackAll(ctx, change)
		} else {
			_, err = a.Store.Rollback(ctx, t.Back, change)
		}
		if err == nil {
			a.end(t, remote.RolledBack, verdict)
			return
		}
		if try == tries && ctx.Err() == nil {
			a.end(t, remote.Failed, fmt.Sprintf("%s; and the box cannot roll back: %v", verdict, err))
			return
		}
		pause(ctx, lookEvery, nil)
	}
}

package agent

import (
	"context"

	"gateway/internal/appliance"
	"gateway/internal/remote"
)

// update notes the order as taken first, so that a retained one is not repeated after the box has fallen back.
func (a *Agent) update(ctx context.Context, o *order) {
	a.conclude(o.result, remote.Installing, "", nil)
	err := a.remember(func(*memory) {}) // conclude does not say whether it could save
	if err == nil {
		_, err = a.Install(ctx, o.URL)
	}
	switch {
	case err == nil:
		a.conclude(o.result, remote.OnTrial, "the box restarts", nil)
	case ctx.Err() == nil:
		a.conclude(o.result, remote.Failed, err.Error(), nil)
	}
}

// followUpdate reports how an update has ended, which is known only after a restart.
func (a *Agent) followUpdate(ctx context.Context) {
	result := a.recall().Update
	if result == nil || result.Outcome.Final() {
		return
	}
	state, err := a.System(ctx)
	switch last := state.Last; {
	case err != nil:
	case last != nil && last.Outcome == appliance.Pending:
		if result.Outcome != remote.OnTrial {
			a.conclude(*result, remote.OnTrial, "", nil)
		}
	case last == nil || result.Outcome == remote.Installing:
		a.conclude(*result, remote.Failed, "the gateway stopped before the update was installed", nil)
	case last.Outcome == appliance.Kept:
		a.conclude(*result, remote.Applied, "version "+last.Version, nil)
	default:
		a.conclude(*result, remote.RolledBack, last.Reason, nil)
	}
}

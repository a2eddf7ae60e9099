package connectors

import (
	"time"

	"gateway/internal/health"
)

// stale is the reason under which commands that came too late are dropped.
const stale = "stale"

// Commands is the setting of every sink that acts on a machine. Embed it.
type Commands struct {
	MaxAge time.Duration `setting:"max_age,neutral" default:"10s" doc:"A command is dropped as stale if it has waited in the buffer for longer than this, or if its own time lies further back."`
}

// DropStale reports whether it is too late to act on an event. If so it drops
// the event from outcome, and raises a warning that ClearStale withdraws.
func (c Commands) DropStale(output *Output, outcome *Outcome, health health.Reporter) bool {
	// Waited holds whatever the clocks say. The event's own age shows a backlog that waited at a broker.
	age := time.Since(time.Unix(0, output.Time))
	if max(output.Waited, age) <= c.MaxAge {
		return false
	}
	if outcome.Drop(stale); outcome.Dropped[stale] > 1 {
		return true
	}
	if output.Waited > c.MaxAge {
		health.Warn(stale, "dropped a command that had waited for %v; max_age is %v", output.Waited.Round(time.Millisecond), c.MaxAge)
	} else {
		health.Warn(stale, "dropped a command whose time lies %v back; max_age is %v. Unless it is from a backlog, check the device's clock",
			age.Round(time.Millisecond), c.MaxAge)
	}
	return true
}

// ClearStale withdraws the warning, if a Write has dropped nothing as stale.
func (Commands) ClearStale(outcome Outcome, health health.Reporter) {
	if outcome.Dropped[stale] == 0 {
		health.Clear(stale)
	}
}

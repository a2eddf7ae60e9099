package connectors

import (
	"time"

	"gateway/internal/health"
)

// Stale is the reason under which commands that came too late are dropped.
const Stale = "stale"

// Commands is the setting of every sink that acts on a machine. Embed it.
type Commands struct {
	MaxAge time.Duration `setting:"max_age,neutral" default:"10s" doc:"A command is dropped as stale if it has waited in the buffer for longer than this, or if its own time lies further back."`
}

// DropStale reports whether it is too late to act on an event. If so it counts
// the event in outcome, and raises a warning that ClearStale withdraws.
func (c Commands) DropStale(output *Output, outcome *Outcome, health health.Reporter) bool {
	// Waited holds whatever the clocks say. The event's own age shows a backlog that waited at a broker.
	age := time.Since(time.Unix(0, output.Time))
	if max(output.Waited, age) <= c.MaxAge {
		return false
	}
	if outcome.Dropped == nil {
		outcome.Dropped = map[string]int{}
	}
	if outcome.Dropped[Stale]++; outcome.Dropped[Stale] > 1 {
		return true
	}
	if output.Waited > c.MaxAge {
		health.Warn(Stale, "dropped a command that had waited for %v; max_age is %v", output.Waited.Round(time.Millisecond), c.MaxAge)
	} else {
		health.Warn(Stale, "dropped a command whose time lies %v back; max_age is %v. Unless it is from a backlog, check the device's clock",
			age.Round(time.Millisecond), c.MaxAge)
	}
	return true
}

// ClearStale withdraws the warning. Call it after a Write that dropped nothing.
func (Commands) ClearStale(health health.Reporter) { health.Clear(Stale) }

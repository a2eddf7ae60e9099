package opcua

import (
	"context"
	"fmt"
	"math"
	"time"

	"gateway/internal/event"
)

// audit tells a quiet subscription from one that sends keep-alives but no longer watches its nodes.
type audit struct {
	// every is well above the time that a change takes to be reported.
	every time.Duration
	// since is when a change was last reported, or the nodes were last read.
	since time.Time
	// suspect says that this reading showed a change.
	suspect bool
}

// checkQuiet reads the nodes when nothing has been reported for a while. It
// fails if they have changed, and that is still unreported by the next time.
func (s *subscription) checkQuiet(ctx context.Context) error {
	if time.Since(s.audit.since) < s.audit.every {
		return nil
	}
	nodes, reads := s.readable()
	results, err := s.session.read(ctx, reads)
	var changed *node
	for i, result := range results {
		if now, _ := valueOf(result); isChange(nodes[i].value, now, s.source.Deadband) {
			changed = nodes[i]
		}
	}
	if changed != nil && s.audit.suspect {
		return fmt.Errorf("the subscription no longer reports changes: %s at %s has changed unreported", changed.field, changed.name)
	}
	s.audit.since, s.audit.suspect = time.Now(), changed != nil
	return err
}

// isChange is true of what a subscription must report.
func isChange(held, now event.Value, deadband float64) bool {
	a, isNumber := held.Number()
	b, staysNumber := now.Number()
	if deadband > 0 && isNumber && staysNumber && held.Kind() != event.KindBool {
		return math.Abs(a-b) > deadband
	}
	return !now.Missing() && !event.Equal(held, now)
}

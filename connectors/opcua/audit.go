package opcua

import (
	"context"
	"fmt"
	"math"
	"time"

	"gateway/internal/event"
)

// busyFactor spaces out the audits while changes are reported, since then only single nodes can have gone blind.
const busyFactor = 6

// audit tells a quiet node from one that the subscription no longer watches, while its keep-alives go on.
type audit struct {
	// every is well above the time that a change takes to be reported.
	every time.Duration
	// read is when the nodes were last read, and reported when a change last came.
	read, reported time.Time
}

func (a audit) isDue() bool {
	return time.Since(a.read) >= a.every && (time.Since(a.reported) >= a.every || time.Since(a.read) >= busyFactor*a.every)
}

// checkNodes reads the nodes now and then. It fails if one has changed, and that is still unreported by the next time.
func (s *subscription) checkNodes(ctx context.Context) error {
	if !s.audit.isDue() {
		return nil
	}
	nodes, reads := s.readable()
	results, err := s.session.read(ctx, reads)
	for i, result := range results {
		n := nodes[i]
		now, _ := valueOf(result)
		changed := isChange(n.value, now, s.source.Deadband)
		if changed && n.suspect {
			return fmt.Errorf("the subscription no longer reports changes: %s at %s has changed unreported", n.field, n.name)
		}
		n.suspect = changed
	}
	s.audit.read = time.Now()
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

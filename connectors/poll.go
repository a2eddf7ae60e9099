package connectors

import (
	"context"
	"time"
)

// Poll delivers what read returns, at once and then at every interval, until
// read fails or ctx ends. The source counts as connected from its first answer.
func Poll(ctx context.Context, intake Intake, every time.Duration, read func(context.Context) (Message, error)) error {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	var lasting map[Fault]bool
	for first := true; ; first = false {
		message, err := read(ctx)
		if err != nil {
			return err
		}
		if first {
			intake.Connected()
		}
		lasting = tellOnce(message.Faults, lasting)
		intake.Deliver(message)
		intake.CaughtUp(every)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tellOnce takes the detail from the faults that the poll before had too, and returns this one's. A broken
// sensor would otherwise be stored with the rejects at each poll, which wears the flash and pushes out all others.
func tellOnce(faults []Fault, before map[Fault]bool) map[Fault]bool {
	now := make(map[Fault]bool, len(faults))
	for i, fault := range faults {
		if now[fault] = true; before[fault] {
			faults[i].Detail = ""
		}
	}
	return now
}

// Pause waits for as long as a device needs, unless ctx ends first.
func Pause(ctx context.Context, duration time.Duration) error {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

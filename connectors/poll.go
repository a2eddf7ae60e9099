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
	for first := true; ; first = false {
		message, err := read(ctx)
		if err != nil {
			return err
		}
		if first {
			intake.Connected()
		}
		intake.Deliver(message)
		intake.CaughtUp(every)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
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

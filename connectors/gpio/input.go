package gpio

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"periph.io/x/conn/v3/gpio"

	"gateway/internal/event"
	"gateway/internal/health"
)

const (
	defaultDebounce = 10 * time.Millisecond
	// glance is the longest wait for an edge, since a wait cannot be safely interrupted.
	glance = 100 * time.Millisecond
	// restlessAfter is how many debounce times a signal may go on changing before that is reported.
	restlessAfter = 20
)

// input is a claimed pin, and what has been seen on it.
type input struct {
	inputSettings
	name     event.Name
	pin      gpio.PinIO
	health   health.Reporter
	debounce time.Duration
	on       atomic.Bool
	total    atomic.Int64
}

// countsEdges says that each edge is a pulse. The kernel queues edges, so a
// pulse is counted even if it is over before its level could be read.
func (in *input) countsEdges() bool { return in.Mode == modeCount && in.debounce == 0 }

func (in *input) configure() error {
	in.debounce = *cmp.Or(in.Debounce, new(defaultDebounce))
	edge := gpio.BothEdges
	switch {
	case in.Mode == modeLevel:
		edge = gpio.NoEdge
	case in.countsEdges() && in.Invert:
		edge = gpio.FallingEdge
	case in.countsEdges():
		edge = gpio.RisingEdge
	}
	pull := map[string]gpio.Pull{"": gpio.PullNoChange, "up": gpio.PullUp, "down": gpio.PullDown}[in.Pull]
	if err := in.pin.In(pull, edge); err != nil {
		return err
	}
	in.on.Store(in.read())
	return nil
}

func (in *input) read() bool { return bool(in.pin.Read()) != in.Invert }

// watch follows the pin until ctx ends or the pin fails. It calls changed at each edge that is to be reported.
func (in *input) watch(ctx context.Context, changed func()) error {
	for ctx.Err() == nil {
		edge, err := in.await(ctx, glance)
		if err != nil {
			return err
		}
		if !edge {
			continue
		}
		if in.countsEdges() {
			in.total.Add(1)
			continue
		}
		if err := in.settle(ctx); err != nil {
			return err
		}
		switch on := in.read(); {
		case in.on.Swap(on) == on:
		case in.Mode != modeCount:
			changed()
		case on:
			in.total.Add(1)
		}
	}
	return ctx.Err()
}

// settle returns once there has been no edge for the debounce time.
func (in *input) settle(ctx context.Context) error {
	began, warned := time.Now(), false
	for last := began; ; {
		left := in.debounce - time.Since(last)
		if left <= 0 {
			break
		}
		edge, err := in.await(ctx, min(left, glance))
		if err != nil {
			return err
		}
		if edge {
			last = time.Now()
		}
		if !warned && last.Sub(began) > restlessAfter*in.debounce {
			warned = true
			in.health.Warn("restless "+in.Pin, "%s has changed faster than its debounce of %v for a while, and such pulses are not seen; "+
				"lower debounce, or set pull if the pin floats", in.Pin, in.debounce)
		}
	}
	in.health.Clear("restless " + in.Pin)
	return nil
}

// await waits for an edge. periph tells a failure from a time-out only by returning early.
func (in *input) await(ctx context.Context, patience time.Duration) (edge bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	began := time.Now()
	if edge = in.pin.WaitForEdge(patience); !edge && time.Since(began) < patience/2 {
		return false, fmt.Errorf("cannot wait for edges on %s; if it has no interrupt, use `mode: level`", in.Pin)
	}
	return edge, nil
}

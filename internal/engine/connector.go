package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/health"
)

// Pauses between attempts. They stay short, because a broker's queue fills meanwhile.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// steadyAfter is how long a connection must have held for the pauses to start short again.
	steadyAfter = 5 * time.Second
)

// connector is what sources and sinks have in common.
type connector struct {
	identity
	part   string
	zone   *time.Location
	health health.Reporter
	log    *slog.Logger
	notes  connectors.Notes
	memory connectors.Memory
	runner runner

	connected atomic.Bool
	// changed is when connected last did, in nanoseconds since the epoch.
	changed atomic.Int64
	outages atomic.Uint64
}

// identity is all that a connector is built from.
type identity struct {
	name, kind, gateway, zoneName string
	settings                      any
}

func (e *Engine) newConnector(cfg *config.Config, family, name, kind string, settings any) *connector {
	c := &connector{
		identity: identity{name: name, kind: kind, gateway: string(cfg.Name), zoneName: cfg.Zone().String(), settings: settings},
		part:     family + name, zone: cfg.Zone(), health: e.health.Part(family + name), log: e.log,
	}
	c.changed.Store(time.Now().UnixNano())
	return c
}

func (c *connector) base() *connector { return c }

func (e *Engine) env(c *connector) connectors.Env {
	return connectors.Env{Gateway: c.gateway, Name: c.name, BoxID: e.boxID, DataDir: e.dataDir, Zone: c.zone, Health: c.health, Notes: &c.notes}
}

func (c *connector) markUp() {
	if !c.connected.Swap(true) {
		c.changed.Store(time.Now().UnixNano())
		c.health.Clear("down")
		c.log.Info(c.part + ": connected")
	}
}

// markDown takes the cause, or nil when the connector was told to stop.
func (c *connector) markDown(cause error) {
	if c.connected.Swap(false) {
		c.changed.Store(time.Now().UnixNano())
		if cause != nil {
			c.outages.Add(1)
		}
	}
	if cause != nil {
		c.health.Warn("down", "down, and trying again: %v", cause)
	}
}

// keepConnected calls attempt again and again, until ctx ends.
func (c *connector) keepConnected(ctx context.Context, attempt func(context.Context) error, ended func()) {
	pauses := newPauses()
	for ctx.Err() == nil {
		began := time.Now()
		err := contained(func() error { return attempt(ctx) })
		if c.connected.Load() && time.Since(began) > steadyAfter {
			pauses.Reset()
		}
		if ctx.Err() != nil {
			err = nil
		} else if err == nil {
			err = errors.New("the connection ended")
		}
		c.markDown(err)
		ended()
		pause := pauses.NextBackOff()
		if asked, ok := errors.AsType[retryAfter](err); ok {
			pause = max(pause, asked.RetryAfter())
		}
		sleep(ctx, pause)
	}
}

// retryAfter is an error that says how long to stay away.
type retryAfter interface {
	error
	RetryAfter() time.Duration
}

func newPauses() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 1.5, RandomizationFactor: 0.3}
}

// contained keeps a fault in one connector from ending the gateway.
func contained(work func() error) (err error) {
	defer connectors.Contain(func(fault error) { err = fault })
	return work()
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}

// runner is a goroutine that can be stopped, and started again.
type runner struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// start does nothing if the runner runs.
func (r *runner) start(run func(context.Context)) {
	if r.cancel != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	r.cancel, r.done = cancel, done
	go func() {
		defer close(done)
		run(ctx)
	}()
}

func stopAll(runners ...*runner) {
	for _, r := range runners {
		if r.cancel != nil {
			r.cancel()
		}
	}
	for _, r := range runners {
		if r.cancel != nil {
			<-r.done
			r.cancel = nil
		}
	}
}

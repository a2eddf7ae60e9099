// Package engine is the daemon: it keeps sources and sinks connected, runs the
// flow, and commits. One goroutine owns the flow and the ledger; every
// connector has a goroutine of its own, and reaches that one through the intake.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"gateway/buffer"
	"gateway/config"
	"gateway/internal/health"
	"gateway/internal/ledger"
)

const (
	// tickEvery is how often time passes for the steps that care.
	tickEvery = 250 * time.Millisecond
	// reviewEvery is how often the health of the flow and the buffer is looked at.
	reviewEvery = time.Second
	// farewell is how long a stopping gateway lets its connected sinks catch up.
	farewell = 2 * time.Second
	// ownPart is the engine's name in warnings.
	ownPart = "gateway"
)

// ErrStopped is the answer of an engine that no longer runs.
var ErrStopped = errors.New("the gateway is stopping")

// Options are an engine's surroundings.
type Options struct {
	DataDir string
	Log     *slog.Logger
	// Format, unless 0, is the newest format of the buffer that may be written.
	Format int

	// clock stands in for the box's in tests.
	clock *clock
}

// Engine is a gateway with its data folder open.
type Engine struct {
	log     *slog.Logger
	health  *health.Board
	ledger  *ledger.Ledger
	buffer  *buffer.Buffer
	refused *refused
	clock   *clock
	intake  *intake
	config  atomic.Pointer[config.Config]
	calls   chan func()
	stopped chan struct{}
	started time.Time
	// boxID and dataDir are empty while a configuration is only checked.
	boxID, dataDir string

	// These belong to the goroutine of Run.
	*plant
	journal              journal
	committer            committer
	disk                 disk
	gaps                 gaps
	calendar             calendar
	suspects             suspects
	lastTick, lastReview time.Duration
}

// Check finds every mistake in a configuration, without touching the network or any data.
func Check(cfg *config.Config) error {
	e := newEngine(cfg, Options{Log: slog.New(slog.DiscardHandler)})
	e.assemble(cfg)
	return cfg.Err()
}

func newEngine(cfg *config.Config, options Options) *Engine {
	e := &Engine{
		log: options.Log, ledger: ledger.New(), clock: cmp.Or(options.clock, newClock()), plant: &plant{}, committer: committer{parked: map[string]buffer.Position{}},
		calls: make(chan func()), stopped: make(chan struct{}), started: time.Now(),
	}
	e.config.Store(cfg)
	e.health, e.intake = health.NewBoard(e.log, e.redact), newIntake(e.clock)
	return e
}

// Open builds a configuration, and restores what the data folder holds.
func Open(cfg *config.Config, options Options) (*Engine, error) {
	if cfg.Err() != nil {
		return nil, Check(cfg)
	}
	e := newEngine(cfg, options)
	var err error
	if e.buffer, err = openBuffer(options.DataDir, options.Format); err != nil {
		return nil, err
	}
	e.refused = newRefused(options.DataDir, options.Format)
	e.boxID, e.dataDir = e.buffer.ID(), options.DataDir
	e.plant = e.assemble(cfg)
	if err = cfg.Err(); err == nil {
		err = e.restore()
	}
	if err != nil {
		return nil, errors.Join(err, e.closeFolder())
	}
	return e, nil
}

func openBuffer(dir string, format int) (*buffer.Buffer, error) {
	b, err := buffer.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := b.WriteAtMost(cmp.Or(format, buffer.Format)); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (e *Engine) closeFolder() error { return errors.Join(e.refused.close(), e.buffer.Close()) }

// Health returns the list of warnings, to which other parts of the daemon may add.
func (e *Engine) Health() *health.Board { return e.health }

func (e *Engine) redact(text string) string { return e.config.Load().Redact(text) }

// Run works until ctx ends, then commits what it has and closes the data folder.
func (e *Engine) Run(ctx context.Context) error {
	defer close(e.stopped)
	e.lastTick = e.clock.now().elapsed
	e.suspects = openSuspects(e.dataDir)
	e.flow.KeepRecent(nil)
	e.review()
	e.start()
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		select {
		case <-e.intake.wake:
		case <-timer.C:
		case call := <-e.calls:
			call()
		case <-ctx.Done():
		}
		timer.Reset(e.work())
	}
	err := e.stop()
	e.suspects.close()
	return errors.Join(err, e.closeFolder())
}

// work does whatever is due, and returns how long that leaves until the next thing is.
func (e *Engine) work() time.Duration {
	now := e.clock.now()
	if e.tickDue() <= now.elapsed || e.commitDue() <= now.elapsed || e.intake.pressing() {
		e.process()
	}
	if e.tickDue() <= now.elapsed {
		e.tick()
	}
	if e.commitDue() <= now.elapsed {
		_ = e.commit() // a failure is a warning, and is retried
	}
	if e.lastReview+reviewEvery <= now.elapsed {
		e.review()
	}
	if e.resendDue() {
		e.resendSome()
		return 0
	}
	return min(e.tickDue(), e.commitDue(), e.lastReview+reviewEvery) - e.clock.now().elapsed
}

// never is a time that does not come.
const never = time.Duration(1<<63 - 1)

func (e *Engine) tickDue() time.Duration {
	if !e.ticks || e.paused() {
		return never
	}
	return e.lastTick + tickEvery
}

func (e *Engine) stop() error {
	// The first commit is acknowledged while the sources are still connected.
	_ = e.settle()
	stopAll(e.sourceRunners()...)
	if e.settle() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		for _, s := range e.sinks {
			s.awaitDrained(ctx)
		}
	}
	stopAll(e.sinkRunners()...)
	e.journal.abandon()
	return e.settle()
}

// settle processes and commits everything now.
func (e *Engine) settle() error {
	if e.committer.failed != nil {
		if err := e.commit(); err != nil {
			return err
		}
	}
	e.process()
	return e.commit()
}

// Alive returns once the engine has come round to its next piece of work, as it does also while paused.
func (e *Engine) Alive(ctx context.Context) error { return e.call(ctx, func() {}) }

// call runs work on the goroutine of Run, and waits for it.
func (e *Engine) call(ctx context.Context, work func()) error {
	done := make(chan struct{})
	select {
	case e.calls <- func() { defer close(done); work() }:
		<-done
		return nil
	case <-e.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Package heartbeat is a source that makes its own events, at a steady rate.
package heartbeat

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Source describes the `heartbeat` source.
var Source = spec.Describe(spec.About{
	Name: "heartbeat",
	Doc: "Emits `elapsed`, in seconds from 0: at once, and then at every interval. After a restart it counts on. " +
		"In a replay it starts at the epoch, and a `limit` step must end it.",
	Example: "every: 1s",
}, func(s *settings, _ connectors.Env) (connectors.Source, error) {
	return &source{every: s.Every}, nil
})

type settings struct {
	Every time.Duration `setting:"every" default:"1s" min:"1us" doc:"The time between events."`
}

var elapsedName = event.NewName("elapsed")

type source struct {
	every time.Duration
	// next is the elapsed time of the first beat that is not admitted yet.
	next atomic.Int64
}

func (s *source) beat(elapsed time.Duration, at int64) connectors.Message {
	e := &event.Event{Time: at, Fields: []event.Field{{Name: elapsedName, Value: event.Float(float64(elapsed) / 1e9)}}}
	return connectors.Message{Event: e, Receipt: uint64(elapsed + s.every)}
}

// Run beats until ctx ends. Beats that the engine has held up are made up for.
func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	intake.Connected()
	elapsed := time.Duration(s.next.Load())
	zero, timer := time.Now().Add(-elapsed), time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		intake.Deliver(s.beat(elapsed, event.NoTime))
		intake.CaughtUp(s.every)
		elapsed += s.every
		timer.Reset(elapsed - time.Since(zero))
	}
}

// Admit notes how far the beats have come.
func (s *source) Admit(m *connectors.Message) bool {
	s.next.Store(int64(m.Receipt))
	return true
}

// Save writes where to go on.
func (s *source) Save(w *codec.Writer, _ bool) { w.Int(s.next.Load()) }

// Load reads where to go on.
func (s *source) Load(r *codec.Reader) { s.next.Store(r.Int()) }

// Committed has nobody to acknowledge to.
func (s *source) Committed() {}

// Open plays the beats from the epoch on.
func (s *source) Open(bool) (connectors.Tape, error) {
	return &tape{s, time.Duration(s.next.Load())}, nil
}

// Playback says that the beats never run out.
func (s *source) Playback() connectors.Playback { return connectors.Playback{Endless: true} }

type tape struct {
	source  *source
	elapsed time.Duration
}

func (t *tape) Next() (connectors.Message, error) {
	if t.elapsed > spec.MaxDuration {
		return connectors.Message{}, io.EOF
	}
	beat := t.source.beat(t.elapsed, int64(t.elapsed))
	t.elapsed += t.source.every
	return beat, nil
}

func (t *tape) Close() error { return nil }

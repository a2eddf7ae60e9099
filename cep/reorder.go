package cep

import (
	"errors"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
)

// Reorder describes the `reorder` step.
var Reorder = spec.Describe(spec.About{
	Name:    "reorder",
	Doc:     "Sorts events by time, by holding each back until no earlier one is expected.",
	Example: "reorder: {wait: 10s, adjust: 1m, by: machine}",
}, newReorder)

type reorderSettings struct {
	Wait   time.Duration `setting:"wait" default:"5s" min:"0" doc:"An event up to this far behind the newest is put in its place."`
	Adjust time.Duration `setting:"adjust" min:"0" doc:"An event further behind than wait, but no further than this, gets the time newest − wait. Beyond that it is late."`
	processing.By
}

type reorder struct {
	timeline.Instant
	env  *processing.Env
	line *timeline.Timeline[sorting]
	// slack is how much further than the wait an event may be behind.
	slack     int64
	restamped *ledger.Counter
	pool      timeline.Pool
}

type sortingKey = timeline.Key[sorting]

type sorting struct {
	queue timeline.Queue
	// released is the time of the last event passed on, if there is one.
	released    int64
	hasReleased bool
}

func (s *sorting) holds() (earliest int64, holds bool) { return s.queue.Earliest(), s.queue.Len() > 0 }

func (s *sorting) count() (items, events int) { return s.queue.Len(), s.queue.Len() }

func (s *sorting) save(w *codec.Writer, events *event.Encoder) {
	w.Int(s.released)
	w.Bool(s.hasReleased)
	s.queue.Save(w, events)
}

func (s *sorting) load(r *codec.Reader, events *event.Decoder) {
	s.released, s.hasReleased = r.Int(), r.Bool()
	s.queue.Load(r, events)
}

func newReorder(s *reorderSettings, env *processing.Env) (processing.Step, error) {
	if s.Adjust > 0 && s.Adjust < s.Wait {
		return nil, spec.Errorf("adjust", "adjust counts from the newest event, as wait does, so it must be at least %v", s.Wait)
	}
	r := &reorder{env: env, slack: int64(max(0, s.Adjust-s.Wait)), restamped: env.Account.Counter("restamped")}
	r.line = timeline.New(env, r, timeline.Options[sorting]{
		By: s.By.By, Wait: s.Wait, Disorder: s.Adjust, Cure: "raise `wait` or `adjust`, or give each device its own time with `by`",
	})
	return r.line, errors.Join(notTooLong("wait", s.Wait), notTooLong("adjust", s.Adjust))
}

// Floor implements timeline.Handler.
func (r *reorder) Floor(_ *sortingKey, mark int64) int64 { return mark - r.slack }

// Accept implements timeline.Handler.
func (r *reorder) Accept(k *sortingKey, e *event.Event, at int64) {
	s, earliest := &k.State.Data, r.line.Firm(k)
	if s.hasReleased {
		earliest = max(earliest, s.released)
	}
	if at < earliest && r.slack > 0 {
		e.Time, e.AtEnd = earliest, false
		r.restamped.N++
	}
	r.line.Keys().Tag(e)
	s.queue.Push(&r.pool, e.Time, e)
}

// Due implements timeline.Handler.
func (r *reorder) Due(k *sortingKey) int64 { return k.State.Data.queue.Due() }

// Advance implements timeline.Handler.
func (r *reorder) Advance(k *sortingKey, mark int64) {
	for s := &k.State.Data; s.queue.Ready(mark); {
		next := s.queue.Pop(&r.pool)
		if s.released, s.hasReleased = next.At, true; r.slack == 0 {
			k.State.Closed = next.At
		}
		r.env.Next.Event(next.Event)
	}
}

// Flush implements timeline.Handler.
func (r *reorder) Flush(k *sortingKey) {
	r.Advance(k, timeline.Never)
	k.State.Data = sorting{}
}

// Holds implements timeline.Handler.
func (r *reorder) Holds(k *sortingKey) (earliest int64, holds bool) { return k.State.Data.holds() }

// Count implements timeline.Handler.
func (r *reorder) Count(k *sortingKey) (items, events int) { return k.State.Data.count() }

// SaveKey implements timeline.Handler.
func (r *reorder) SaveKey(k *sortingKey, w *codec.Writer, events *event.Encoder) {
	k.State.Data.save(w, events)
}

// LoadKey implements timeline.Handler.
func (r *reorder) LoadKey(k *sortingKey, reader *codec.Reader, events *event.Decoder) {
	k.State.Data.load(reader, events)
}

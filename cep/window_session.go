package cep

import (
	"errors"

	"gateway/cep/aggregate"
	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
	"gateway/processing/expr"
)

// sessions is the windows that the data itself opens and closes: sessions, cycles and batches.
type sessions struct {
	*results
	timeline.Instant
	keys             *processing.Keyed[timeline.Track[session]]
	gap, max, maxAge int64
	while, changes   expr.Eval
	outside          *ledger.Counter
	pool             timeline.Pool
}

type sessionKey = timeline.Key[session]

type session struct {
	// queue sorts the events that have not had their wait yet.
	queue timeline.Queue
	// holds and batch are the last known values of `while` and `changes`.
	holds bool
	batch event.Value

	open bool
	// last is the time of the latest event, even if that was outside a cycle.
	first, last int64
	fold        aggregate.Fold
	// standing brings values that are sent on change from one window into the next.
	standing aggregate.Standing
}

func newSessions(s *windowSettings, results *results) (processing.Step, error) {
	w := &sessions{results: results, gap: int64(s.Gap), max: int64(s.Max), maxAge: int64(s.MaxAge), outside: results.env.Dropped("outside a cycle")}
	var whileErr, changesErr error
	if s.While != "" {
		w.while, whileErr = w.env.CompileLasting("while", s.While)
	}
	if s.Changes != "" {
		w.changes, changesErr = w.env.CompileLasting("changes", s.Changes)
	}
	line := timeline.New(w.env, w, timeline.Options[session]{By: s.By.By, Wait: s.wait(), Disorder: s.Gap, Cure: waitCure, Writes: w.plan.Writes})
	if w.keys = line.Keys(); s.MaxAge > 0 {
		w.keys.Grace = s.MaxAge + s.wait()
	} else if w.plan.Weighs() || w.changes != nil || w.while != nil && s.Max > 0 {
		line.Carries, w.keys.Cure = carries, "set `max_age` if keys don't come back, as each keeps the values that it last sent"
	}
	return line, errors.Join(whileErr, changesErr)
}

func carries(k *sessionKey) bool {
	s := &k.State.Data
	return s.holds || !s.batch.Missing() || s.standing.Any()
}

// Accept implements timeline.Handler.
func (w *sessions) Accept(k *sessionKey, e *event.Event, at int64) {
	k.State.Data.queue.Push(&w.pool, at, e)
}

// Floor implements timeline.Handler. An open session takes an event that is too late to be sorted in, if it needs no order.
func (w *sessions) Floor(k *sessionKey, mark int64) int64 {
	if s := &k.State.Data; s.open && w.needsNoOrder() {
		if w.max > 0 {
			return min(mark, s.first)
		}
		return min(mark, s.first-w.gap)
	}
	return mark
}

func (w *sessions) needsNoOrder() bool { return w.while == nil && w.changes == nil && !w.plan.Weighs() }

// deadline returns the mark at which time alone ends the open session.
func (w *sessions) deadline(s *session) int64 {
	deadline := int64(timeline.Never)
	if s.open && w.gap > 0 {
		deadline = s.last + w.gap + 1
	}
	if s.open && w.max > 0 {
		deadline = min(deadline, s.first+w.max)
	}
	return deadline
}

// Due implements timeline.Handler.
func (w *sessions) Due(k *sessionKey) int64 {
	return min(w.deadline(&k.State.Data), k.State.Data.queue.Due())
}

// Advance implements timeline.Handler.
func (w *sessions) Advance(k *sessionKey, mark int64) {
	s := &k.State.Data
	for s.queue.Ready(mark) {
		queued := s.queue.Pop(&w.pool)
		w.expire(k, queued.At)
		w.take(k, queued.Event)
	}
	w.expire(k, mark)
}

// Flush implements timeline.Handler.
func (w *sessions) Flush(k *sessionKey) {
	s := &k.State.Data
	for s.queue.Len() > 0 {
		w.Advance(k, s.queue.Next())
	}
	w.close(k, s.last)
}

func (w *sessions) expire(k *sessionKey, now int64) {
	s := &k.State.Data
	deadline := w.deadline(s)
	if now < deadline {
		return
	}
	if k.State.Closed = max(k.State.Closed, deadline); deadline == s.first+w.max {
		w.close(k, deadline)
	} else {
		w.close(k, s.last)
		s.holds = false
	}
}

func (w *sessions) take(k *sessionKey, e *event.Event) {
	s := &k.State.Data
	if e.Time-s.last > max(timeline.LongestHold, w.gap) {
		w.close(k, s.last)
	}
	if !s.open && w.maxAge > 0 && e.Time-s.last > w.maxAge {
		s.holds, s.batch, s.standing = false, event.Value{}, nil
	}
	row := w.plan.Read(e, e.Time)
	w.plan.Stand(&s.standing, row)
	if !w.needsNoOrder() {
		k.State.Closed = max(k.State.Closed, e.Time)
	}
	if w.changes != nil {
		if batch := w.changes(e); !batch.Missing() {
			if !s.batch.Missing() && !event.Equal(batch, s.batch) {
				w.close(k, e.Time)
			}
			s.batch = batch
		}
	}
	if w.while != nil {
		if holds := w.while(e); !holds.Missing() {
			s.holds = holds.True()
		}
		if !s.holds {
			w.close(k, e.Time)
			s.last = e.Time
			w.outside.N++
			return
		}
	}
	if !s.open {
		s.open, s.first, s.last, s.fold = true, e.Time, e.Time, w.plan.NewFold()
	}
	s.first, s.last = min(s.first, e.Time), max(s.last, e.Time)
	w.fold(&s.fold, s.fold.Items(), e, row)
}

// close emits the open session, if there is one. Its last values hold until the given time.
func (w *sessions) close(k *sessionKey, until int64) {
	s := &k.State.Data
	if !s.open {
		return
	}
	w.plan.Write(&s.fold, aggregate.Bounds{Start: s.first, End: s.last, From: s.first, Until: until}, w.begin(s.last, w.keys.Fields(k)))
	w.plan.Recycle(s.fold)
	s.open, s.fold = false, aggregate.Fold{}
	w.send()
}

// Holds implements timeline.Handler.
func (w *sessions) Holds(k *sessionKey) (earliest int64, holds bool) {
	s := &k.State.Data
	if s.open {
		return s.last, true
	}
	return s.queue.Next(), s.queue.Len() > 0
}

// Count implements timeline.Handler.
func (w *sessions) Count(k *sessionKey) (items, events int) {
	s := &k.State.Data
	if s.open {
		items = 1 + s.fold.Items()
	}
	return items + s.queue.Len(), s.queue.Len()
}

// SaveKey implements timeline.Handler.
func (w *sessions) SaveKey(k *sessionKey, out *codec.Writer, events *event.Encoder) {
	s := &k.State.Data
	s.queue.Save(out, events)
	out.Bool(s.holds)
	s.batch.Save(out)
	s.standing.Save(out)
	out.Int(s.last)
	if out.Bool(s.open); s.open {
		out.Int(s.last - s.first)
		s.fold.Save(out)
	}
}

// LoadKey implements timeline.Handler.
func (w *sessions) LoadKey(k *sessionKey, r *codec.Reader, events *event.Decoder) {
	s := &k.State.Data
	s.queue.Load(r, events)
	s.holds, s.batch, s.standing = r.Bool(), event.LoadValue(r), w.plan.LoadStanding(r)
	if s.last, s.open = r.Int(), r.Bool(); s.open {
		s.first, s.fold = s.last-r.Int(), w.plan.NewFold()
		s.fold.Load(r)
	}
}

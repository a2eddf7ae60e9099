package engine

import (
	"slices"
	"sync"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
)

const (
	// keptSpans is how many boots without a clock are told apart.
	keptSpans = 256
	// longestWindow is how far a result's time may lie ahead of the clock.
	longestWindow = 367 * 24 * time.Hour
)

// estimatedField marks an event whose time is a guess.
var estimatedField = event.NewName("time_estimated")

// span is a stretch of provisional time, up to the next span, in one boot.
type span struct {
	from int64
	boot string
	// offset turns a provisional time into a true one: by a guess at first, exactly once learned.
	guess, offset int64
	learned       bool
}

// calendar turns the provisional times of a box whose clock was not set into true ones, on their way to a sink.
type calendar struct {
	spans spans
	// zero is the true time at which no time had elapsed, when it was last known.
	zero int64
	// stored are the committed spans. Sinks use only those, so that a repeat is identical.
	stored  spans
	storing sync.Mutex
}

type spans []span

func (c *calendar) committed() spans {
	c.storing.Lock()
	defer c.storing.Unlock()
	return c.stored
}

// store runs the commit that holds some spans. A sink that sees its events, sees those too.
func (c *calendar) store(next spans, commit func() error) error {
	if slices.Equal(next, c.stored) {
		return commit()
	}
	c.storing.Lock()
	defer c.storing.Unlock()
	if err := commit(); err != nil {
		return err
	}
	c.stored = next
	return nil
}

func (e *Engine) reviewCalendar(now moment) {
	c, warnings := &e.calendar, e.health.Part(ownPart)
	last := len(c.spans) - 1
	open := last >= 0 && c.spans[last].isOpen(e.clock.boot)
	switch {
	case now.wall >= plausible:
		if c.zero = now.wall - int64(now.elapsed); open {
			c.spans[last].offset, c.spans[last].learned, e.committer.soon = c.zero-provisional, true, true
			warnings.Clear("clock not set")
		}
		return
	case !open:
		from := provisional + int64(max(e.clock.elapsed, now.elapsed-2*reviewEvery))
		c.spans = append(c.spans[max(0, len(c.spans)+1-keptSpans):], span{from: from, boot: e.clock.boot, guess: max(c.zero, plausible) - provisional})
		e.committer.soon = true
	}
	warnings.Warn("clock not set", "the box does not know the time; rules run, and what is read gets its true time once the clock is set; check the time server")
}

func (s *span) isOpen(boot string) bool { return !s.learned && s.boot == boot }

// of returns the span of a time, or nil if it is not provisional.
func (all spans) of(t int64, now moment) *span {
	if len(all) == 0 || t < provisional || t > provisional+int64(now.elapsed+longestWindow) {
		return nil
	}
	i := len(all) - 1
	for i > 0 && all[i].from > t {
		i--
	}
	return &all[i]
}

// correct gives an event its true times, or the guessed ones and a mark.
func (all spans) correct(e *event.Event, guess bool, now moment) {
	estimated := false
	correct := func(t int64) int64 {
		switch s := all.of(t, now); {
		case s == nil:
			return t
		case s.learned && !guess:
			return t + s.offset
		default:
			estimated = true
			return t + s.guess
		}
	}
	e.Time = correct(e.Time)
	for i, field := range e.Fields {
		if field.Value.Kind() == event.KindTime {
			e.Fields[i].Value = event.Time(correct(field.Value.Time()))
		}
	}
	if estimated && e.Index(estimatedField) < 0 {
		e.Add(estimatedField, event.Bool(true))
	}
}

func (c *calendar) save(w *codec.Writer) {
	w.Int(c.zero)
	w.Len(len(c.spans))
	for _, s := range c.spans {
		w.Int(s.from)
		w.Text(s.boot)
		w.Int(s.guess)
		w.Int(s.offset)
		w.Bool(s.learned)
	}
}

func (c *calendar) load(r *codec.Reader) {
	c.zero = r.Int()
	c.spans = make(spans, r.Len())
	for i := range c.spans {
		c.spans[i] = span{from: r.Int(), boot: r.Text(), guess: r.Int(), offset: r.Int(), learned: r.Bool()}
	}
}

package processing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
)

const (
	// Keys are searched for quiet ones at this interval, and one is quiet no sooner than this.
	quietCheck = 5 * time.Second
	// unknownInterval stands for the interval of a key that has sent only once.
	unknownInterval = time.Minute
)

// grid is the `resample` step with `every`.
type grid struct {
	env           *Env
	every, maxGap int64
	linear        bool
	followed      bool
	wanted        *byName[bool]
	keys          *recent[series]
	folded, made  *ledger.Counter
	checked       time.Duration
	out           event.Event
	spare         [][]event.Field
}

// series is the readings of one key.
type series struct {
	started bool
	// newest is the latest reading's time, and interval its distance from the one before.
	newest, interval int64
	fields           tracks[taggedReading]
	// rows are the points from the time next on, which wait for a field's next reading.
	rows [][]event.Field
	next int64
	// jump is an event far from the others, held until the next shows whether its time is true.
	jump *event.Event
	// arrived is the quiet clock's time of the last event, and awaited says that later steps wait for this key.
	arrived time.Duration
	awaited bool
}

type taggedReading struct {
	reading
	tag bool
}

type seriesKey = Key[seen[series]]

func (g *grid) Event(e *event.Event) {
	hasReading := false
	for i := 0; i < len(e.Fields) && !hasReading; i++ {
		hasReading = g.wanted.at(i, e.Fields[i].Name)
	}
	if !hasReading {
		g.env.Dropped("nothing to resample").N++
		return
	}
	key, _ := g.keys.key(e)
	if key == nil {
		return
	}
	s := &key.State.state
	s.arrived = g.quietClock()
	if s.jump != nil && g.near(e.Time, s.newest) && (e.Time <= s.jump.Time || !g.near(e.Time, s.jump.Time)) {
		g.env.Reject("wild time", "its time is far from those before and after it", s.jump)
		s.jump = nil
	}
	g.acceptJump(key)
	if s.started && !g.near(e.Time, s.newest) {
		s.jump = new(e.Clone())
		return
	}
	g.add(key, e)
}

func (g *grid) near(a, b int64) bool { return uint64(max(a, b)-min(a, b)) <= uint64(g.maxGap) }

// acceptJump ends the series, and starts a new one with the held event.
func (g *grid) acceptJump(key *seriesKey) {
	if s := &key.State.state; s.jump != nil {
		g.emit(key, math.MaxInt64)
		jump := s.jump
		s.started, s.interval, s.jump, s.fields = false, 0, nil, tracks[taggedReading]{}
		g.add(key, jump)
	}
}

// gridFrom returns the first point at or after a time.
func (g *grid) gridFrom(time int64) int64 {
	past := time % g.every
	if past > 0 {
		return time - past + g.every
	}
	return time - past
}

func (g *grid) add(key *seriesKey, e *event.Event) {
	s := &key.State.state
	switch {
	case !s.started:
		s.started, s.newest, s.next = true, e.Time, g.gridFrom(e.Time)
	case e.Time < s.newest:
		g.env.Reject("late", "a later reading came first; `reorder` sorts readings", e)
		return
	case e.Time > s.newest:
		s.interval, s.newest = e.Time-s.newest, e.Time
	}
	g.folded.N++
	for i, field := range e.Fields {
		if g.wanted.at(i, field.Name) {
			last := s.fields.of(field.Name)
			g.bridge(s, field, last.reading, e.Time)
			*last = taggedReading{reading{e.Time, field.Value}, field.Tag}
		}
	}
	g.emit(key, g.settle(s))
	s.awaited = true
	g.promise(key)
}

// bridge fills a field's points from behind its last reading up to a new one.
func (g *grid) bridge(s *series, field event.Field, last reading, now int64) {
	value := field.Value
	if !last.value.Missing() && g.near(now, last.time) {
		for at := max(s.next, g.gridFrom(last.time+1)); at < now; at += g.every {
			if field.Value = last.value; g.linear {
				field.Value = between(last.value, value, float64(at-last.time)/float64(now-last.time))
			}
			g.put(s, at, field)
		}
	}
	if field.Value = value; now%g.every == 0 && now >= s.next {
		if g.linear {
			field.Value = between(value, value, 0)
		}
		if last.time == now && !last.value.Missing() {
			row := g.row(s, now)
			*row = slices.DeleteFunc(*row, func(earlier event.Field) bool { return earlier.Name == field.Name })
		}
		g.put(s, now, field)
	}
}

func (g *grid) row(s *series, at int64) *[]event.Field {
	i := int((at - s.next) / g.every)
	for len(s.rows) <= i {
		var row []event.Field
		if n := len(g.spare); n > 0 {
			row, g.spare = g.spare[n-1], g.spare[:n-1]
		}
		s.rows = append(s.rows, row)
	}
	return &s.rows[i]
}

func (g *grid) put(s *series, at int64, field event.Field) {
	if row := g.row(s, at); !field.Value.Missing() {
		*row = append(*row, field)
	}
}

// settle returns the time up to which the points are complete. A field that the newest event
// lacks is waited for if it is to be interpolated, and otherwise carried forward.
func (g *grid) settle(s *series) (complete int64) {
	complete = s.newest
	for _, track := range s.fields.all {
		if last := track.value; last.time < s.newest && g.interpolates(last.value) && g.near(s.newest, last.time) {
			complete = min(complete, last.time)
		}
	}
	return complete
}

func (g *grid) interpolates(value event.Value) bool { return g.linear && isQuantity(value) }

// emit sends the points up to a time.
func (g *grid) emit(key *seriesKey, until int64) {
	s := &key.State.state
	sent := 0
	for ; s.next <= min(until, s.newest); s.next += g.every {
		g.out.Reset(s.next)
		g.out.Fields = append(g.out.Fields, g.keys.Fields(key)...)
		bare := len(g.out.Fields)
		if sent < len(s.rows) {
			g.out.Fields = append(g.out.Fields, s.rows[sent]...)
			if len(g.spare) < usualGapSteps {
				g.spare = append(g.spare, s.rows[sent][:0])
			}
			sent++
		}
		for _, track := range s.fields.all {
			if last := track.value; last.time < s.next && !g.interpolates(last.value) && g.near(s.newest, last.time) {
				g.out.Fields = append(g.out.Fields, event.Field{Name: track.name, Value: last.value, Tag: last.tag})
			}
		}
		if len(g.out.Fields) > bare {
			g.made.N++
			g.env.Next.Event(&g.out)
		}
	}
	s.rows = slices.Delete(s.rows, 0, sent)
}

// promise tells later steps how far the key has come, since its points lie in the past when they are sent.
func (g *grid) promise(key *seriesKey) {
	if s := &key.State.state; g.followed {
		// One reading alone may have a wild time.
		g.env.Next.Progress(Progress{Step: g.env.ID, Feeder: key.ID, Key: g.keys.Fields(key), Until: s.next, Idle: !s.awaited, Unsure: s.interval == 0})
	}
}

func (g *grid) Lead() { g.followed = true }

func (g *grid) Announce() {
	for key := range g.keys.All() {
		if key.State.state.awaited {
			g.promise(key)
		}
	}
}

// Progress ends here, because points are sent later than their time.
func (g *grid) Progress(Progress) {}

func (g *grid) quietClock() time.Duration {
	if g.env.Clock.Replay {
		return g.env.Clock.Elapsed
	}
	return g.env.Clock.Live
}

// Tick stops waiting for keys that have gone quiet.
func (g *grid) Tick() {
	now, period := g.quietClock(), quietCheck
	if g.env.Clock.Replay {
		period = max(period, time.Duration(g.maxGap))
	}
	if now-g.checked < period {
		return
	}
	g.checked = now
	for key := range g.keys.All() {
		s := &key.State.state
		patience := period
		if !g.env.Clock.Replay {
			patience = max(period, min(time.Duration(g.maxGap), 3*cmp.Or(time.Duration(s.interval), unknownInterval)))
		}
		if (s.awaited || s.jump != nil) && now-s.arrived > patience {
			g.release(key, now-s.arrived > time.Duration(g.maxGap))
		}
	}
}

// release sends all that a key holds back, its jump only if that can no longer be contradicted.
func (g *grid) release(key *seriesKey, withJump bool) {
	if withJump {
		g.acceptJump(key)
	}
	if s := &key.State.state; s.awaited {
		g.emit(key, math.MaxInt64)
		s.awaited = false
		g.promise(key)
	}
}

func (g *grid) End() {
	for key := range g.keys.All() {
		g.release(key, true)
	}
}

func (g *grid) Save(w *codec.Writer) {
	var encoder event.Encoder
	w.Int(int64(g.checked))
	g.keys.save(w, func(s *series) {
		w.Bool(s.started)
		w.Bool(s.awaited)
		for _, n := range []int64{s.newest, s.interval, s.next, int64(s.arrived)} {
			w.Int(n)
		}
		s.fields.save(w, func(last *taggedReading) {
			last.save(w)
			w.Bool(last.tag)
		})
		w.Len(len(s.rows))
		for _, row := range s.rows {
			encoder.Encode(w, &event.Event{Fields: row})
		}
		if w.Bool(s.jump != nil); s.jump != nil {
			encoder.Encode(w, s.jump)
		}
	})
}

func (g *grid) Load(r *codec.Reader) {
	var decoder event.Decoder
	g.checked = time.Duration(r.Int())
	g.keys.load(r, func(s *series) {
		*s = series{started: r.Bool(), awaited: r.Bool(), newest: r.Int(), interval: r.Int(), next: r.Int(), arrived: time.Duration(r.Int())}
		s.fields.load(r, func(last *taggedReading) {
			last.load(r)
			last.tag = r.Bool()
		})
		for range r.Len() {
			var row event.Event
			decoder.Decode(r, &row)
			s.rows = append(s.rows, row.Fields)
		}
		if r.Bool() {
			s.jump = &event.Event{}
			decoder.Decode(r, s.jump)
		}
	})
}

func (g *grid) Held() Held {
	held := Held{Keys: g.keys.Len()}
	for key := range g.keys.All() {
		if held.Items += len(key.State.state.rows); key.State.state.jump != nil {
			held.Items, held.Events = held.Items+1, held.Events+1
		}
	}
	return held
}

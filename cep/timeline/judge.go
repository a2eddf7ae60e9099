package timeline

import (
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
)

const (
	// SmallJump is the largest jump that is believed at once, whatever a key's cadence.
	SmallJump = int64(time.Minute)
	// farJump is where one contradiction is enough. A shorter jump may just be followed by a late event.
	farJump = int64(time.Hour)
	day     = int64(24 * time.Hour)
	// outvote is how many events in a row it takes to move a well-founded time far back.
	outvote = 10
)

// WildDetail explains an event that is rejected for its timestamp.
const WildDetail = "its time lies far ahead of its key's events before and after it"

// course is the way that a key's time has gone since it began, or last jumped far.
type course struct {
	origin, newest int64
	cadence        cadence
	// heard and arrived are Clock.Live and Clock.Elapsed at the last event.
	heard, arrived int64
	// events counts up to outvote. Strays counts the latest events in a row that lay far back.
	events, strays uint8
	// lap is the number of steps of the box's clock that the key has come to terms with.
	lap   uint32
	doubt *doubt
	past  *history
}

// cadence is the usual distance between a key's events.
type cadence int64

// tolerance returns how far a time may jump without being suspect.
func (c cadence) tolerance() int64 { return SmallJump + 3*int64(c) }

// note learns from one distance. A single great one teaches little.
func (c *cadence) note(gap int64) {
	*c += (cadence(min(gap, 4*c.tolerance(), 366*day)) - *c) / 4
}

func (l *Timeline[T]) tolerance(k *Key[T]) int64 {
	return k.State.cadence.tolerance() + int64(max(l.Wait, l.Disorder))
}

// isNow reports whether the box's own clock bears a time out.
func (l *Timeline[T]) isNow(at int64) bool {
	return !l.env.Clock.Replay && Distance(at, l.env.Clock.Now) <= SmallJump+int64(l.Wait)
}

// Distance returns how far apart two times are.
func Distance(a, b int64) int64 { return max(a, b) - min(a, b) }

// unexplained returns how much further a time lies ahead than the time of arrival accounts for.
func (l *Timeline[T]) unexplained(k *Key[T], at int64) int64 {
	jump := at - k.State.newest
	if jump > 0 && !l.env.Clock.Replay {
		jump -= int64(l.env.Clock.Elapsed) - k.State.arrived
	}
	return jump
}

// floor returns a time after at if an event there is late.
func (l *Timeline[T]) floor(k *Key[T], at int64) int64 {
	floor := max(k.State.Closed, k.State.spentAhead(at))
	if mark := l.Firm(k); at < mark {
		floor = max(floor, l.handler.Floor(k, mark))
	}
	return floor
}

// arrive takes, holds or rejects an event.
func (l *Timeline[T]) arrive(k *Key[T], e *event.Event) {
	s, at := &k.State, l.position(e)
	floor := l.floor(k, at)
	for s.doubt != nil && at >= floor {
		if !l.hearWitness(k, e, at) {
			return
		}
		floor = l.floor(k, at)
	}
	switch {
	case at < floor && !l.startOver(k, at):
		if l.RejectLate(e, floor); l.Missed != nil {
			l.Missed(k, e, at)
		}
	case (s.events == 0 || l.unexplained(k, at) > l.tolerance(k)) && at >= floor && !l.feeders.complete && !e.AtEnd && !l.isNow(at):
		s.doubt = l.doubter.hold(e, l.live(), l.live()+l.patience(k, at))
	default:
		l.admit(k, e, at, l.live())
	}
}

// patience returns how long a doubted event waits for the key's next.
func (l *Timeline[T]) patience(k *Key[T], at int64) int64 {
	s, clock := &k.State, l.env.Clock
	if clock.Now > boxClockSetAfter && at > clock.Now+day && (s.events == 0 || s.newest < clock.Now+day) {
		return farJump
	}
	patience := max(int64(l.Wait), int64(time.Second))
	if s.events > 0 {
		patience += min(2*(int64(clock.Elapsed)-s.arrived), farJump)
	}
	return patience
}

// hearWitness lets a later event speak on a doubted one. It reports false if it keeps that event too.
func (l *Timeline[T]) hearWitness(k *Key[T], e *event.Event, at int64) bool {
	s := &k.State
	doubted := s.doubt.time
	contradicts := at < doubted-l.tolerance(k)
	switch {
	case s.events > 0:
		contradicts = contradicts && doubted-at > Distance(at, s.newest)
	case s.doubt.witness != nil:
		contradicts = contradicts && doubted-at > Distance(at, l.position(s.doubt.witness))
	}
	if contradicts && s.doubt.witness == nil && (s.events == 0 || doubted-s.newest < farJump) {
		s.doubt.witness = new(e.Clone())
		return false
	}
	l.decide(k, !contradicts)
	return true
}

// giveUpWaiting decides on a doubted event by what is known.
func (l *Timeline[T]) giveUpWaiting(k *Key[T]) {
	d, clock := k.State.doubt, l.env.Clock
	believe := d.witness == nil
	if !believe && k.State.events == 0 {
		first, second := d.time, d.witness.Time
		believe = first-second < farJump || !clock.Replay && Distance(first, clock.Now) < Distance(second, clock.Now)
	}
	l.decide(k, believe)
}

func (l *Timeline[T]) decide(k *Key[T], believe bool) {
	s := &k.State
	d, e, at := s.doubt, l.doubter.unpack(s.doubt), s.doubt.time
	s.doubt = nil
	switch {
	case !believe:
		l.keys.Reject("wild timestamp", WildDetail, e)
	case at < s.Closed:
		l.RejectLate(e, s.Closed)
	default:
		if s.events > 0 && at-s.newest >= farJump {
			s.cadence.note(at - s.newest)
			l.endCourse(k)
		}
		l.admit(k, e, at, d.heard)
	}
	if d.witness != nil {
		l.arrive(k, d.witness)
	}
}

func (l *Timeline[T]) admit(k *Key[T], e *event.Event, at, heard int64) {
	s := &k.State
	switch {
	case s.events == 0:
		s.origin, s.newest = at, at
	case at > s.newest:
		if s.lap != l.box.steps && l.unexplained(k, at) > SmallJump && l.isNow(at) {
			s.lap, s.past = l.box.steps, s.past.orNew()
			s.past.leap = at
		} else {
			s.cadence.note(at - s.newest)
		}
		s.newest = at
	default:
		s.origin = min(s.origin, at)
	}
	s.events, s.strays = min(s.events+1, outvote), 0
	s.heard, s.arrived = heard, int64(l.env.Clock.Elapsed)
	l.handler.Accept(k, e, at)
}

// covered returns the span for which the key's course has had results.
func (l *Timeline[T]) covered(k *Key[T]) span {
	from, _ := l.handler.Extent(k.State.origin)
	_, until := l.handler.Extent(k.State.newest)
	return span{from, until}
}

func (l *Timeline[T]) endCourse(k *Key[T]) {
	k.State.past = k.State.past.with(l.covered(k))
	k.State.events = 0
}

// startOver reports whether a late event shows that the key's clock was set back, and if so starts its time anew.
func (l *Timeline[T]) startOver(k *Key[T], at int64) bool {
	s := &k.State
	if s.events == 0 {
		return false
	}
	corrected := l.isNow(at) && max(s.newest, s.Closed) > l.env.Clock.Now
	withBox := corrected && s.lap != l.box.steps
	if !withBox && !l.outvoted(k, at, corrected) {
		return false
	}
	for s.doubt != nil {
		l.decide(k, false)
	}
	l.handler.Flush(k)
	if l.endCourse(k); withBox {
		s.lap, s.past = l.box.steps, s.past.repeated(s.Closed)
	}
	s.Closed, s.past.leap, l.feeders.reached = s.past.spentBefore(at), Always, Always
	if s.link != nil {
		s.link.reached = Always
	}
	l.env.Account.Counter("time started over").N++
	return true
}

// outvoted counts an event that lies far back, where the key has had no results yet.
func (l *Timeline[T]) outvoted(k *Key[T], at int64, corrected bool) bool {
	s := &k.State
	if _, spent := s.past.spanAt(at); spent || !corrected && s.newest-at < day || at >= l.covered(k).from {
		s.strays = 0
		return false
	}
	needed := s.events
	if returns := s.past.spentBefore(at) != Always; !corrected && !returns {
		needed = max(needed, 2)
	}
	s.strays++
	return s.strays >= needed
}

// spentAhead returns the end of an earlier course that this one has run into at a time, or Always.
func (c *course) spentAhead(at int64) int64 {
	if spent, found := c.past.spanAt(at); found && (c.events == 0 || spent.from > c.origin) {
		return spent.until
	}
	return Always
}

// Spent reports whether the key has had results at a time before its clock was set back.
func (s *Track[T]) Spent(at int64) bool { return s.spentAhead(at) > at }

// Skipped reports whether a step forward of the box's clock has taken the key past a time.
func (s *Track[T]) Skipped(at int64) bool { return s.past != nil && at <= s.past.leap }

// Nudge returns by how many nanoseconds to move a result that ends at a given time, so that
// it does not overwrite one from before the box's clock was set back.
func (s *Track[T]) Nudge(end int64) int64 {
	if s.past != nil && end <= s.past.repeatsUntil {
		return int64(s.lap)
	}
	return 0
}

func (c *course) save(w *codec.Writer) {
	for _, n := range [...]int64{c.newest, c.newest - c.origin, int64(c.cadence), c.heard, c.arrived, int64(c.lap)} {
		w.Int(n)
	}
	w.Byte(c.events)
	w.Byte(c.strays)
	c.past.save(w)
}

func (c *course) load(r *codec.Reader) {
	c.newest = r.Int()
	c.origin, c.cadence, c.heard, c.arrived, c.lap = c.newest-r.Int(), cadence(r.Int()), r.Int(), r.Int(), uint32(r.Int())
	c.events, c.strays, c.past = r.Byte(), r.Byte(), loadHistory(r)
}

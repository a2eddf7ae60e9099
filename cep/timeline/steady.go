package timeline

import "gateway/internal/codec"

// Steady is a key's time for the steps that pass each event on at once, and so cannot hold
// one back to judge it. It never goes back, except to take back a leap that the next event
// contradicts. After a clock is set back it runs on from where it was. The zero value has seen no event.
type Steady struct {
	// Now is the steady time of the last event, which is its own time plus offset unless it came out of order.
	Now    int64
	offset int64
	// before is Now before a leap, or the time of an event far behind, or the offset before a step back.
	before int64
	// skipped is the sum of the leaps that were longer than LongestHold.
	skipped int64
	cadence cadence
	last    Move
}

// LongestHold is the longest jump through which a value or a condition holds. Any longer is a clock being set.
const LongestHold = 366 * day

// Running is Now less the time through which nothing holds.
func (s *Steady) Running() int64 { return s.Now - s.skipped }

// Own returns a Running time as the key's clock would now have it.
func (s *Steady) Own(running int64) int64 { return running + s.skipped - s.offset }

func skip(leap int64) int64 {
	if leap > LongestHold {
		return leap
	}
	return 0
}

// Move is what an event did to a Steady time.
type Move uint8

// The moves. Their numbers are stored on disk.
const (
	unstarted Move = iota
	// Onward is any ordinary event, in order or not.
	Onward
	// Leap is a suspect jump ahead.
	Leap
	// Return takes back the leap of the event before.
	Return
	// Behind is an event far behind the others.
	Behind
	setBack
)

// Step moves the time to an event's. Jumps up to harmless are never suspect.
func (s *Steady) Step(at, harmless int64) Move {
	at = bounded(at)
	now, tolerance := at+s.offset, s.cadence.tolerance()
	move, last := Onward, s.last
	s.last = Onward
	switch {
	case last == unstarted:
		s.Now = now
	case last == Leap && s.Now-now > max(tolerance, Distance(now, s.before)):
		s.skipped -= skip(s.Now - s.before)
		s.Now, move = max(s.before, now), Return
	case last == Behind && s.Now-now > SmallJump && Distance(at, s.before) < s.Now-now:
		// Two events agree that the clock was set back.
		s.Now += max(0, at-s.before)
		s.before, s.offset, s.last = s.offset, s.Now-at, setBack
	case s.Now-now > SmallJump:
		s.before, s.last, move = at, Behind, Behind
	case last == setBack && now-s.Now > Distance(at+s.before, s.Now):
		// They were only late.
		s.offset, s.Now = s.before, max(s.Now, at+s.before)
	case now > s.Now:
		if last == setBack {
			s.last = setBack
		}
		gap := now - s.Now
		if gap > max(tolerance, harmless) {
			s.before, s.last, move = s.Now, Leap, Leap
		}
		s.cadence.note(gap)
		s.skipped += skip(gap)
		s.Now = now
	}
	return move
}

// Save writes the time.
func (s *Steady) Save(w *codec.Writer) {
	for _, n := range [...]int64{s.Now, s.offset, s.before, s.skipped, int64(s.cadence)} {
		w.Int(n)
	}
	w.Byte(byte(s.last))
}

// Load restores what Save wrote.
func (s *Steady) Load(r *codec.Reader) {
	*s = Steady{r.Int(), r.Int(), r.Int(), r.Int(), cadence(r.Int()), Move(r.Byte())}
}

// Lag returns how far an event's time lies behind.
func (s *Steady) Lag(at int64) int64 { return s.Now - (bounded(at) + s.offset) }

func bounded(at int64) int64 { return min(max(at, -maxTime/2), maxTime) }

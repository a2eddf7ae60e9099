package cep

import (
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// leeway lets an event that is on its way speak for itself before the clock does.
const leeway = int64(500 * time.Millisecond)

// spell is how long one key's condition has held.
type spell struct {
	time timeline.Steady
	// met says that the condition has held long enough, and justMet that the latest event made it so.
	met, justMet bool
	// While pending, the condition holds but not for long enough yet. It began at since, perhaps just now, and last is its latest event.
	pending, justBegun bool
	since              int64
	last               event.Event
	timer              timeline.Entry[*spellKey]
	// suspect is an event that would end the wait by a leap in time, until the next bears it out.
	suspect *event.Event
}

type spellKey = processing.Key[spell]

// spells is what `trend` and `alarm` share: conditions that must hold for a time, which passes without events too.
type spells struct {
	env    *processing.Env
	keys   *processing.Keyed[spell]
	length int64
	as     event.Slot
	timers timeline.Agenda[*spellKey]
	// repeats counts the events that are emitted again when a wait ends.
	repeats *ledger.Counter
}

func newSpells(env *processing.Env, by []string, length time.Duration, as event.Slot) spells {
	keys := processing.NewKeyed[spell](env, by)
	keys.Linger = timeline.Linger
	return spells{env, keys, int64(length), as, timeline.NewAgenda(func(a, b *spellKey) bool { return a.ID < b.ID }), env.Made()}
}

// step moves a key's time to an event's.
func (p *spells) step(s *spell, e *event.Event) timeline.Move {
	move := s.time.Step(e.Time, 0)
	if move == timeline.Return && s.justBegun {
		s.since = s.time.Running()
	}
	s.justBegun = false
	return move
}

// overdue reports whether the wait ran out before the key's latest event.
func (p *spells) overdue(s *spell) bool { return s.pending && s.time.Running()-s.since > p.length }

// extend notes an event for which the condition holds, and reports whether that is for long enough now.
func (p *spells) extend(k *spellKey, e *event.Event) bool {
	s := &k.State
	if !s.pending {
		s.pending, s.justBegun, s.since = true, true, s.time.Running()
	}
	left := s.since + p.length - s.time.Running()
	if left <= 0 {
		p.settle(k, true)
		return true
	}
	// The copy is what the step emits if no event comes in time.
	s.last.CopyFrom(e)
	s.last.Time, s.last.AtEnd, s.timer.Item = e.Time+left, false, k
	if !p.env.Clock.Replay {
		p.timers.Set(&s.timer, int64(p.env.Clock.Live)+left+leeway)
	}
	return false
}

func (p *spells) settle(k *spellKey, met bool) {
	k.State.met, k.State.pending = met, false
	p.timers.Remove(&k.State.timer)
}

// elapse emits the last event again, at the time when the condition had held for long enough.
func (p *spells) elapse(k *spellKey) {
	p.settle(k, true)
	p.repeats.N++
	p.emit(&k.State.last, true)
}

func (p *spells) emit(e *event.Event, on bool) {
	p.keys.Tag(e)
	p.as.Set(e, event.Bool(on))
	p.env.Next.Event(e)
}

func (p *spells) rest(k *spellKey) {
	if !k.State.met && !k.State.pending {
		p.keys.Rest(k)
	}
}

// due returns a key whose wait the clock has ended, or nil.
func (p *spells) due() *spellKey {
	if timer := p.timers.Due(int64(p.env.Clock.Live)); timer != nil {
		return timer.Item
	}
	return nil
}

// Rewrites reports whether the step sets a field.
func (p *spells) Rewrites(name event.Name) bool { return name == p.as.Name }

// Held tells how much the step holds.
func (p *spells) Held() processing.Held {
	suspects := held(p.keys, func(s *spell) int {
		if s.suspect == nil {
			return 0
		}
		return 1
	})
	suspects.Events = suspects.Items
	return suspects
}

// Save writes the state.
func (p *spells) Save(w *codec.Writer) {
	var events event.Encoder
	p.keys.Save(w, func(k *spellKey) {
		s := &k.State
		s.time.Save(w)
		w.Int(s.since)
		w.Bool(s.met)
		w.Bool(s.justMet)
		w.Bool(s.justBegun)
		if w.Bool(s.pending); s.pending || s.justMet {
			events.Encode(w, &s.last)
			s.timer.Save(w)
		}
		if w.Bool(s.suspect != nil); s.suspect != nil {
			events.Encode(w, s.suspect)
		}
	})
}

// Load restores what Save wrote.
func (p *spells) Load(r *codec.Reader) {
	var events event.Decoder
	p.keys.Load(r, func(k *spellKey) {
		s := &k.State
		s.time.Load(r)
		s.since, s.timer.Item = r.Int(), k
		if s.met, s.justMet, s.justBegun, s.pending = r.Bool(), r.Bool(), r.Bool(), r.Bool(); s.pending || s.justMet {
			events.Decode(r, &s.last)
			p.timers.Load(r, &s.timer)
		}
		if r.Bool() {
			s.suspect = new(event.Event)
			events.Decode(r, s.suspect)
		}
	})
}

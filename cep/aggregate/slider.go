package aggregate

import (
	"gateway/internal/codec"
	"gateway/internal/event"
)

// block is how many summaries of the older part are kept ready at a time.
const block = 64

// Slider is the aggregates of a queue of units, which come in order and leave oldest first.
// Its units are either all rows or all folds.
//
// The queue is two stacks. The newer part has one running summary. The older part
// has a summary of each of its tails, so that a unit leaves by stepping to the next
// tail; when it runs out, the newer part becomes the older. To save memory only
// every block-th tail is kept, and those between are worked out when their turn
// comes. Each unit is thus summarised three times at most, however long the queue.
type Slider struct {
	plan  *Plan
	rows  rows
	folds []Fold

	older int
	// marks has the tails of 0, block, 2·block… units, and near those from the last mark on.
	marks, near state
	newer       state
	before      state
	stores      []store
	foldItems   int
	row         Row
}

// NewSlider starts with no units.
func (p *Plan) NewSlider() *Slider {
	s := &Slider{plan: p, rows: rows{width: len(p.args)}, newer: p.newStates(1), stores: p.newStores()}
	if p.Weighs() {
		s.before = p.newStates(1)
	}
	return s
}

// Len returns the number of units.
func (s *Slider) Len() int { return s.rows.n + len(s.folds) }

// Items returns the number of units, and of the values that folds have brought.
func (s *Slider) Items() int { return s.Len() + s.foldItems }

// Oldest returns the time of the oldest row.
func (s *Slider) Oldest() int64 { return s.rows.at(0).Time }

// Push adds a row.
func (s *Slider) Push(row *Row) {
	s.rows.push(*row)
	s.plan.add(s.newer, row)
	for _, kept := range s.stores {
		kept.add(row)
	}
}

// PushFold adds a fold, which must not change afterwards.
func (s *Slider) PushFold(f Fold) {
	s.folds = append(s.folds, f)
	s.plan.merge(s.newer, f.state)
	s.absorb(&f)
}

func (s *Slider) absorb(f *Fold) {
	s.foldItems += f.Items()
	for i, kept := range s.stores {
		kept.absorb(f.stores[i])
	}
}

// Pop takes the oldest unit out.
func (s *Slider) Pop() {
	if s.older == 0 {
		// A lone unit, as a tumbling window has, leaves without any tail being needed.
		if s.older = s.Len(); s.older > 1 {
			s.turn()
		}
		s.newer.clear()
	}
	if s.before.vals != nil {
		s.include(s.before, 0)
	}
	if len(s.folds) > 0 {
		for i, kept := range s.stores {
			kept.release(s.folds[0].stores[i])
		}
		s.foldItems -= s.folds[0].Items()
		s.folds[0], s.folds = Fold{}, s.folds[1:]
	} else {
		s.row = s.rows.at(0)
		for _, kept := range s.stores {
			kept.remove(&s.row)
		}
		s.rows.pop()
	}
	if s.older--; s.older%block == block-1 {
		s.plan.stateAt(s.near, 0).copyFrom(s.plan.stateAt(s.marks, s.older/block))
		s.summariseTails(s.older - (block - 1))
	}
}

// include extends a summary by the i-th oldest unit.
func (s *Slider) include(into state, i int) {
	if len(s.folds) > 0 {
		s.plan.merge(into, s.folds[i].state)
	} else {
		s.row = s.rows.at(i)
		s.plan.add(into, &s.row)
	}
}

// turn summarises a new older part.
func (s *Slider) turn() {
	n := s.older
	s.marks, s.near = s.room(s.marks, n/block+1), s.room(s.near, min(n+1, block))
	s.plan.stateAt(s.near, 0).clear()
	s.summariseTails(0)
}

func (s *Slider) room(states state, n int) state {
	if len(states.nums) < n*s.plan.nums || len(states.vals) < n*s.plan.vals {
		return s.plan.newStates(n)
	}
	return states
}

// summariseTails works out all tails longer than one that is ready.
func (s *Slider) summariseTails(ready int) {
	p := s.plan
	shorter := p.stateAt(s.near, ready%block)
	for length := ready + 1; length <= s.older; length++ {
		tail := p.stateAt(s.near, length%block)
		tail.clear()
		s.include(tail, s.older-length)
		p.merge(tail, shorter)
		if shorter = tail; length%block == 0 {
			p.stateAt(s.marks, length/block).copyFrom(tail)
		}
	}
}

// Carries reports whether a value that has left still holds, for an aggregate that weighs by time.
func (s *Slider) Carries() bool {
	for _, w := range s.plan.weighers {
		if _, known := w.last(s.before); known {
			return true
		}
	}
	return false
}

// Carry lets a row's values hold from now on, though the row itself is in no window.
func (s *Slider) Carry(row *Row) { s.plan.add(s.before, row) }

// Write sets the plan's results in out.
func (s *Slider) Write(bounds Bounds, out *event.Event) {
	p := s.plan
	if s.older == 0 {
		p.scratch.copyFrom(s.newer)
	} else {
		p.scratch.copyFrom(p.stateAt(s.near, s.older%block))
		p.merge(p.scratch.state, s.newer)
	}
	p.scratch.stores = s.stores
	p.write(view{bounds, &p.scratch, s.before}, out)
	p.scratch.stores = nil
}

// Save writes the units. Load works the summaries out again, to the same bits.
func (s *Slider) Save(w *codec.Writer) {
	s.rows.save(w)
	w.Uint(uint64(len(s.folds)))
	for i := range s.folds {
		s.folds[i].Save(w)
	}
	w.Uint(uint64(s.older))
	s.before.save(w)
}

// Load restores a new slider of the same plan.
func (s *Slider) Load(r *codec.Reader) {
	s.rows.load(r)
	for i := range s.rows.n {
		s.row = s.rows.at(i)
		for _, kept := range s.stores {
			kept.add(&s.row)
		}
	}
	for n := min(r.Uint(), MaxItems); n > 0 && r.Err() == nil; n-- {
		f := s.plan.NewFold()
		f.Load(r)
		s.folds = append(s.folds, f)
		s.absorb(&f)
	}
	older := r.Uint()
	if older > uint64(s.Len()) || s.rows.n > 0 && len(s.folds) > 0 {
		r.Fail()
		return
	}
	if s.older = int(older); older > 0 {
		s.turn()
	}
	for i := s.older; i < s.Len(); i++ {
		s.include(s.newer, i)
	}
	s.before.load(r)
}

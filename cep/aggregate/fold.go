package aggregate

import (
	"gateway/internal/codec"
	"gateway/internal/event"
)

// store keeps the values of an aggregate that no summary can stand for.
type store interface {
	add(row *Row)
	// remove takes out the oldest row.
	remove(row *Row)
	// absorb adds all that a later store of the same kind holds, and release takes the oldest such out again.
	absorb(other store)
	release(other store)
	items() int
	save(w *codec.Writer)
	load(r *codec.Reader)
}

// Fold is the aggregates of rows that only come. Unless the plan weighs by time, they may come in any order.
type Fold struct {
	state
	stores []store
}

// NewFold starts with no rows.
func (p *Plan) NewFold() Fold {
	last := len(p.spare) - 1
	if last < 0 {
		return Fold{p.newStates(1), p.newStores()}
	}
	f := p.spare[last]
	p.spare = p.spare[:last]
	return f
}

const maxSpare = 8

// Recycle gives up a fold, whose memory may serve the next.
func (p *Plan) Recycle(f Fold) {
	if len(p.spare) < maxSpare {
		p.Reset(&f)
		p.spare = append(p.spare, f)
	}
}

// KeepsValues reports whether a fold grows with its rows.
func (p *Plan) KeepsValues() bool { return len(p.stores) > 0 }

func (p *Plan) newStores() []store {
	stores := make([]store, len(p.stores))
	for i, build := range p.stores {
		stores[i] = build()
	}
	return stores
}

// Add puts a row into a fold.
func (p *Plan) Add(f *Fold, row *Row) {
	p.add(f.state, row)
	for _, s := range f.stores {
		s.add(row)
	}
}

// Write sets the plan's results in out.
func (p *Plan) Write(f *Fold, bounds Bounds, out *event.Event) {
	p.write(view{Bounds: bounds, Fold: f}, out)
}

// Reset forgets all rows.
func (p *Plan) Reset(f *Fold) {
	f.clear()
	f.stores = p.newStores()
}

// Items returns the number of values in the fold's largest store.
func (f *Fold) Items() int {
	most := 0
	for _, s := range f.stores {
		most = max(most, s.items())
	}
	return most
}

// Save writes the fold.
func (f *Fold) Save(w *codec.Writer) {
	f.save(w)
	for _, s := range f.stores {
		s.save(w)
	}
}

// Load restores a new fold of the same plan.
func (f *Fold) Load(r *codec.Reader) {
	f.load(r)
	for _, s := range f.stores {
		s.load(r)
	}
}

func (s state) save(w *codec.Writer) {
	for _, x := range s.nums {
		// Counts and readings are short as values, but no value is infinite.
		value := event.Float(x)
		if value.Save(w); value.Missing() {
			w.Float(x)
		}
	}
	for _, value := range s.vals {
		value.Save(w)
	}
}

func (s state) load(r *codec.Reader) {
	for i := range s.nums {
		x, finite := event.LoadValue(r).Number()
		if !finite {
			x = r.Float()
		}
		s.nums[i] = x
	}
	for i := range s.vals {
		s.vals[i] = event.LoadValue(r)
	}
}

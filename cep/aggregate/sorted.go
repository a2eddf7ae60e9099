package aggregate

import (
	"math"
	"slices"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// sorted counts how often each number occurs, in a B-tree. Among a million
// numbers a change visits four pages, where a binary tree would miss the cache twenty times.
type sorted struct {
	arg      int
	root     page
	size     int64
	distinct int
}

// page is a node. In a leaf, each tally is a number and how often it occurs.
// Elsewhere it is a child's lower bound, unless that is the first, and how many numbers the child holds.
type page struct {
	tallies  []tally
	children []*page
}

type tally struct {
	x     float64
	count int64
}

const pageSize = 64

func (s *sorted) add(row *Row) { s.changeBy(row, 1) }

func (s *sorted) remove(row *Row) { s.changeBy(row, -1) }

func (s *sorted) changeBy(row *Row, count int64) {
	if x, ok := row.Args[s.arg].Number(); ok {
		s.change(tally{x + 0, count}) // adding 0 turns -0 into 0
	}
}

func (s *sorted) absorb(other store) { other.(*sorted).root.walk(s.change) }

func (s *sorted) release(other store) {
	other.(*sorted).root.walk(func(t tally) { s.change(tally{t.x, -t.count}) })
}

func (s *sorted) items() int { return s.distinct }

func (s *sorted) change(t tally) {
	s.size += t.count
	s.distinct += s.root.change(t)
	if len(s.root.tallies) == pageSize {
		s.root = page{[]tally{{math.Inf(-1), s.size}}, []*page{new(s.root)}}
		s.root.split(0)
	} else if len(s.root.children) == 1 {
		s.root = *s.root.children[0]
	}
}

// change adds to a number's count, and returns by how much that changes the number of distinct ones.
func (p *page) change(t tally) (distinct int) {
	// A scan reads memory in order, and so beats a binary search.
	after := 0
	for after < len(p.tallies) && p.tallies[after].x <= t.x {
		after++
	}
	i := max(after-1, 0)
	if p.children != nil {
		p.tallies[i].count += t.count
		distinct = p.children[i].change(t)
		p.balance(i)
		return distinct
	}
	if after == 0 || p.tallies[i].x != t.x {
		p.tallies = slices.Insert(p.tallies, after, t)
		return 1
	}
	if p.tallies[i].count += t.count; p.tallies[i].count > 0 {
		return 0
	}
	p.tallies = slices.Delete(p.tallies, i, i+1)
	return -1
}

// balance keeps a child between a quarter full and full.
func (p *page) balance(i int) {
	if len(p.children[i].tallies) < pageSize/4 && len(p.children) > 1 {
		i = max(i-1, 0)
		low, high := p.children[i], p.children[i+1]
		low.tallies, low.children = append(low.tallies, high.tallies...), append(low.children, high.children...)
		p.tallies[i].count += p.tallies[i+1].count
		p.tallies, p.children = slices.Delete(p.tallies, i+1, i+2), slices.Delete(p.children, i+1, i+2)
	}
	if len(p.children[i].tallies) >= pageSize {
		p.split(i)
	}
}

func (p *page) split(i int) {
	low := p.children[i]
	half := len(low.tallies) / 2
	high := &page{tallies: append(make([]tally, 0, pageSize), low.tallies[half:]...)}
	if low.tallies = low.tallies[:half]; low.children != nil {
		high.children = slices.Clone(low.children[half:])
		low.children = slices.Delete(low.children, half, len(low.children))
	}
	moved := tally{x: high.tallies[0].x}
	for _, t := range high.tallies {
		moved.count += t.count
	}
	p.tallies[i].count -= moved.count
	p.tallies, p.children = slices.Insert(p.tallies, i+1, moved), slices.Insert(p.children, i+1, high)
}

// walk visits the numbers in ascending order.
func (p *page) walk(visit func(tally)) {
	for i, t := range p.tallies {
		if p.children == nil {
			visit(t)
		} else {
			p.children[i].walk(visit)
		}
	}
}

// nth returns the number that has n others before it.
func (p *page) nth(n int64) float64 {
	i := 0
	for ; n >= p.tallies[i].count; i++ {
		n -= p.tallies[i].count
	}
	if p.children == nil {
		return p.tallies[i].x
	}
	return p.children[i].nth(n)
}

func (s *sorted) percentile(percent float64) event.Value {
	if s.size == 0 {
		return event.Value{}
	}
	place, fraction := math.Modf(float64(s.size-1) * percent / 100)
	low := s.root.nth(int64(place))
	if fraction == 0 {
		return event.Float(low)
	}
	return event.Float(low + (s.root.nth(int64(place)+1)-low)*fraction)
}

func (s *sorted) save(w *codec.Writer) {
	w.Len(s.distinct)
	s.root.walk(func(t tally) {
		event.Float(t.x).Save(w)
		w.Int(t.count)
	})
}

func (s *sorted) load(r *codec.Reader) {
	for range r.Len() {
		x, _ := event.LoadValue(r).Number()
		if count := r.Int(); count > 0 {
			s.change(tally{x, count})
		} else {
			r.Fail()
		}
	}
}

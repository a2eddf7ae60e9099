package aggregate

import (
	"math"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// ranks counts how often each value occurs, in a search tree (a treap) with figures for each subtree. Unlike
// a B-tree's, its shape and sums depend only on what it holds, so nothing drifts and a restart changes no bit.
type ranks struct {
	arg int
	// texts lets texts in, which sort after all numbers.
	texts bool

	root     *node
	distinct int
	spare    *node
}

type node struct {
	x           float64 // +Inf for a text
	text        string
	left, right *node
	count       int64
	// Of the whole subtree: its values, its greatest count, and the sum of its values' distances from x.
	size, most int64
	offset     float64
	priority   uint32
}

func (r *ranks) add(row *Row) { r.changeBy(row, 1) }

func (r *ranks) remove(row *Row) { r.changeBy(row, -1) }

func (r *ranks) changeBy(row *Row, count int64) {
	value := row.Args[r.arg]
	if x, ok := value.Number(); ok {
		r.root = r.change(r.root, x+0, "", count) // adding 0 turns -0 into 0
	} else if r.texts && value.Kind() == event.KindText {
		r.root = r.change(r.root, math.Inf(1), value.Text(), count)
	}
}

func (r *ranks) absorb(other store) {
	other.(*ranks).root.walk(0, func(n *node) { r.root = r.change(r.root, n.x, n.text, n.count) })
}

func (r *ranks) release(other store) {
	other.(*ranks).root.walk(0, func(n *node) { r.root = r.change(r.root, n.x, n.text, -n.count) })
}

func (r *ranks) items() int { return r.distinct }

// change adds to a value's count in a subtree, and returns the subtree's new root.
func (r *ranks) change(n *node, x float64, text string, count int64) *node {
	switch {
	case n == nil:
		if n, r.spare = r.spare, nil; n == nil {
			n = new(node)
		}
		*n = node{x: x, text: text, count: count, priority: scatter(x, text)}
		r.distinct++
	case x == n.x && text == n.text:
		if n.count += count; n.count == 0 {
			r.distinct, r.spare = r.distinct-1, n
			return joinTrees(n.left, n.right)
		}
	case x < n.x || x == n.x && text < n.text:
		if n.left = r.change(n.left, x, text, count); n.left != nil && n.left.priority >= n.priority {
			top := n.left
			n.left = top.right
			top.right = n.update()
			return top.update()
		}
	default:
		if n.right = r.change(n.right, x, text, count); n.right != nil && n.right.priority > n.priority {
			top := n.right
			n.right = top.left
			top.left = n.update()
			return top.update()
		}
	}
	return n.update()
}

// scatter hashes a value (FNV-1a, then the finisher of SplitMix64).
func scatter(x float64, text string) uint32 {
	h := math.Float64bits(x)
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 0x100000001b3
	}
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return uint32(h >> 32)
}

func joinTrees(low, high *node) *node {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority >= high.priority:
		low.right = joinTrees(low.right, high)
		return low.update()
	}
	high.left = joinTrees(low, high.left)
	return high.update()
}

func (n *node) update() *node {
	n.size, n.most, n.offset = n.count, n.count, 0
	for _, child := range [...]*node{n.left, n.right} {
		if child != nil {
			n.size, n.most, n.offset = n.size+child.size, max(n.most, child.most), n.offset+child.offsetFrom(n.x)
		}
	}
	return n
}

func (n *node) offsetFrom(origin float64) float64 { return n.offset + float64(n.size)*(n.x-origin) }

// walk visits, in ascending order, the values that occur at least so often.
func (n *node) walk(often int64, visit func(*node)) {
	if n == nil || n.most < often {
		return
	}
	n.left.walk(often, visit)
	if n.count >= often {
		visit(n)
	}
	n.right.walk(often, visit)
}

func (n *node) value() event.Value {
	if math.IsInf(n.x, 1) {
		return event.Text(n.text)
	}
	return event.Float(n.x)
}

// meanDeviation uses that the values below the mean lie as far from it, in all, as those above.
func (r *ranks) meanDeviation() event.Value {
	if r.root == nil {
		return event.Value{}
	}
	size, origin := float64(r.root.size), r.root.x
	mean, below := r.root.offset/size, 0.0
	for n := r.root; n != nil; {
		if n.x-origin >= mean {
			n = n.left
			continue
		}
		below += float64(n.count) * (mean - (n.x - origin))
		if n.left != nil {
			below += float64(n.left.size)*mean - n.left.offsetFrom(origin)
		}
		n = n.right
	}
	return event.Float(2 * below / size)
}

func (r *ranks) modes() event.Value {
	if r.root == nil {
		return event.Value{}
	}
	var modes []event.Value
	r.root.walk(r.root.most, func(n *node) { modes = append(modes, n.value()) })
	return event.List(modes)
}

func (r *ranks) save(w *codec.Writer) {
	w.Len(r.distinct)
	r.root.walk(0, func(n *node) {
		w.Float(n.x)
		w.Text(n.text)
		w.Int(n.count)
	})
}

func (r *ranks) load(reader *codec.Reader) {
	for range reader.Len() {
		x, text, count := reader.Float(), reader.Text(), reader.Int()
		if count <= 0 {
			reader.Fail()
			return
		}
		r.root = r.change(r.root, x, text, count)
	}
}

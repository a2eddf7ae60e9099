package graph

import "slices"

// Gather takes the parts of x along an axis that indices name. An event that brings an
// index out of range has no result.
func (g *Graph) Gather(x, indices *Value, axis int) *Value {
	axis = x.Axis(axis)
	outer, length, inner := Size(x.Shape[:axis]), x.Shape[axis], Size(x.Shape[axis+1:])
	shape := slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])
	if !indices.IsConstant() {
		return g.add(gather{outer, length, inner}, x.Type, shape, x.node.known, x, indices)
	}
	chosen := indices.Ints()
	return g.pick([]int{outer, len(chosen), inner}, []*Value{x}, func(index []int) (int, int) {
		return 0, (index[0]*length+resolveIndex(chosen[index[1]], length))*inner + index[2]
	}).Reshape(shape...)
}

type gather struct{ outer, length, inner int }

func (op gather) run(out []float32, in []operand, failed []bool) {
	length := float32(op.length)
	for e := range failed {
		table := in[0].row(e)
		for o := range op.outer {
			for _, i := range in[1].row(e) {
				if i < 0 {
					i += length
				}
				if i >= 0 && i < length {
					copy(out[:op.inner], table[(o*op.length+int(i))*op.inner:])
				} else {
					failed[e] = true
				}
				out = out[op.inner:]
			}
		}
	}
}

// Translate replaces each element of x that is among keys by the value in the same place,
// and any other by fallback.
func (g *Graph) Translate(x, keys, values, fallback *Value) *Value {
	if keys.Size() != values.Size() || (x.Type == Text) != (keys.Type == Text) {
		Refuse("a table of %d keys (%v) and %d values does not fit its input (%v)", keys.Size(), keys.Type, values.Size(), x.Type)
	}
	requireExact(keys)
	g.Spend(keys.Size(), 32)
	table, other := map[float32]float32{}, fallback.Scalar()
	forNaN := other
	for i, key := range keys.Floats() {
		if table[key] = values.Floats()[i]; isNaN(key) {
			forNaN = values.Floats()[i]
		}
	}
	return g.add(function(func(dst, x []float32) {
		for i, key := range x {
			value, ok := table[key]
			switch {
			case ok:
				dst[i] = value
			case isNaN(key):
				dst[i] = forNaN
			default:
				dst[i] = other
			}
		}
	}), values.Type, x.Shape, unbounded, x)
}

// Require returns x, and leaves without a result any event for which an element of
// condition is false.
func (g *Graph) Require(x, condition *Value) *Value {
	return g.add(require{}, x.Type, x.Shape, x.node.known, x, condition)
}

type require struct{}

func (require) run(out []float32, in []operand, failed []bool) {
	for e := range failed {
		copy(out[e*in[0].size:], in[0].row(e))
		failed[e] = failed[e] || slices.Contains(in[1].row(e), 0)
	}
}

// Where takes each element from yes or from no, as condition says.
func (g *Graph) Where(condition, yes, no *Value) *Value {
	shape := BroadcastShape(condition.Shape, BroadcastShape(yes.Shape, no.Shape))
	condition, yes, no = g.Broadcast(condition, shape...), g.Broadcast(yes, shape...), g.Broadcast(no, shape...)
	if !condition.IsConstant() {
		return g.add(where{}, yes.Type, shape, yes.node.known.union(no.node.known), condition, yes, no)
	}
	return g.pick([]int{yes.Size()}, []*Value{yes, no}, func(index []int) (int, int) {
		if condition.Floats()[index[0]] != 0 {
			return 0, index[0]
		}
		return 1, index[0]
	}).Reshape(shape...)
}

type where struct{}

func (where) run(out []float32, in []operand, failed []bool) {
	for e := range failed {
		dst, yes, no := out[e*in[0].size:], in[1].row(e), in[2].row(e)
		for i, condition := range in[0].row(e) {
			if condition != 0 {
				dst[i] = yes[i]
			} else {
				dst[i] = no[i]
			}
		}
	}
}

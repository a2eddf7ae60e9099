package graph

import "slices"

// pick is the one operation that moves data: each element of its result is some element
// of some node. A pick of a pick reads from the first one's sources, so a chain of
// transposes, slices and concatenations costs one copy, or none if it ends where it began.
type pick struct {
	from []element
	runs []run
}

type element struct{ node, at int32 }

// run is a stretch of the result whose elements lie evenly spaced in one input.
type run struct{ input, from, step, to, length int32 }

func (p *pick) run(out []float32, in []operand, failed []bool) {
	size := len(out) / len(failed)
	for _, r := range p.runs {
		data, stride := in[r.input].data, in[r.input].stride
		from, step, to, length := int(r.from), int(r.step), int(r.to), int(r.length)
		for range failed {
			if dst := out[to : to+length]; step == 1 {
				copy(dst, data[from:])
			} else {
				for i := range dst {
					dst[i] = data[from+i*step]
				}
			}
			from, to = from+stride, to+size
		}
	}
}

// pick returns a value whose elements are those that locate names, given each index in turn.
func (g *Graph) pick(shape []int, sources []*Value, locate func(index []int) (source, at int)) *Value {
	size, t := Size(shape), sources[0].Type
	g.spendWork(size, len(shape))
	if !slices.ContainsFunc(sources, func(v *Value) bool { return !v.IsConstant() }) {
		g.Reserve(size, 4)
		data := make([]float32, 0, size)
		eachIndex(shape, func(index []int) {
			source, at := locate(index)
			data = append(data, sources[source].node.data[at])
		})
		return g.Constant(t, data, shape...)
	}
	g.Spend(size, 8)
	from := make([]element, 0, size)
	eachIndex(shape, func(index []int) {
		source, at := locate(index)
		if inner, ok := sources[source].node.op.(*pick); ok {
			from = append(from, inner.from[at])
		} else {
			from = append(from, element{sources[source].node.id, int32(at)})
		}
	})
	return g.addPick(t, shape, from)
}

func (g *Graph) addPick(t Type, shape []int, from []element) *Value {
	p, known := &pick{from: from}, boundsOf(nil)
	known.logarithm = true
	var inputs []*Value
	positions := map[int32]int32{}
	for i, e := range from {
		if i > 0 && e.node == from[i-1].node {
			if last, step := &p.runs[len(p.runs)-1], e.at-from[i-1].at; last.length == 1 || last.step == step {
				last.step = step
				last.length++
				continue
			}
		}
		if _, ok := positions[e.node]; !ok {
			positions[e.node] = int32(len(inputs))
			inputs = append(inputs, &Value{Type: t, node: g.nodes[e.node]})
			known = known.union(g.nodes[e.node].known)
		}
		g.Spend(1, 20)
		p.runs = append(p.runs, run{input: positions[e.node], from: e.at, to: int32(i), length: 1})
	}
	if len(p.runs) == 1 && inputs[0].Size() == len(from) && (len(from) == 1 || p.runs[0].step == 1) {
		return &Value{Shape: shape, Type: t, node: inputs[0].node}
	}
	return g.add(p, t, shape, known, inputs...)
}

// eachIndex visits the indices of a shape in row-major order.
func eachIndex(shape []int, visit func(index []int)) {
	index := make([]int, len(shape))
	for range Size(shape) {
		visit(index)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			if index[axis]++; index[axis] < shape[axis] {
				break
			}
			index[axis] = 0
		}
	}
}

// Strides returns how far apart the neighbours along each axis of a shape lie.
func Strides(shape []int) []int {
	strides := make([]int, len(shape))
	for axis, stride := len(shape)-1, 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strides
}

// view returns the elements of x that start at offset and lie strides apart.
func (g *Graph) view(x *Value, shape, strides []int, offset int) *Value {
	return g.pick(shape, []*Value{x}, func(index []int) (int, int) {
		at := offset
		for axis, i := range index {
			at += i * strides[axis]
		}
		return 0, at
	})
}

package onnx

import (
	"math"
	"slices"

	"gateway/ml/graph"
)

func shapeOperators() map[string]operator {
	return map[string]operator{
		"Identity": func(n *node) []*entry { return []*entry{{value: n.entry(0).value, list: n.entry(0).list}} },

		"Constant": one(constant), "ConstantOfShape": one(constantOfShape), "Range": one(arange),
		"Shape": one(shapeOf), "Size": one(func(n *node) value { return n.List(n.in(0).Size()).Reshape() }),

		"Reshape": one(reshape), "Flatten": one(flatten), "Squeeze": one(squeeze), "Unsqueeze": one(unsqueeze),
		"Transpose": one(transpose), "Slice": one(slice), "Split": split, "Tile": one(tile), "Pad": one(pad),
		"Concat": one(func(n *node) value { return n.Concat(n.integer("axis", 1), n.all()...) }),
		"Expand": one(func(n *node) value {
			return n.Broadcast(n.in(0), graph.BroadcastShape(n.in(0).Shape, n.in(1).Ints())...)
		}),
		"ReverseSequence": one(reverseSequence), "OneHot": one(oneHot), "Trilu": one(triangle),

		"Gather":          one(func(n *node) value { return n.Gather(n.in(0), n.in(1), n.integer("axis", 0)) }),
		"GatherElements":  one(func(n *node) value { return n.Gather(n.in(0).Reshape(-1), n.elementPositions(), 0) }),
		"GatherND":        one(func(n *node) value { return n.Gather(n.in(0).Reshape(-1), n.slicePositions(), 0) }),
		"ScatterElements": scatter((*node).elementPositions), "ScatterND": scatter((*node).slicePositions),
	}
}

func constant(n *node) value {
	if n.has("value_ints") && len(n.intList("value_ints")) == 0 {
		return n.List()
	}
	return n.required("value", "value_float", "value_floats", "value_int", "value_ints", "value_string", "value_strings")
}

func constantOfShape(n *node) value {
	fill := n.constant("value")
	if fill == nil {
		fill = n.Number(0)
	}
	return n.Broadcast(fill.Reshape(), n.in(0).Ints()...)
}

func arange(n *node) value {
	start, limit, step := float64(n.in(0).Scalar()), float64(n.in(1).Scalar()), float64(n.in(2).Scalar())
	count := max(math.Ceil((limit-start)/step), 0)
	if !(count <= graph.MaxSize) {
		graph.Refuse("it counts from %v to %v in steps of %v", start, limit, step)
	}
	return n.Affine(n.Cast(n.Indices(int(count)), n.in(0).Type), step, start)
}

func shapeOf(n *node) value {
	x := n.in(0)
	return n.Slice(n.List(x.Shape...), 0, n.integer("start", 0), n.integer("end", x.Rank()), 1)
}

func reshape(n *node) value {
	x, shape := n.in(0), n.in(1).Ints()
	for axis, dim := range shape {
		if dim == 0 && !n.flag("allowzero") {
			shape[axis] = x.Dim(axis)
		}
	}
	return x.Reshape(shape...)
}

// asMatrix joins the axes before one into rows, and the rest into columns.
func asMatrix(x value, axis int) value {
	if axis != x.Rank() {
		axis = x.Axis(axis)
	}
	return x.Reshape(graph.Size(x.Shape[:axis]), graph.Size(x.Shape[axis:]))
}

func flatten(n *node) value { return asMatrix(n.in(0), n.integer("axis", 1)) }

func squeeze(n *node) value {
	x, axes := n.in(0), n.intsFrom("axes", 1)
	if len(axes) == 0 {
		return x.Reshape(slices.DeleteFunc(slices.Clone(x.Shape), func(dim int) bool { return dim == 1 })...)
	}
	return squeezeAll(x, axes)
}

func squeezeAll(x value, axes []int) value {
	shape := slices.Clone(x.Shape)
	for _, axis := range axes {
		shape[x.Axis(axis)] = -1
	}
	return x.Reshape(slices.DeleteFunc(shape, func(dim int) bool { return dim < 0 })...)
}

func unsqueeze(n *node) value {
	x, axes := n.in(0), n.intsFrom("axes", 1)
	for i, axis := range axes {
		if axis < 0 {
			axes[i] += x.Rank() + len(axes)
		}
	}
	slices.Sort(axes)
	for _, axis := range axes {
		x = x.Unsqueeze(axis)
	}
	return x
}

func transpose(n *node) value {
	order := n.intList("perm")
	if len(order) == 0 {
		order = axesFrom(n.in(0), 0)
		slices.Reverse(order)
	}
	return n.Transpose(n.in(0), order...)
}

func slice(n *node) value {
	x, ends, axes, steps := n.in(0), n.intsFrom("ends", 2), n.intsFrom("axes", 3), n.intsFrom("steps", 4)
	for i, start := range n.intsFrom("starts", 1) {
		x = n.Slice(x, at(axes, i, i), start, at(ends, i, 0), at(steps, i, 1))
	}
	return x
}

func split(n *node) []*entry {
	x, axis, lengths := n.in(0), n.integer("axis", 0), n.intsFrom("split", 1)
	if count := len(n.outputs); len(lengths) == 0 && count > 0 {
		lengths = slices.Repeat([]int{(x.Dim(axis) + count - 1) / count}, count)
	}
	return entries(n.cut(x, axis, lengths)...)
}

func (n *node) cut(x value, axis int, lengths []int) []value {
	parts, start := []value{}, 0
	for _, length := range lengths {
		parts = append(parts, n.Slice(x, axis, start, start+length, 1))
		start += parts[len(parts)-1].Dim(axis)
	}
	return parts
}

func tile(n *node) value {
	x := n.in(0)
	for axis, count := range n.in(1).Ints() {
		before, after := x.Shape[:x.Axis(axis)], x.Shape[axis:]
		repeated := n.Broadcast(x.Unsqueeze(axis), slices.Concat(before, []int{count}, after)...)
		x = repeated.Reshape(slices.Concat(before, []int{count * after[0]}, after[1:])...)
	}
	return x
}

func pad(n *node) value {
	x, amounts, axes := n.in(0), n.intsFrom("pads", 1), n.intsFrom("axes", 3)
	fill, mode := n.inOr(2, n.Number(n.float("value", 0))), n.text("mode", "constant")
	for i := range len(amounts) / 2 {
		axis, before, after := at(axes, i, i), amounts[i], amounts[i+len(amounts)/2]
		if mode == "constant" {
			x = n.Pad(x, axis, before, after, fill)
		} else {
			x = n.Gather(x, n.paddedPlaces(mode, x.Dim(axis), before, after), axis)
		}
	}
	return x
}

// paddedPlaces says from where each element of a padded axis is copied.
func (n *node) paddedPlaces(mode string, length, before, after int) value {
	refuseUnless(mode == "edge" || mode == "reflect" || mode == "wrap", "the padding "+mode)
	last := float64(length - 1)
	return n.Map(n.Indices(before+length+after), func(i float64) float64 {
		switch i -= float64(before); mode {
		case "reflect":
			return math.Abs(math.Remainder(i, max(2*last, 1)))
		case "wrap":
			return math.Mod(i, last+1)
		}
		return min(max(i, 0), last)
	})
}

func reverseSequence(n *node) value {
	x, axis := n.in(0), n.integer("time_axis", 0)
	requireWhole(n.in(1), x.Dim(axis))
	return n.Reverse(x, axis)
}

func requireWhole(lengths value, steps int) {
	refuseUnless(lengths.IsConstant() && !slices.ContainsFunc(lengths.Ints(), func(length int) bool { return length != steps }),
		"a sequence of varying length")
}

// wrapped resolves indices that count from the end.
func (n *node) wrapped(indices, length value) value {
	return n.Where(n.Combine(graph.Less, indices, n.Number(0)), n.Combine(graph.Add, indices, length), indices)
}

func oneHot(n *node) value {
	depth, choices := n.in(1).Reshape(), n.in(2)
	indices := n.wrapped(n.Cast(n.in(0), graph.Int), depth).Unsqueeze(-1)
	hot := n.Combine(graph.Equal, indices, n.Indices(depth.Ints()[0]))
	return n.MoveAxis(n.Where(hot, n.At(choices, 0, 1), n.At(choices, 0, 0)), -1, n.integer("axis", -1))
}

func triangle(n *node) value {
	x, keep := n.in(0), graph.GreaterOrEqual
	if n.integer("upper", 1) == 0 {
		keep = graph.LessOrEqual
	}
	diagonal := n.Combine(graph.Sub, n.Indices(x.Dim(-1)), n.Indices(x.Dim(-2)).Unsqueeze(1))
	return n.Where(n.Combine(keep, diagonal, n.inOr(1, n.Number(0))), x, n.Number(0))
}

// checked resolves indices, and leaves an event without a result if one is out of range.
func (n *node) checked(indices, length value) value {
	indices = n.wrapped(indices, length)
	inRange := n.Combine(graph.Min, n.Combine(graph.GreaterOrEqual, indices, n.Number(0)), n.Combine(graph.Less, indices, length))
	return n.Require(indices, inRange)
}

// elementPositions returns the places in the first input that the second names along an axis.
func (n *node) elementPositions() value {
	x, indices := n.in(0), n.in(1)
	chosen, positions := x.Axis(n.integer("axis", 0)), n.List(0).Reshape()
	for axis, stride := range graph.Strides(x.Shape) {
		along := n.Indices(indices.Dim(axis)).Along(indices, axis)
		if axis == chosen {
			along = n.checked(indices, n.List(x.Dim(axis)))
		}
		positions = n.Combine(graph.Add, positions, n.Affine(along, float64(stride), 0))
	}
	return positions
}

// slicePositions returns the places in the first input of the slices that the second names.
func (n *node) slicePositions() value {
	refuseUnless(!n.flag("batch_dims"), "batch_dims")
	x, indices := n.in(0), n.in(1)
	depth := x.Axis(indices.Dim(-1)-1) + 1
	offsets := n.Combine(graph.Mul, n.checked(indices, n.List(x.Shape[:depth]...)), n.List(graph.Strides(x.Shape)[:depth]...))
	positions := n.Combine(graph.Add, sum(n.Graph, offsets, -1), n.Indices(graph.Size(x.Shape[depth:])))
	return positions.Reshape(slices.Concat(indices.Shape[:indices.Rank()-1], x.Shape[depth:])...)
}

func scatter(positions func(*node) value) operator {
	return one(func(n *node) value {
		refuseUnless(n.text("reduction", "none") == "none", "a reduction")
		return n.Scatter(n.in(0), positions(n).Ints(), n.in(2))
	})
}

package graph

import "slices"

// Reshape returns the same elements in another shape, in which one dimension may be -1.
func (v *Value) Reshape(shape ...int) *Value {
	resolved := slices.Clone(shape)
	if open := slices.Index(shape, -1); open >= 0 {
		resolved[open] = 1
		resolved[open] = v.Size() / max(Size(resolved), 1)
	}
	if Size(resolved) != v.Size() {
		Refuse("shape %v cannot become %v", v.Shape, shape)
	}
	return &Value{Shape: resolved, Type: v.Type, node: v.node}
}

// Squeeze removes an axis of length 1.
func (v *Value) Squeeze(axis int) *Value {
	axis = v.Axis(axis)
	return v.Reshape(slices.Concat(v.Shape[:axis], v.Shape[axis+1:])...)
}

// Unsqueeze inserts an axis of length 1, so that it is at that place in the result.
func (v *Value) Unsqueeze(axis int) *Value {
	axis = (&Value{Shape: append([]int{1}, v.Shape...)}).Axis(axis)
	return v.Reshape(slices.Concat(v.Shape[:axis], []int{1}, v.Shape[axis:])...)
}

// withDim returns the value's shape with another length for one axis.
func (v *Value) withDim(axis, length int) []int {
	shape := slices.Clone(v.Shape)
	shape[axis] = length
	return shape
}

// Transpose returns x with its axes in the given order.
func (g *Graph) Transpose(x *Value, order ...int) *Value {
	if len(order) != x.Rank() {
		Refuse("%v is no order for the axes of shape %v", order, x.Shape)
	}
	from := Strides(x.Shape)
	var shape, strides, seen []int
	for _, axis := range order {
		axis = x.Axis(axis)
		if slices.Contains(seen, axis) {
			Refuse("the order %v names an axis twice", order)
		}
		shape, strides, seen = append(shape, x.Shape[axis]), append(strides, from[axis]), append(seen, axis)
	}
	if slices.IsSorted(seen) {
		return x
	}
	return g.view(x, shape, strides, 0)
}

// MoveAxis moves one axis to another place.
func (g *Graph) MoveAxis(x *Value, from, to int) *Value {
	from, to = x.Axis(from), x.Axis(to)
	var order []int
	for axis := range x.Shape {
		if axis != from {
			order = append(order, axis)
		}
	}
	return g.Transpose(x, slices.Insert(order, to, from)...)
}

// Slice takes every step-th element from start up to end along an axis, by Python's rules.
func (g *Graph) Slice(x *Value, axis, start, end, step int) *Value {
	axis = x.Axis(axis)
	dim := x.Shape[axis]
	resolve := func(i, low, high int) int {
		if i < 0 {
			i += dim
		}
		return min(max(i, low), high)
	}
	var length int
	switch {
	case step > 0:
		start, end = resolve(start, 0, dim), resolve(end, 0, dim)
		length = (end - start + step - 1) / step
	case step < 0:
		start, end = resolve(start, -1, dim-1), resolve(end, -1, dim-1)
		length = (start - end - step - 1) / -step
	default:
		Refuse("a slice has a step of 0")
	}
	strides := Strides(x.Shape)
	offset := start * strides[axis]
	strides[axis] *= step
	return g.view(x, x.withDim(axis, max(length, 0)), strides, offset)
}

// At returns the i-th part of x along an axis, without that axis.
func (g *Graph) At(x *Value, axis, i int) *Value {
	return g.Gather(x, g.List(i).Reshape(), axis)
}

// Split cuts x into equal parts along an axis.
func (g *Graph) Split(x *Value, axis, count int) []*Value {
	if count < 1 || x.Dim(axis) < count || x.Dim(axis)%count != 0 {
		Refuse("shape %v cannot be cut into %d parts", x.Shape, count)
	}
	g.Spend(count, 8)
	parts, length := make([]*Value, count), x.Dim(axis)/count
	for i := range parts {
		parts[i] = g.Slice(x, axis, i*length, (i+1)*length, 1)
	}
	return parts
}

// Concat joins values along an axis.
func (g *Graph) Concat(axis int, parts ...*Value) *Value {
	if len(parts) == 0 {
		Refuse("there is nothing to concatenate")
	}
	first := parts[0]
	axis = first.Axis(axis)
	var owner, position []int32
	for p, part := range parts {
		if part.Rank() != first.Rank() || !slices.Equal(part.withDim(axis, 0), first.withDim(axis, 0)) {
			Refuse("shapes %v and %v cannot be concatenated", first.Shape, part.Shape)
		}
		g.Spend(part.Shape[axis], 8)
		for i := range part.Shape[axis] {
			owner, position = append(owner, int32(p)), append(position, int32(i))
		}
	}
	return g.pick(first.withDim(axis, len(owner)), parts, func(index []int) (int, int) {
		p, at := int(owner[index[axis]]), 0
		for a, i := range index {
			if a == axis {
				i = int(position[i])
			}
			at = at*parts[p].Shape[a] + i
		}
		return p, at
	})
}

// Stack joins values along a new axis.
func (g *Graph) Stack(axis int, parts ...*Value) *Value {
	raised := make([]*Value, len(parts))
	for i, part := range parts {
		raised[i] = part.Unsqueeze(axis)
	}
	return g.Concat(axis, raised...)
}

// BroadcastShape returns the shape that NumPy would give to a calculation on two others.
func BroadcastShape(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, dim := range b {
		if at := len(a) - len(b) + i; shape[at] == 1 {
			shape[at] = dim
		} else if dim != 1 && dim != shape[at] {
			Refuse("shapes %v and %v do not fit together", a, b)
		}
	}
	return shape
}

// Broadcast repeats x to fill a shape.
func (g *Graph) Broadcast(x *Value, shape ...int) *Value {
	if !slices.Equal(BroadcastShape(x.Shape, shape), shape) {
		Refuse("shape %v does not fit into %v", x.Shape, shape)
	}
	if Size(shape) == x.Size() {
		return x.Reshape(shape...)
	}
	strides := make([]int, len(shape))
	for axis, stride := range Strides(x.Shape) {
		if x.Shape[axis] > 1 {
			strides[len(shape)-x.Rank()+axis] = stride
		}
	}
	return g.view(x, shape, strides, 0)
}

// Pad adds copies of fill before and after x along an axis. A negative count removes elements.
func (g *Graph) Pad(x *Value, axis, before, after int, fill *Value) *Value {
	axis = x.Axis(axis)
	if before == 0 && after == 0 {
		return x
	}
	edge := func(length int) *Value {
		return g.Broadcast(fill.Reshape(), x.withDim(axis, max(length, 0))...)
	}
	kept := g.Slice(x, axis, max(-before, 0), max(x.Shape[axis]+min(after, 0), 0), 1)
	padded := g.Concat(axis, edge(before), kept, edge(after))
	padded.Type = x.Type
	return padded
}

// Scatter returns x with the elements at some positions replaced by those of updates.
func (g *Graph) Scatter(x *Value, positions []int, updates *Value) *Value {
	if len(positions) != updates.Size() {
		Refuse("%d values cannot fill %d places", updates.Size(), len(positions))
	}
	g.Spend(x.Size(), 4)
	replaced := slices.Repeat([]int32{-1}, x.Size())
	for i, position := range positions {
		replaced[resolveIndex(position, x.Size())] = int32(i)
	}
	return g.pick([]int{x.Size()}, []*Value{x, updates}, func(index []int) (int, int) {
		if update := replaced[index[0]]; update >= 0 {
			return 1, int(update)
		}
		return 0, index[0]
	}).Reshape(x.Shape...)
}

func resolveIndex(i, length int) int {
	if i < -length || i >= length {
		Refuse("index %d is out of range for length %d", i, length)
	}
	return (i + length) % length
}

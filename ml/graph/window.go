package graph

import (
	"math"
	"slices"
)

// Window says how a convolution or pooling moves along one axis.
type Window struct {
	Size, Stride, Dilation int
	Before, After          int // padding
}

// Span is the distance that the window covers.
func (w Window) Span() int {
	if min(w.Size, w.Stride, w.Dilation) < 1 {
		Refuse("a window has size %d, stride %d and dilation %d", w.Size, w.Stride, w.Dilation)
	}
	return Size([]int{w.Size - 1, w.Dilation}) + 1
}

// Same returns the window padded so that it stops at every Stride-th of length places.
// An odd element of padding goes after.
func (w Window) Same(length int) Window {
	span := w.Span()
	total := max((length-1)/w.Stride*w.Stride+span-length, 0)
	w.Before, w.After = total/2, total-total/2
	return w
}

// patches turns [batch, places…, channels] into [batch, stops…, window, channels].
func (g *Graph) patches(x *Value, windows []Window, fill float64) *Value {
	if x.Rank() != len(windows)+2 {
		Refuse("a window of %d dimensions does not fit shape %v", len(windows), x.Shape)
	}
	for i, w := range windows {
		x = g.Pad(x, i+1, w.Before, w.After, g.Number(fill))
	}
	from := Strides(x.Shape)
	stops, stopStrides := []int{x.Dim(0)}, []int{from[0]}
	var sizes, sizeStrides []int
	for i, w := range windows {
		if w.Span() > x.Dim(i+1) {
			Refuse("a window over %d places does not fit into %d", w.Span(), x.Dim(i+1))
		}
		stops, stopStrides = append(stops, (x.Dim(i+1)-w.Span())/w.Stride+1), append(stopStrides, w.Stride*from[i+1])
		sizes, sizeStrides = append(sizes, w.Size), append(sizeStrides, w.Dilation*from[i+1])
	}
	all := g.view(x, slices.Concat(stops, sizes, []int{x.Dim(-1)}), slices.Concat(stopStrides, sizeStrides, []int{1}), 0)
	return all.Reshape(append(stops, Size(sizes), x.Dim(-1))...)
}

// Convolve filters x, of shape [batch, places…, channels], with a kernel of shape
// [window…, channels / groups, filters]. The bias may be nil.
func (g *Graph) Convolve(x, kernel, bias *Value, windows []Window, groups int) *Value {
	inputs, kernels := g.Split(g.patches(x, windows, 0), -1, groups), g.Split(kernel, -1, groups)
	results := make([]*Value, groups)
	for i, in := range inputs {
		flat := in.Reshape(append(slices.Clone(in.Shape[:in.Rank()-2]), -1)...)
		results[i] = g.Dense(flat, kernels[i].Reshape(-1, kernels[i].Dim(-1)), nil)
	}
	if bias == nil {
		return g.Concat(-1, results...)
	}
	return g.Combine(Add, g.Concat(-1, results...), bias)
}

// MaxPool takes the greatest element in each window of [batch, places…, channels].
func (g *Graph) MaxPool(x *Value, windows []Window) *Value {
	return g.Reduce(Max, g.patches(x, windows, math.Inf(-1)), -2).Squeeze(-2)
}

// AveragePool averages each window of [batch, places…, channels], not counting the padding.
func (g *Graph) AveragePool(x *Value, windows []Window) *Value {
	sum := func(x *Value) *Value { return g.Reduce(Add, g.patches(x, windows, 0), -2).Squeeze(-2) }
	total := sum(x)
	return g.Combine(Div, total, sum(g.Broadcast(g.Number(1), x.withDim(x.Rank()-1, 1)...)))
}

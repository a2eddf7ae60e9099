package graph

import (
	"math"

	"gateway/ml/kernel"
)

// Operator is a calculation on two numbers.
type Operator struct {
	scalar func(a, b float32) float32
	// vector, if set, is the same without a call for each element.
	vector    func(dst, a, b []float32)
	monotonic bool
	boolean   bool
}

// The operators. Max and Min keep NaN, and a comparison with NaN is false.
var (
	Add = &Operator{monotonic: true, scalar: func(a, b float32) float32 { return a + b }, vector: kernel.Add}
	Sub = &Operator{monotonic: true, scalar: func(a, b float32) float32 { return a - b }, vector: kernel.Sub}
	Mul = &Operator{monotonic: true, scalar: func(a, b float32) float32 { return a * b }, vector: kernel.Mul}
	Div = &Operator{scalar: func(a, b float32) float32 { return a / b }, vector: kernel.Div}
	Max = &Operator{monotonic: true, scalar: func(a, b float32) float32 { return max(a, b) }, vector: kernel.Max}
	Min = &Operator{monotonic: true, scalar: func(a, b float32) float32 { return min(a, b) }, vector: kernel.Min}
	Pow = wide(math.Pow)
	// Remainder has the sign of the dividend, and Modulo that of the divisor.
	Remainder = wide(math.Mod)
	Modulo    = wide(func(a, b float64) float64 { return a - b*math.Floor(a/b) })

	Equal          = comparison(func(a, b float32) bool { return a == b })
	NotEqual       = comparison(func(a, b float32) bool { return a != b })
	Less           = comparison(func(a, b float32) bool { return a < b })
	LessOrEqual    = comparison(func(a, b float32) bool { return a <= b })
	Greater        = comparison(func(a, b float32) bool { return a > b })
	GreaterOrEqual = comparison(func(a, b float32) bool { return a >= b })
)

func wide(f func(a, b float64) float64) *Operator {
	return &Operator{scalar: func(a, b float32) float32 { return float32(f(float64(a), float64(b))) }}
}

func comparison(holds func(a, b float32) bool) *Operator {
	return &Operator{boolean: true, scalar: func(a, b float32) float32 {
		if holds(a, b) {
			return 1
		}
		return 0
	}}
}

func (op *Operator) apply(dst, a, b []float32) {
	if op.vector != nil {
		op.vector(dst, a, b)
		return
	}
	for i := range dst {
		dst[i] = op.scalar(a[i], b[i])
	}
}

func (op *Operator) run(out []float32, in []operand, failed []bool) {
	a, b := &in[0], &in[1]
	if a.stride == b.stride {
		op.apply(out, a.data, b.data)
		return
	}
	for e := range failed {
		op.apply(out[e*a.size:][:a.size], a.row(e), b.row(e))
	}
}

// Combine applies an operator to the elements of two values, broadcast to one shape.
func (g *Graph) Combine(op *Operator, a, b *Value) *Value {
	if (a.Type == Text || b.Type == Text) && (a.Type != b.Type || op != Equal && op != NotEqual) {
		Refuse("text is used as a number")
	}
	shape, t, known := BroadcastShape(a.Shape, b.Shape), a.Type, unbounded
	switch {
	case op.boolean:
		t, known = Bool, unit
	case op.monotonic, op == Div && b.node.known.low > 0:
		known = a.node.known.combine(b.node.known, op.scalar)
	}
	return g.add(op, t, shape, known, g.Broadcast(a, shape...), g.Broadcast(b, shape...))
}

// Fold applies an operator to any number of values, from left to right.
func (g *Graph) Fold(op *Operator, values ...*Value) *Value {
	if len(values) == 0 {
		Refuse("there is nothing to combine")
	}
	result := values[0]
	for _, v := range values[1:] {
		result = g.Combine(op, result, v)
	}
	return result
}

// Average returns the mean of some values, element by element.
func (g *Graph) Average(values ...*Value) *Value {
	return g.Combine(Div, g.Fold(Add, values...), g.Number(float64(len(values))))
}

// Affine returns x·scale + offset.
func (g *Graph) Affine(x *Value, scale, offset float64) *Value {
	if scale != 1 {
		x = g.Combine(Mul, x, g.Number(scale))
	}
	if offset != 0 {
		x = g.Combine(Add, x, g.Number(offset))
	}
	return x
}

// Clip limits x to a range.
func (g *Graph) Clip(x *Value, low, high float64) *Value {
	return g.Combine(Min, g.Combine(Max, x, g.Number(low)), g.Number(high))
}

// Cast converts between the types of number.
func (g *Graph) Cast(x *Value, to Type) *Value {
	switch {
	case x.Type == to:
		return x
	case x.Type == Text || to == Text:
		Refuse("a cast from %v to %v is not supported; give the model that input as %v", x.Type, to, to)
	case to == Bool:
		return g.Combine(NotEqual, x, g.Number(0))
	case to == Int && x.Type == Float:
		x = g.Map(x, math.Trunc)
	}
	return &Value{Shape: x.Shape, Type: to, node: x.node}
}

// IsNaN tells which elements are missing.
func (g *Graph) IsNaN(x *Value) *Value {
	g.handlesNaN = true
	return g.Combine(NotEqual, x, x)
}

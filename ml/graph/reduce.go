package graph

import "math"

// Reduce combines the elements along some axes, which keep a length of 1.
func (g *Graph) Reduce(op *Operator, x *Value, axes ...int) *Value {
	for _, axis := range axes {
		axis = x.Axis(axis)
		length, known := x.Shape[axis], x.node.known
		switch {
		case length == 0:
			Refuse("an empty array cannot be reduced")
		case length == 1:
			continue
		case op == Add:
			known = bounds{low: known.low * float32(length), high: known.high * float32(length)}
		case op == Mul && !x.IsProbability():
			known = unbounded
		}
		g.spendWork(x.Size(), 1)
		x = g.add(reduce{op, length, Size(x.Shape[axis+1:])}, x.Type, x.withDim(axis, 1), known, x)
	}
	return x
}

type reduce struct {
	op            *Operator
	length, inner int
}

func (r reduce) run(out []float32, in []operand, _ []bool) {
	x := in[0].data
	for ; len(out) > 0; out, x = out[r.inner:], x[r.length*r.inner:] {
		if r.inner == 1 {
			out[0] = r.op.total(x[:r.length])
			continue
		}
		dst := out[:r.inner]
		copy(dst, x)
		for i := 1; i < r.length; i++ {
			r.op.apply(dst, dst, x[i*r.inner:])
		}
	}
}

func (op *Operator) total(values []float32) float32 {
	result := values[0]
	if op == Add {
		for _, v := range values[1:] {
			result += v
		}
		return result
	}
	for _, v := range values[1:] {
		result = op.scalar(result, v)
	}
	return result
}

// Mean averages along some axes, which keep a length of 1.
func (g *Graph) Mean(x *Value, axes ...int) *Value {
	sum := g.Reduce(Add, x, axes...)
	return g.Combine(Div, sum, g.Number(float64(x.Size())/float64(sum.Size())))
}

// SumOfSquares adds the squares along some axes, which keep a length of 1.
func (g *Graph) SumOfSquares(x *Value, axes ...int) *Value {
	return g.Reduce(Add, g.Combine(Mul, x, x), axes...)
}

// LogSumExp is the logarithm of the sum of exp(x) along some axes, which keep a length of 1.
func (g *Graph) LogSumExp(x *Value, axes ...int) *Value {
	greatest := g.Reduce(Max, x, axes...)
	return g.Combine(Add, greatest, g.Log(g.Reduce(Add, g.decay(g.Combine(Sub, x, greatest)), axes...)))
}

// Position returns the first or the last place of the Max or Min along an axis, which
// keeps a length of 1.
func (g *Graph) Position(extreme *Operator, x *Value, axis int, last bool) *Value {
	places := g.Indices(x.Dim(axis)).Along(x, axis)
	choose, elsewhere := Min, float64(x.Dim(axis))
	if last {
		choose, elsewhere = Max, -1
	}
	return g.Reduce(choose, g.Where(g.Combine(Equal, x, g.Reduce(extreme, x, axis)), places, g.Number(elsewhere)), axis)
}

// Along shapes v so that it broadcasts along some axes of x.
func (v *Value) Along(x *Value, axes ...int) *Value {
	shape := make([]int, x.Rank())
	for axis := range shape {
		shape[axis] = 1
	}
	for _, axis := range axes {
		shape[x.Axis(axis)] = x.Dim(axis)
	}
	return v.Reshape(shape...)
}

// Standardize gives x a mean of 0 and a variance of 1 along some axes.
func (g *Graph) Standardize(x *Value, epsilon float64, axes ...int) *Value {
	return g.DivideByRMS(g.Combine(Sub, x, g.Mean(x, axes...)), epsilon, axes...)
}

// DivideByRMS divides x by its root mean square along some axes.
func (g *Graph) DivideByRMS(x *Value, epsilon float64, axes ...int) *Value {
	return g.Combine(Mul, x, g.inverseRoot(g.Mean(g.Combine(Mul, x, x), axes...), epsilon))
}

// BatchNorm standardises x by stored statistics, and scales and shifts the result.
func (g *Graph) BatchNorm(x, scale, shift, mean, variance *Value, epsilon float64) *Value {
	factor := g.Combine(Mul, scale, g.inverseRoot(variance, epsilon))
	return g.Combine(Add, g.Combine(Mul, g.Combine(Sub, x, mean), factor), shift)
}

func (g *Graph) inverseRoot(x *Value, epsilon float64) *Value {
	return g.Map(x, func(v float64) float64 { return 1 / math.Sqrt(v+epsilon) })
}

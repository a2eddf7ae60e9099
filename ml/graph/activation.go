package graph

import (
	"math"

	"gateway/ml/kernel"
)

// function is an operation on each element by itself.
type function func(dst, x []float32)

func (f function) run(out []float32, in []operand, _ []bool) { f(out, in[0].data[:len(out)]) }

// relu has a type of its own so that a dense layer can absorb it.
type relu struct{}

func (relu) run(out []float32, in []operand, _ []bool) {
	clear(out)
	kernel.Max(out, out, in[0].data)
}

func (g *Graph) apply(op operation, x *Value, known bounds) *Value {
	if x.Type == Text {
		Refuse("text is used as a number")
	}
	// Where x only rearranges one value, the function goes first: that keeps it beside the
	// layer that may absorb it, and lets the rearranging merge with the next.
	if p, ok := x.node.op.(*pick); ok && len(x.node.inputs) == 1 && x.node.inputs[0].size <= x.Size() {
		source := x.node.inputs[0]
		applied := g.add(op, x.Type, []int{source.size}, known, &Value{Type: x.Type, node: source})
		return g.pick([]int{x.Size()}, []*Value{applied}, func(index []int) (int, int) {
			return 0, int(p.from[index[0]].at)
		}).Reshape(x.Shape...)
	}
	return g.add(op, x.Type, x.Shape, known, x)
}

func scalarFunction(f func(float64) float64) function {
	return func(dst, x []float32) {
		for i, v := range x {
			dst[i] = float32(f(float64(v)))
		}
	}
}

// Map applies a function to each element.
func (g *Graph) Map(x *Value, f func(float64) float64) *Value {
	return g.apply(scalarFunction(f), x, unbounded)
}

// Relu raises negative elements to zero.
func (g *Graph) Relu(x *Value) *Value { return g.apply(relu{}, x, bounds{high: infinity}) }

// Sigmoid applies the logistic function.
func (g *Graph) Sigmoid(x *Value) *Value { return g.apply(function(kernel.Sigmoid), x, unit) }

// Tanh applies the hyperbolic tangent.
func (g *Graph) Tanh(x *Value) *Value {
	return g.apply(function(kernel.Tanh), x, bounds{low: -1, high: 1})
}

// Exp applies the exponential function.
func (g *Graph) Exp(x *Value) *Value {
	if x.IsLogProbability() {
		return g.apply(scalarFunction(math.Exp), x, unit)
	}
	return g.Map(x, math.Exp)
}

// Log applies the natural logarithm.
func (g *Graph) Log(x *Value) *Value {
	if x.IsProbability() {
		return g.apply(scalarFunction(math.Log), x, logarithmic)
	}
	return g.Map(x, math.Log)
}

// HardSigmoid is x·slope + offset, limited to the range from 0 to 1.
func (g *Graph) HardSigmoid(x *Value, slope, offset float64) *Value {
	return g.Clip(g.Affine(x, slope, offset), 0, 1)
}

// HardSwish is x times its hard sigmoid.
func (g *Graph) HardSwish(x *Value) *Value { return g.Combine(Mul, x, g.HardSigmoid(x, 1./6, 0.5)) }

// Swish is x times its sigmoid.
func (g *Graph) Swish(x *Value) *Value { return g.Combine(Mul, x, g.Sigmoid(x)) }

// LeakyRelu multiplies the negative elements by slope.
func (g *Graph) LeakyRelu(x, slope *Value) *Value {
	return g.Combine(Add, g.Relu(x), g.Combine(Mul, g.Combine(Min, x, g.Number(0)), slope))
}

// ThresholdedRelu sets to zero the elements that do not exceed a threshold.
func (g *Graph) ThresholdedRelu(x *Value, threshold float64) *Value {
	return g.Where(g.Combine(LessOrEqual, x, g.Number(threshold)), g.Number(0), x)
}

// Elu is x where that is positive, and elsewhere alpha·(exp(x) − 1).
func (g *Graph) Elu(x *Value, alpha float64) *Value {
	return g.Combine(Add, g.Relu(x), g.Affine(g.decay(g.Combine(Min, x, g.Number(0))), alpha, -alpha))
}

// decay is Exp for elements that are not positive.
func (g *Graph) decay(x *Value) *Value { return g.apply(function(kernel.Decay), x, unit) }

// The constants of the scaled exponential linear unit.
const (
	SeluAlpha = 1.6732632423543772
	SeluScale = 1.0507009873554805
)

// Selu is a scaled Elu.
func (g *Graph) Selu(x *Value, alpha, scale float64) *Value {
	return g.Affine(g.Elu(x, alpha), scale, 0)
}

// Celu is the form of Elu whose slope is continuous.
func (g *Graph) Celu(x *Value, alpha float64) *Value {
	return g.Affine(g.Elu(g.Affine(x, 1/alpha, 0), 1), alpha, 0)
}

// Softplus is log(1 + exp(x)).
func (g *Graph) Softplus(x *Value) *Value { return g.Map(x, softplus) }

func softplus(v float64) float64 { return max(v, 0) + math.Log1p(math.Exp(-math.Abs(v))) }

// Softsign is x / (1 + |x|).
func (g *Graph) Softsign(x *Value) *Value {
	return g.Map(x, func(v float64) float64 { return v / (1 + math.Abs(v)) })
}

// Mish is x·tanh(softplus(x)).
func (g *Graph) Mish(x *Value) *Value { return g.Combine(Mul, x, g.Tanh(g.Softplus(x))) }

// Gelu is x times the normal distribution function of x, or its usual approximation by tanh.
func (g *Graph) Gelu(x *Value, approximate bool) *Value {
	if approximate {
		return g.Map(x, func(v float64) float64 {
			return v / 2 * (1 + math.Tanh(math.Sqrt2/math.SqrtPi*(v+0.044715*v*v*v)))
		})
	}
	return g.Map(x, func(v float64) float64 { return v / 2 * (1 + math.Erf(v/math.Sqrt2)) })
}

// Softmax turns the elements along an axis into probabilities.
func (g *Graph) Softmax(x *Value, axis int) *Value {
	if x.Dim(axis) == 2 {
		halves := g.Split(x, axis, 2)
		return g.Sigmoid(g.Combine(Sub, x, g.Concat(axis, halves[1], halves[0])))
	}
	powers := g.decay(g.Combine(Sub, x, g.Reduce(Max, x, axis)))
	return g.add(Div, Float, x.Shape, unit, powers, g.Broadcast(g.Reduce(Add, powers, axis), x.Shape...))
}

// LogSoftmax is the logarithm of Softmax.
func (g *Graph) LogSoftmax(x *Value, axis int) *Value {
	return g.add(Sub, Float, x.Shape, logarithmic, x, g.Broadcast(g.LogSumExp(x, axis), x.Shape...))
}

// LogSigmoid is the logarithm of Sigmoid.
func (g *Graph) LogSigmoid(x *Value) *Value {
	return g.apply(scalarFunction(func(v float64) float64 { return -softplus(-v) }), x, logarithmic)
}

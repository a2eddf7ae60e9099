package onnx

import (
	"maps"
	"math"
	"strings"

	"gateway/ml/graph"
)

// operator builds a node's results.
type operator func(n *node) []*entry

// standard and traditional hold the operators of the domains ai.onnx and ai.onnx.ml.
var standard, traditional map[string]operator

// The tables refer to themselves, through the bodies of loops.
func init() {
	standard = map[string]operator{}
	for _, table := range []map[string]operator{mathOperators(), shapeOperators(), networkOperators(), controlOperators()} {
		maps.Copy(standard, table)
	}
	traditional = traditionalOperators()
}

func (n *node) lookup() operator {
	if function := n.functions[n.domain+"."+n.operator]; function != nil {
		return func(n *node) []*entry { return n.callFunction(function) }
	}
	var op operator
	if isStandard(n.domain) {
		op = standard[n.operator]
	} else if n.domain == "ai.onnx.ml" {
		op = traditional[n.operator]
	}
	switch {
	case isStandard(n.domain) && n.opset == 0:
		graph.Refuse("the file names no opset for it, so it is probably cut short")
	case n.has("broadcast") || n.has("consumed_inputs"):
		graph.Refuse("opset %d is too old: export the model with opset 9 or later", n.opset)
	case op != nil:
	case strings.Contains(n.operator, "uantize") || strings.HasPrefix(n.operator, "QLinear"):
		graph.Refuse("quantized models are not supported: use the export from before quantizing")
	case strings.HasSuffix(n.operator, "PartitionedCall"):
		graph.Refuse("tf2onnx could not convert this layer: use the file that model.save() writes")
	case !isStandard(n.domain) && n.domain != "ai.onnx.ml":
		graph.Refuse("the domain %s is not supported: use the exporter's own file, not one optimised for a runtime", n.domain)
	default:
		graph.Refuse("this operator is not supported: train a model from the parts that the manual lists, or do that part in a `set` step")
	}
	return op
}

func entries(values ...value) []*entry {
	all := make([]*entry, len(values))
	for i, v := range values {
		all[i] = &entry{value: v}
	}
	return all
}

func one(build func(n *node) value) operator {
	return func(n *node) []*entry { return entries(build(n)) }
}

func unary(f func(g *graph.Graph, x value) value) operator {
	return one(func(n *node) value { return f(n.Graph, n.in(0)) })
}

func function(f func(float64) float64) operator {
	return one(func(n *node) value { return n.Map(n.in(0), f) })
}

func binary(op *graph.Operator) operator {
	return one(func(n *node) value { return n.Combine(op, n.in(0), n.in(1)) })
}

func variadic(op *graph.Operator) operator {
	return one(func(n *node) value { return n.Fold(op, n.all()...) })
}

func mathOperators() map[string]operator {
	return map[string]operator{
		"Add": binary(graph.Add), "Sub": binary(graph.Sub), "Mul": binary(graph.Mul), "Div": one(divide),
		"Pow": one(power), "Mod": one(modulo),
		"Sum": variadic(graph.Add), "Max": variadic(graph.Max), "Min": variadic(graph.Min),
		"Mean": one(func(n *node) value { return n.Average(n.all()...) }),
		"Clip": one(clip),

		"Equal": binary(graph.Equal), "Less": binary(graph.Less), "LessOrEqual": binary(graph.LessOrEqual),
		"Greater": binary(graph.Greater), "GreaterOrEqual": binary(graph.GreaterOrEqual),
		"And": binary(graph.Min), "Or": binary(graph.Max), "Xor": binary(graph.NotEqual),
		"Not":   one(func(n *node) value { return n.Combine(graph.Equal, n.in(0), n.Number(0)) }),
		"IsNaN": unary((*graph.Graph).IsNaN), "IsInf": one(isInf),
		"Where": one(func(n *node) value { return n.Where(n.in(0), n.in(1), n.in(2)) }),

		"Cast":     one(func(n *node) value { return n.Cast(n.in(0), elementOf(n.integer("to", 0)).Type) }),
		"CastLike": one(func(n *node) value { return n.Cast(n.in(0), n.in(1).Type) }),

		"Neg": one(func(n *node) value { return n.Affine(n.in(0), -1, 0) }),
		"Exp": unary((*graph.Graph).Exp), "Log": unary((*graph.Graph).Log),
		"Abs": function(math.Abs), "Sqrt": function(math.Sqrt), "Erf": function(math.Erf),
		"Floor": function(math.Floor), "Ceil": function(math.Ceil), "Round": function(math.RoundToEven),
		"Sin": function(math.Sin), "Cos": function(math.Cos), "Tan": function(math.Tan), "Atan": function(math.Atan),
		"Reciprocal": function(func(v float64) float64 { return 1 / v }), "Sign": function(sign),
		// These are not in the standard, but tf2onnx writes them for GELU and ELU.
		"Erfc": function(math.Erfc), "Expm1": function(math.Expm1),

		"ReduceSum": reduction(sum), "ReduceMean": reduction((*graph.Graph).Mean),
		"ReduceMax": reduction(reduceBy(graph.Max)), "ReduceMin": reduction(reduceBy(graph.Min)),
		"ReduceProd": reduction(reduceBy(graph.Mul)), "ReduceL1": reduction(normL1), "ReduceL2": reduction(normL2),
		"ReduceSumSquare": reduction((*graph.Graph).SumOfSquares), "ReduceLogSumExp": reduction((*graph.Graph).LogSumExp),
		"ArgMax": position(graph.Max), "ArgMin": position(graph.Min), "CumSum": one(cumulativeSum),
	}
}

func divide(n *node) value {
	quotient := n.Combine(graph.Div, n.in(0), n.in(1))
	if quotient.Type == graph.Int {
		return n.Map(quotient, math.Trunc)
	}
	return quotient
}

func power(n *node) value {
	x, exponent := n.in(0), n.in(1)
	if exponent.IsConstant() && exponent.Size() == 1 && exponent.Rank() <= x.Rank() && exponent.Scalar() == 2 {
		return n.Combine(graph.Mul, x, x)
	}
	return n.Combine(graph.Pow, x, exponent)
}

func modulo(n *node) value {
	if n.flag("fmod") {
		return n.Combine(graph.Remainder, n.in(0), n.in(1))
	}
	return n.Combine(graph.Modulo, n.in(0), n.in(1))
}

func clip(n *node) value {
	x := n.in(0)
	if low := n.inOr(1, n.constant("min")); low != nil {
		x = n.Combine(graph.Max, x, low)
	}
	if high := n.inOr(2, n.constant("max")); high != nil {
		x = n.Combine(graph.Min, x, high)
	}
	return x
}

func isInf(n *node) value {
	direction := n.integer("detect_positive", 1) - n.integer("detect_negative", 1)
	return n.Cast(n.Map(n.in(0), func(v float64) float64 {
		if math.IsInf(v, direction) {
			return 1
		}
		return 0
	}), graph.Bool)
}

func sign(v float64) float64 {
	if v == 0 || math.IsNaN(v) {
		return v
	}
	return math.Copysign(1, v)
}

type reducer func(g *graph.Graph, x value, axes ...int) value

func reduceBy(op *graph.Operator) reducer {
	return func(g *graph.Graph, x value, axes ...int) value { return g.Reduce(op, x, axes...) }
}

var sum = reduceBy(graph.Add)

func normL1(g *graph.Graph, x value, axes ...int) value { return sum(g, g.Map(x, math.Abs), axes...) }

func normL2(g *graph.Graph, x value, axes ...int) value {
	return g.Map(g.SumOfSquares(x, axes...), math.Sqrt)
}

func reduction(reduce reducer) operator {
	return one(func(n *node) value {
		x, axes := n.in(0), n.intsFrom("axes", 1)
		if len(axes) == 0 && !n.flag("noop_with_empty_axes") {
			axes = axesFrom(x, 0)
		}
		return n.keepDims(reduce(n.Graph, x, axes...), axes...)
	})
}

func (n *node) keepDims(reduced value, axes ...int) value {
	if n.integer("keepdims", 1) != 0 {
		return reduced
	}
	return squeezeAll(reduced, axes)
}

// axesFrom lists the axes of x from one on.
func axesFrom(x value, first int) []int {
	var axes []int
	for axis := first; axis < x.Rank(); axis++ {
		axes = append(axes, axis)
	}
	return axes
}

func position(extreme *graph.Operator) operator {
	return one(func(n *node) value {
		axis := n.integer("axis", 0)
		return n.keepDims(n.Position(extreme, n.in(0), axis, n.flag("select_last_index")), axis)
	})
}

func cumulativeSum(n *node) value {
	refuseUnless(!n.flag("exclusive") && !n.flag("reverse"), "an exclusive or reversed sum")
	x, axis := n.in(0), int(n.in(1).Scalar())
	sums := n.Split(x, axis, x.Dim(axis))
	for i := 1; i < len(sums); i++ {
		sums[i] = n.Combine(graph.Add, sums[i-1], sums[i])
	}
	return n.Concat(axis, sums...)
}

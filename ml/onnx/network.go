package onnx

import (
	"slices"
	"strings"

	"gateway/ml/graph"
)

func networkOperators() map[string]operator {
	table := map[string]operator{
		"MatMul": one(func(n *node) value { return n.MatMul(n.in(0), n.in(1)) }),
		"Gemm":   one(gemm), "Einsum": one(einsum), "Attention": one(attention),
		"Dropout": one(func(n *node) value {
			refuseUnless(!n.given(2) || n.in(2).Scalar() == 0, "training mode")
			return n.in(0)
		}),

		"PRelu":   one(func(n *node) value { return n.LeakyRelu(n.in(0), n.in(1)) }),
		"Gelu":    one(func(n *node) value { return n.Gelu(n.in(0), n.text("approximate", "none") == "tanh") }),
		"Softmax": softmax((*graph.Graph).Softmax), "LogSoftmax": softmax((*graph.Graph).LogSoftmax),

		"Conv": one(conv), "MaxPool": one(maxPool), "AveragePool": one(averagePool),
		"GlobalMaxPool": globalPool(reduceBy(graph.Max)), "GlobalAveragePool": globalPool((*graph.Graph).Mean),

		"BatchNormalization": one(batchNormalization), "LayerNormalization": one(layerNormalization),
		"InstanceNormalization": one(groupNormalization), "GroupNormalization": one(groupNormalization),
		"RMSNormalization": one(rmsNormalization), "LpNormalization": one(lpNormalization),

		"RNN": recurrent(simpleCell), "LSTM": recurrent(lstmCell), "GRU": recurrent(gruCell),
	}
	for name, a := range activations {
		table[name] = one(func(n *node) value {
			return a.apply(n.Graph, n.in(0), n.float("alpha", at(a.defaults, 0, 0)), n.float("beta", n.float("gamma", at(a.defaults, 1, 0))))
		})
	}
	return table
}

// activation is a function with up to two parameters. Recurrent layers name these too.
type activation struct {
	apply    func(g *graph.Graph, x value, alpha, beta float64) value
	defaults []float64
}

func plain(f func(*graph.Graph, value) value) activation {
	return activation{apply: func(g *graph.Graph, x value, _, _ float64) value { return f(g, x) }}
}

func withAlpha(alpha float64, f func(*graph.Graph, value, float64) value) activation {
	return activation{func(g *graph.Graph, x value, alpha, _ float64) value { return f(g, x, alpha) }, []float64{alpha}}
}

var activations = map[string]activation{
	"Relu": plain((*graph.Graph).Relu), "Sigmoid": plain((*graph.Graph).Sigmoid), "Tanh": plain((*graph.Graph).Tanh),
	"Softplus": plain((*graph.Graph).Softplus), "Softsign": plain((*graph.Graph).Softsign),
	"HardSwish": plain((*graph.Graph).HardSwish), "Mish": plain((*graph.Graph).Mish),

	"Elu": withAlpha(1, (*graph.Graph).Elu), "Celu": withAlpha(1, (*graph.Graph).Celu),
	"ThresholdedRelu": withAlpha(1, (*graph.Graph).ThresholdedRelu),
	"LeakyRelu":       withAlpha(0.01, func(g *graph.Graph, x value, alpha float64) value { return g.LeakyRelu(x, g.Number(alpha)) }),
	"Swish": withAlpha(1, func(g *graph.Graph, x value, alpha float64) value {
		return g.Combine(graph.Mul, x, g.Sigmoid(g.Affine(x, alpha, 0)))
	}),
	"HardSigmoid": {(*graph.Graph).HardSigmoid, []float64{0.2, 0.5}},
	"Selu":        {(*graph.Graph).Selu, []float64{graph.SeluAlpha, graph.SeluScale}},
}

func gemm(n *node) value {
	a, b := n.in(0), n.in(1)
	if n.flag("transA") {
		a = n.Transpose(a, 1, 0)
	}
	if n.flag("transB") {
		b = n.transposed(b)
	}
	y := n.Affine(n.MatMul(a, b), n.float("alpha", 1), 0)
	if !n.given(2) {
		return y
	}
	return n.Combine(graph.Add, y, n.Affine(n.in(2), n.float("beta", 1), 0))
}

// transposed turns a matrix over, only once however many steps of an unrolled loop use it.
func (im *importer) transposed(matrix value) value {
	if im.transposes[matrix] == nil {
		im.transposes[matrix] = im.Transpose(matrix, 1, 0)
	}
	return im.transposes[matrix]
}

// einsum multiplies two arrays as one stack of matrices by another.
func einsum(n *node) value {
	equation := strings.ReplaceAll(n.text("equation", ""), " ", "")
	terms, result, explicit := strings.Cut(equation, "->")
	left, right, _ := strings.Cut(terms, ",")
	refuseUnless(explicit && len(n.inputs) == 2 && len(left) == n.in(0).Rank() && len(right) == n.in(1).Rank() &&
		!strings.Contains(equation, "."), "the equation "+equation)
	letters := func(term string, inOther, inResult bool, other string) []byte {
		return slices.DeleteFunc([]byte(term), func(c byte) bool {
			return (strings.IndexByte(other, c) >= 0) != inOther || (strings.IndexByte(result, c) >= 0) != inResult
		})
	}
	stack, inner := letters(left, true, true, right), letters(left, true, false, right)
	rows, columns := letters(left, false, true, right), letters(right, false, true, left)
	lengths := map[byte]int{}
	arrange := func(x value, term []byte, groups ...[]byte) value {
		var order, shape []int
		for _, group := range groups {
			shape = append(shape, 1)
			for _, c := range group {
				order = append(order, slices.Index(term, c))
				lengths[c] = x.Dim(slices.Index(term, c))
				shape[len(shape)-1] *= lengths[c]
			}
		}
		return n.Transpose(x, order...).Reshape(shape...)
	}
	a, b := arrange(n.in(0), []byte(left), stack, rows, inner), arrange(n.in(1), []byte(right), stack, inner, columns)
	if b.Dim(0) == 1 {
		b = b.Squeeze(0)
	}
	product, shape, order := slices.Concat(stack, rows, columns), []int{}, []int{}
	for _, c := range product {
		shape = append(shape, lengths[c])
	}
	for _, c := range []byte(result) {
		order = append(order, slices.Index(product, c))
	}
	return n.Transpose(n.MatMul(a, b).Reshape(shape...), order...)
}

func softmax(apply func(*graph.Graph, value, int) value) operator {
	return one(func(n *node) value {
		x := n.in(0)
		if n.opset < 13 {
			return apply(n.Graph, asMatrix(x, n.integer("axis", 1)), 1).Reshape(x.Shape...)
		}
		return apply(n.Graph, x, n.integer("axis", -1))
	})
}

// windows reads how a kernel of some sizes moves over x, which has its channels last.
func (n *node) windows(x value, sizes []int) []graph.Window {
	strides, dilations, pads := n.intList("strides"), n.intList("dilations"), n.intList("pads")
	var windows []graph.Window
	for i, size := range sizes {
		w := graph.Window{Size: size, Stride: at(strides, i, 1), Dilation: at(dilations, i, 1)}
		switch mode := n.text("auto_pad", "NOTSET"); mode {
		case "VALID":
		case "SAME_UPPER", "SAME_LOWER":
			if w = w.Same(x.Dim(i + 1)); mode == "SAME_LOWER" {
				w.Before, w.After = w.After, w.Before
			}
		default:
			w.Before, w.After = at(pads, i, 0), at(pads, i+len(sizes), 0)
		}
		windows = append(windows, w)
	}
	return windows
}

// overhang returns the further padding with which ceil_mode admits a last, partial window.
func (n *node) overhang(w graph.Window, length int) int {
	travel := w.Before + length + w.After - w.Span()
	extra := (w.Stride - travel%w.Stride) % w.Stride
	if !n.flag("ceil_mode") || travel+extra >= w.Before+length {
		return 0
	}
	return extra
}

func conv(n *node) value {
	x, kernel := n.MoveAxis(n.in(0), 1, -1), n.MoveAxis(n.MoveAxis(n.in(1), 1, -1), 0, -1)
	windows := n.windows(x, kernel.Shape[:kernel.Rank()-2])
	return n.MoveAxis(n.Convolve(x, kernel, n.inOr(2, nil), windows, n.integer("group", 1)), -1, 1)
}

func maxPool(n *node) value {
	x := n.MoveAxis(n.in(0), 1, -1)
	windows := n.windows(x, n.intList("kernel_shape"))
	for i, w := range windows {
		windows[i].After += n.overhang(w, x.Dim(i+1))
	}
	return n.MoveAxis(n.MaxPool(x, windows), -1, 1)
}

func averagePool(n *node) value {
	x := n.MoveAxis(n.in(0), 1, -1)
	windows := n.windows(x, n.intList("kernel_shape"))
	for i, w := range windows {
		extra := n.overhang(w, x.Dim(i+1))
		if n.flag("count_include_pad") {
			x = n.Pad(x, i+1, w.Before, w.After, n.Number(0))
			windows[i].Before, windows[i].After = 0, 0
		}
		windows[i].After += extra
	}
	return n.MoveAxis(n.AveragePool(x, windows), -1, 1)
}

func globalPool(reduce reducer) operator {
	return one(func(n *node) value { return reduce(n.Graph, n.in(0), axesFrom(n.in(0), 2)...) })
}

func (n *node) epsilon() float64 { return n.float("epsilon", 1e-5) }

func batchNormalization(n *node) value {
	refuseUnless(!n.flag("training_mode") && (n.opset >= 14 || len(n.outputs) == 1), "training mode")
	x := n.in(0)
	return n.BatchNorm(x, n.in(1).Along(x, 1), n.in(2).Along(x, 1), n.in(3).Along(x, 1), n.in(4).Along(x, 1), n.epsilon())
}

func (n *node) trailingAxes() []int { return axesFrom(n.in(0), n.in(0).Axis(n.integer("axis", -1))) }

func layerNormalization(n *node) value {
	y := n.Combine(graph.Mul, n.Standardize(n.in(0), n.epsilon(), n.trailingAxes()...), n.in(1))
	return n.Combine(graph.Add, y, n.inOr(2, n.Number(0)))
}

func rmsNormalization(n *node) value {
	return n.Combine(graph.Mul, n.DivideByRMS(n.in(0), n.epsilon(), n.trailingAxes()...), n.in(1))
}

// groupNormalization also serves instances, which are groups of one channel.
func groupNormalization(n *node) value {
	x, scale := n.in(0), n.in(1)
	y := n.Standardize(x.Reshape(x.Dim(0), n.integer("num_groups", x.Dim(1)), -1), n.epsilon(), 2).Reshape(x.Dim(0), scale.Size(), -1)
	return n.Combine(graph.Add, n.Combine(graph.Mul, y, scale.Along(y, 1)), n.in(2).Along(y, 1)).Reshape(x.Shape...)
}

func lpNormalization(n *node) value {
	norm := normL2
	if n.integer("p", 2) == 1 {
		norm = normL1
	}
	return n.divideUnlessZero(n.in(0), norm(n.Graph, n.in(0), n.integer("axis", -1)))
}

func (n *node) divideUnlessZero(x, divisor value) value {
	return n.Combine(graph.Div, x, n.Combine(graph.Add, divisor, n.Combine(graph.Equal, divisor, n.Number(0))))
}

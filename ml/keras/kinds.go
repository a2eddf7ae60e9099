package keras

import (
	"cmp"
	"math"
	"slices"

	"gateway/ml/graph"
)

type value = *graph.Value

// kind is how one class of layer is built.
type kind struct {
	apply   func(im *importer, l *layer, inputs []value) []value
	weights func(l *layer) (trained, statistics int)
	// arithmetic marks an operator written between tensors, whose operands may be numbers.
	arithmetic bool
}

var kinds map[string]kind

// The table refers to itself, through layers that serve as activations.
func init() {
	identity := single(func(_ *importer, _ *layer, x value) value { return x })
	kinds = map[string]kind{
		"Dense":     single(dense).with(withBias(1)),
		"Embedding": single(embedding).with(oneWeight),

		"Dropout": identity, "SpatialDropout1D": identity, "AlphaDropout": identity, "GaussianDropout": identity,
		"GaussianNoise": identity, "ActivityRegularization": identity, "Identity": identity,

		"Activation":      single(func(im *importer, l *layer, x value) value { return im.activation(l, "activation")(x) }),
		"ReLU":            single(reluLayer),
		"LeakyReLU":       single(leakyRelu),
		"PReLU":           single(func(im *importer, l *layer, x value) value { return im.LeakyRelu(x, l.weights[0]) }).with(oneWeight),
		"ELU":             single(func(im *importer, l *layer, x value) value { return im.Elu(x, l.number("alpha", 1)) }),
		"ThresholdedReLU": single(func(im *importer, l *layer, x value) value { return im.ThresholdedRelu(x, l.number("theta", 1)) }),
		"Softmax":         single(softmax),

		"Flatten":       single(flatten),
		"Reshape":       single(reshape),
		"Permute":       single(permute),
		"RepeatVector":  single(repeatVector),
		"ZeroPadding1D": single(edges("padding", 1)),
		"Cropping1D":    single(edges("cropping", -1)),
		"UpSampling1D":  single(upSampling),

		"Rescaling":          single(rescaling),
		"Normalization":      single(normalization).with(normalizationWeights),
		"BatchNormalization": single(batchNormalization).with(batchNormalizationWeights),
		"LayerNormalization": single(layerNormalization).with(layerNormalizationWeights),
		"UnitNormalization":  single(func(im *importer, l *layer, x value) value { return im.unitLength(x, l.ints("axis")...) }),

		"Add": merge(graph.Add), "Subtract": merge(graph.Sub), "Multiply": merge(graph.Mul),
		"Maximum": merge(graph.Max), "Minimum": merge(graph.Min),
		"Average":     many(func(im *importer, _ *layer, in []value) value { return im.Average(sameRank(in)...) }),
		"Concatenate": many(func(im *importer, l *layer, in []value) value { return im.Concat(l.integer("axis", -1), in...) }),
		"Dot":         many(dot),

		"ops.Add": operator(graph.Add), "tf.__operators__.add": operator(graph.Add), "tf.math.add": operator(graph.Add),
		"ops.Subtract": operator(graph.Sub), "tf.math.subtract": operator(graph.Sub),
		"ops.Multiply": operator(graph.Mul), "tf.math.multiply": operator(graph.Mul),
		"ops.TrueDivide": operator(graph.Div), "ops.Divide": operator(graph.Div), "tf.math.truediv": operator(graph.Div),

		"ops.GetItem": single(subscript), "SlicingOpLambda": single(subscript),

		"Conv1D":                 single(channelsLast(conv)).with(withBias(1)),
		"DepthwiseConv1D":        single(channelsLast(depthwiseConv)).with(withBias(1)),
		"SeparableConv1D":        single(channelsLast(separableConv)).with(withBias(2)),
		"MaxPooling1D":           single(channelsLast(pooling((*graph.Graph).MaxPool))),
		"AveragePooling1D":       single(channelsLast(pooling((*graph.Graph).AveragePool))),
		"GlobalMaxPooling1D":     single(channelsLast(globalMaxPooling)),
		"GlobalAveragePooling1D": single(channelsLast(globalAveragePooling)),
	}
	for _, class := range []string{"SimpleRNN", "LSTM", "GRU", "RNN"} {
		kinds[class] = kind{apply: recurrent, weights: recurrentWeights}
	}
}

func (k kind) with(weights func(*layer) (int, int)) kind {
	k.weights = weights
	return k
}

type singleFunc func(im *importer, l *layer, x value) value

func single(apply singleFunc) kind {
	return many(func(im *importer, l *layer, inputs []value) value {
		if len(inputs) != 1 {
			graph.Refuse("it takes one input, but is given %d", len(inputs))
		}
		return apply(im, l, inputs[0])
	})
}

func many(apply func(im *importer, l *layer, inputs []value) value) kind {
	return kind{apply: func(im *importer, l *layer, inputs []value) []value { return []value{apply(im, l, inputs)} }}
}

func merge(op *graph.Operator) kind {
	return many(func(im *importer, _ *layer, inputs []value) value { return im.Fold(op, sameRank(inputs)...) })
}

func operator(op *graph.Operator) kind {
	k := many(func(im *importer, _ *layer, inputs []value) value {
		if len(inputs) != 2 {
			graph.Refuse("it takes two operands, but is given %d", len(inputs))
		}
		return im.Fold(op, inputs...)
	})
	k.arithmetic = true
	return k
}

// sameRank adds axes after the batch, where the merge layers do.
func sameRank(inputs []value) []value {
	rank := slices.MaxFunc(inputs, func(a, b value) int { return cmp.Compare(a.Rank(), b.Rank()) }).Rank()
	raised := slices.Clone(inputs)
	for i := range raised {
		for raised[i].Rank() < rank {
			raised[i] = raised[i].Unsqueeze(1)
		}
	}
	return raised
}

func dense(im *importer, l *layer, x value) value {
	return im.activation(l, "activation")(im.Dense(x, l.weights[0], l.bias(1)))
}

func embedding(im *importer, l *layer, x value) value {
	if l.flag("mask_zero", false) {
		graph.Refuse("mask_zero=True is not supported: train without a mask, or export the model to ONNX")
	}
	index := im.Cast(x, graph.Int)
	return im.Gather(l.weights[0], im.Require(index, im.Combine(graph.GreaterOrEqual, index, im.Number(0))), 0)
}

func dot(im *importer, l *layer, inputs []value) value {
	axes := l.ints("axes")
	if len(inputs) != 2 || len(axes) == 0 {
		graph.Refuse("it needs two inputs and their axes")
	}
	a, b := im.MoveAxis(inputs[0], axes[0], -1), im.MoveAxis(inputs[1], axes[len(axes)-1], 1)
	if l.flag("normalize", false) {
		a, b = im.unitLength(a, -1), im.unitLength(b, 1)
	}
	shape := slices.Concat(a.Shape[:a.Rank()-1], b.Shape[2:])
	if len(shape) == 1 {
		shape = append(shape, 1)
	}
	return im.MatMul(a.Reshape(a.Dim(0), -1, a.Dim(-1)), b.Reshape(b.Dim(0), b.Dim(1), -1)).Reshape(shape...)
}

func (im *importer) unitLength(x value, axes ...int) value {
	return im.Combine(graph.Div, x, im.Map(im.SumOfSquares(x, axes...), func(v float64) float64 { return math.Sqrt(max(v, 1e-12)) }))
}

func flatten(im *importer, l *layer, x value) value {
	if l.text("data_format") == "channels_first" && x.Rank() > 1 {
		x = im.MoveAxis(x, 1, -1)
	}
	return x.Reshape(x.Dim(0), -1)
}

func reshape(_ *importer, l *layer, x value) value {
	return x.Reshape(append([]int{x.Dim(0)}, l.ints("target_shape")...)...)
}

func permute(im *importer, l *layer, x value) value {
	return im.Transpose(x, append([]int{0}, l.ints("dims")...)...)
}

func repeatVector(im *importer, l *layer, x value) value {
	return im.Broadcast(x.Unsqueeze(1), x.Dim(0), l.integer("n", 1), x.Dim(1))
}

func upSampling(im *importer, l *layer, x value) value {
	return im.Broadcast(x.Unsqueeze(2), x.Dim(0), x.Dim(1), l.integer("size", 2), x.Dim(2)).Reshape(x.Dim(0), -1, x.Dim(2))
}

// edges pads a sequence, or with a sign of -1 crops it.
func edges(setting string, sign int) singleFunc {
	return channelsLast(func(im *importer, l *layer, x value) value {
		amounts := l.ints(setting)
		if len(amounts) == 0 {
			graph.Refuse("it has no %s", setting)
		}
		return im.Pad(x, 1, sign*amounts[0], sign*amounts[len(amounts)-1], im.Number(0))
	})
}

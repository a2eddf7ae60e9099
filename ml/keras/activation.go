package keras

import (
	"math"
	"slices"
	"strings"

	"gateway/ml/graph"
)

type activationFunc func(g *graph.Graph, x value) value

var activations = map[string]activationFunc{
	"linear":      func(_ *graph.Graph, x value) value { return x },
	"relu":        (*graph.Graph).Relu,
	"sigmoid":     (*graph.Graph).Sigmoid,
	"tanh":        (*graph.Graph).Tanh,
	"softplus":    (*graph.Graph).Softplus,
	"softsign":    (*graph.Graph).Softsign,
	"swish":       (*graph.Graph).Swish,
	"silu":        (*graph.Graph).Swish,
	"hard_swish":  (*graph.Graph).HardSwish,
	"hard_silu":   (*graph.Graph).HardSwish,
	"mish":        (*graph.Graph).Mish,
	"exponential": (*graph.Graph).Exp,

	"softmax":      func(g *graph.Graph, x value) value { return g.Softmax(x, -1) },
	"log_softmax":  func(g *graph.Graph, x value) value { return g.LogSoftmax(x, -1) },
	"log_sigmoid":  (*graph.Graph).LogSigmoid,
	"relu6":        func(g *graph.Graph, x value) value { return g.Clip(x, 0, 6) },
	"hard_tanh":    func(g *graph.Graph, x value) value { return g.Clip(x, -1, 1) },
	"hard_sigmoid": func(g *graph.Graph, x value) value { return g.HardSigmoid(x, 1./6, 0.5) },
	"leaky_relu":   func(g *graph.Graph, x value) value { return g.LeakyRelu(x, g.Number(0.2)) },
	"elu":          func(g *graph.Graph, x value) value { return g.Elu(x, 1) },
	"celu":         func(g *graph.Graph, x value) value { return g.Celu(x, 1) },
	"selu":         func(g *graph.Graph, x value) value { return g.Selu(x, graph.SeluAlpha, graph.SeluScale) },
	"gelu":         func(g *graph.Graph, x value) value { return g.Gelu(x, false) },
	"tanh_shrink":  func(g *graph.Graph, x value) value { return g.Combine(graph.Sub, x, g.Tanh(x)) },
}

// notInTensorFlow are the activations that only Keras 3 has, and it writes them as bare names.
// Anywhere else they are the user's own.
var notInTensorFlow = []string{"hard_swish", "hard_silu", "hard_tanh", "celu", "tanh_shrink"}

// activation reads a setting that holds a function's name, a function, or a layer.
func (im *importer) activation(l *layer, setting string) graph.Activation {
	name, object := l.text(setting), l.object(setting)
	switch {
	case l.config[setting] == nil:
		name = "linear"
	case object.text("class_name") == "function":
		name = object.text("config")
	case object != nil:
		inner := parseLayer(object, maxNesting)
		if trained, statistics := inner.countWeights(); trained+statistics > 0 {
			graph.Refuse("its activation %s has weights: make that a layer of its own", inner.class)
		}
		return func(x value) value { return im.call(inner, []value{x})[0] }
	}
	if name == "hard_sigmoid" && im.keras2 {
		return func(x value) value { return im.HardSigmoid(x, 0.2, 0.5) }
	}
	if slices.Contains(notInTensorFlow, name) && (im.keras2 || object != nil) {
		graph.Refuse("the activation %q is a function of your own, whose code is not in the file: use a built-in one, or export the model to ONNX", name)
	}
	apply, ok := activations[strings.TrimSuffix(name, "_v2")] // as in tf.nn.softmax
	if !ok {
		graph.Refuse("the activation %q is not supported: use one that the manual lists, or export the model to ONNX", name)
	}
	return func(x value) value { return apply(im.Graph, x) }
}

func reluLayer(im *importer, l *layer, x value) value {
	threshold, slope := l.number("threshold", 0), l.number("negative_slope", 0)
	y := im.Relu(x)
	if threshold != 0 {
		y = im.ThresholdedRelu(x, threshold)
	}
	if most := l.number("max_value", math.Inf(1)); !math.IsInf(most, 1) {
		y = im.Clip(y, 0, most)
	}
	if slope != 0 {
		y = im.Combine(graph.Sub, y, im.Affine(im.Relu(im.Affine(x, -1, threshold)), slope, 0))
	}
	return y
}

func leakyRelu(im *importer, l *layer, x value) value {
	return im.LeakyRelu(x, im.Number(l.number("negative_slope", l.number("alpha", 0.3))))
}

func softmax(im *importer, l *layer, x value) value {
	if len(l.ints("axis")) > 1 {
		graph.Refuse("a softmax over several axes is not supported: flatten them first")
	}
	return im.Softmax(x, l.integer("axis", -1))
}

package keras

import (
	"slices"

	"gateway/ml/graph"
)

// channelsLast lets a layer that is written for [batch, steps, channels] serve the other order too.
func channelsLast(apply singleFunc) singleFunc {
	return func(im *importer, l *layer, x value) value {
		if x.Rank() != 3 {
			graph.Refuse("it needs a sequence, but its input has shape %v", x.Shape)
		}
		if l.text("data_format") != "channels_first" {
			return apply(im, l, x)
		}
		im.model.ChannelsFirst = im.model.ChannelsFirst || !slices.ContainsFunc(im.model.Layers, rearranges)
		return im.MoveAxis(apply(im, l, im.MoveAxis(x, 1, -1)), -1, 1)
	}
}

func rearranges(l graph.Layer) bool { return l.Kind == "Permute" || l.Kind == "Reshape" }

func (l *layer) window(x value, size, defaultStride int) []graph.Window {
	w := graph.Window{Size: size, Stride: l.integer("strides", defaultStride), Dilation: l.integer("dilation_rate", 1)}
	switch padding := l.text("padding"); padding {
	case "valid":
	case "same":
		w = w.Same(x.Dim(1))
	case "causal":
		w.Before = w.Span() - 1
	default:
		graph.Refuse("the padding %q is not supported", padding)
	}
	return []graph.Window{w}
}

func conv(im *importer, l *layer, x value) value {
	kernel := l.weights[0]
	return im.activation(l, "activation")(im.Convolve(x, kernel, l.bias(1), l.window(x, kernel.Dim(0), 1), l.integer("groups", 1)))
}

// depthwise filters each channel by itself.
func (im *importer) depthwise(l *layer, x, bias value) value {
	size := l.weights[0].Dim(0)
	return im.Convolve(x, l.weights[0].Reshape(size, 1, -1), bias, l.window(x, size, 1), x.Dim(-1))
}

func depthwiseConv(im *importer, l *layer, x value) value {
	return im.activation(l, "activation")(im.depthwise(l, x, l.bias(1)))
}

func separableConv(im *importer, l *layer, x value) value {
	return im.activation(l, "activation")(im.Dense(im.depthwise(l, x, nil), l.weights[1].Squeeze(0), l.bias(2)))
}

func pooling(pool func(*graph.Graph, value, []graph.Window) value) singleFunc {
	return func(im *importer, l *layer, x value) value {
		size := l.integer("pool_size", 2)
		return pool(im.Graph, x, l.window(x, size, size))
	}
}

func globalMaxPooling(im *importer, l *layer, x value) value {
	return l.dropSteps(im.Reduce(graph.Max, x, 1))
}

func globalAveragePooling(im *importer, l *layer, x value) value { return l.dropSteps(im.Mean(x, 1)) }

func (l *layer) dropSteps(pooled value) value {
	if l.flag("keepdims", false) {
		return pooled
	}
	return pooled.Squeeze(1)
}

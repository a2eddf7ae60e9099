package keras

import (
	"math"

	"gateway/ml/graph"
)

func rescaling(im *importer, l *layer, x value) value {
	scaled := im.Combine(graph.Mul, x, constant(im.Graph, l.config["scale"]))
	return im.Combine(graph.Add, scaled, constant(im.Graph, l.config["offset"]))
}

// normalizationWeights counts a mean, a variance and a count, unless the settings hold them.
func normalizationWeights(l *layer) (trained, statistics int) {
	if l.config["mean"] != nil {
		return 0, 0
	}
	return 0, 3
}

func normalization(im *importer, l *layer, x value) value {
	const leastDeviation = 1e-7
	statistics := l.weights
	if len(statistics) == 0 {
		statistics = []value{constant(im.Graph, l.config["mean"]), constant(im.Graph, l.config["variance"])}
	}
	along := func(v value) value {
		if v.Size() == 1 {
			return v.Reshape()
		}
		return v.Along(x, l.ints("axis")...)
	}
	mean := along(statistics[0])
	deviation := im.Map(along(statistics[1]), func(v float64) float64 { return max(math.Sqrt(v), leastDeviation) })
	if l.flag("invert", false) {
		return im.Combine(graph.Add, im.Combine(graph.Mul, x, deviation), mean)
	}
	return im.Combine(graph.Div, im.Combine(graph.Sub, x, mean), deviation)
}

func batchNormalizationWeights(l *layer) (trained, statistics int) {
	statistics = 2
	if l.flag("renorm", false) {
		statistics += 3 // which only training reads
	}
	return l.countFlags("scale", "center"), statistics
}

func batchNormalization(im *importer, l *layer, x value) value {
	axes := l.ints("axis")
	scale, shift, rest := im.scaleAndShift(l, x, axes)
	return im.BatchNorm(x, scale, shift, rest[0].Along(x, axes...), rest[1].Along(x, axes...), l.number("epsilon", 1e-3))
}

func layerNormalizationWeights(l *layer) (trained, statistics int) {
	return l.countFlags("scale", "center"), 0
}

func layerNormalization(im *importer, l *layer, x value) value {
	axes := l.ints("axis")
	scale, shift, _ := im.scaleAndShift(l, x, axes)
	return im.Combine(graph.Add, im.Combine(graph.Mul, im.Standardize(x, l.number("epsilon", 1e-3), axes...), scale), shift)
}

// scaleAndShift returns a normalisation's gamma and beta, and the weights after them.
func (im *importer) scaleAndShift(l *layer, x value, axes []int) (scale, shift value, rest []value) {
	scale, shift, rest = im.Number(1), im.Number(0), l.weights
	if l.flag("scale", true) {
		scale, rest = rest[0].Along(x, axes...), rest[1:]
	}
	if l.flag("center", true) {
		shift, rest = rest[0].Along(x, axes...), rest[1:]
	}
	return scale, shift, rest
}

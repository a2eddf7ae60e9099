package graph

import "math"

// bounds is what the structure of a graph says about a value's elements. It tells a
// probability from a plain number, however the exporter spelled the ending.
type bounds struct {
	low, high float32
	// logarithm marks the logarithm of a probability.
	logarithm bool
}

var (
	infinity    = float32(math.Inf(1))
	unbounded   = bounds{low: -infinity, high: infinity}
	unit        = bounds{low: 0, high: 1}
	logarithmic = bounds{low: -infinity, logarithm: true}
)

func boundsOf(data []float32) bounds {
	b := bounds{low: infinity, high: -infinity}
	for _, f := range data {
		if f < b.low {
			b.low = f
		}
		if f > b.high {
			b.high = f
		}
	}
	return b
}

func (b bounds) union(other bounds) bounds {
	return bounds{min(b.low, other.low), max(b.high, other.high), b.logarithm && other.logarithm}
}

// combine bounds f(a, b), for an f that is monotonic in each argument.
func (b bounds) combine(other bounds, f func(a, b float32) float32) bounds {
	corners := []float32{f(b.low, other.low), f(b.low, other.high), f(b.high, other.low), f(b.high, other.high)}
	for _, corner := range corners {
		if isNaN(corner) {
			return unbounded
		}
	}
	return boundsOf(corners)
}

// IsProbability reports whether the value lies between 0 and 1 by construction.
func (v *Value) IsProbability() bool {
	const rounding = 1e-5
	return v.node.known.low >= -rounding && v.node.known.high <= 1+rounding
}

// IsLogProbability reports whether the value is the logarithm of a probability.
func (v *Value) IsLogProbability() bool { return v.node.known.logarithm }

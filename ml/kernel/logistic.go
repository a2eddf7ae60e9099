package kernel

import "math"

// curve describes height / (base + exp(slope·x)) + shift, and holds the constants with which
// exp is calculated: as 2ⁿ·exp(r), with r small enough for a short Taylor series.
// The assembly depends on the order of the fields.
type curve struct {
	slope, height, shift float32
	low, high            float32 // keep 2ⁿ and its inverse normal numbers
	log2e                float32
	ln2Head, ln2Tail     float32 // negated; the head is short, so that n times it is exact
	series               [6]float32
	base                 float32
}

func newCurve(slope, base, height, shift float32) *curve {
	const head = 0x1.63p-1
	return &curve{
		slope: slope, base: base, height: height, shift: shift, low: -80, high: 80,
		log2e: math.Log2E, ln2Head: -head, ln2Tail: head - math.Ln2,
		series: [6]float32{1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1},
	}
}

var sigmoid, tanh, decay = newCurve(-1, 1, 1, 0), newCurve(-2, 1, 2, -1), newCurve(-1, 0, 1, 0)

// Decay sets dst to exp(x), for an x that is not positive. It levels out at exp(-80).
func Decay(dst, x []float32) { decay.apply(dst, x) }

// Sigmoid sets dst to the logistic function of x. They may be the same slice.
func Sigmoid(dst, x []float32) { sigmoid.apply(dst, x) }

// Tanh sets dst to the hyperbolic tangent of x. They may be the same slice.
func Tanh(dst, x []float32) { tanh.apply(dst, x) }

func (c *curve) apply(dst, x []float32) {
	dst = dst[:len(x)]
	if !vectorized {
		for i, v := range x {
			dst[i] = c.at(v)
		}
		return
	}
	whole := len(x) - len(x)%lanes
	if whole > 0 {
		curveVector(&dst[0], &x[0], whole, c)
	}
	if whole < len(x) {
		var spill [lanes]float32
		copy(spill[:], x[whole:])
		curveVector(&spill[0], &spill[0], lanes, c)
		copy(dst[whole:], spill[:])
	}
}

func (c *curve) at(x float32) float32 {
	const offset = 127 // of a float32's exponent; adding it also makes truncation round down
	t := c.slope * x
	switch {
	case t < c.low:
		t = c.low
	case t > c.high:
		t = c.high
	}
	exponent := int32(t*c.log2e + (offset + 0.5))
	n := float32(exponent - offset)
	r := t + n*c.ln2Head + n*c.ln2Tail
	s := &c.series
	sum := (((((s[0]*r+s[1])*r+s[2])*r+s[3])*r+s[4])*r+1)*r + 1
	return c.height/(c.base+sum*math.Float32frombits(uint32(exponent)<<23)) + c.shift
}

package kernel

// Each of these sets dst from a and b, element by element. dst may be one of them.

// Add adds.
func Add(dst, a, b []float32) {
	for i := vectorPart(addVector, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] + b[i]
	}
}

// Sub subtracts.
func Sub(dst, a, b []float32) {
	for i := vectorPart(subVector, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] - b[i]
	}
}

// Mul multiplies.
func Mul(dst, a, b []float32) {
	for i := vectorPart(mulVector, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] * b[i]
	}
}

// Div divides.
func Div(dst, a, b []float32) {
	for i := vectorPart(divVector, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] / b[i]
	}
}

// Max takes the greater, or NaN if either is.
func Max(dst, a, b []float32) {
	for i := vectorPart(maxVector, dst, a, b); i < len(dst); i++ {
		dst[i] = max(a[i], b[i])
	}
}

// Min takes the lesser, or NaN if either is.
func Min(dst, a, b []float32) {
	for i := vectorPart(minVector, dst, a, b); i < len(dst); i++ {
		dst[i] = min(a[i], b[i])
	}
}

// vectorPart calculates as many elements as a vector routine can, and returns their number.
func vectorPart(routine func(dst, a, b *float32, n int), dst, a, b []float32) int {
	whole := len(dst) &^ (lanes - 1)
	if !vectorized || whole == 0 {
		return 0
	}
	routine(&dst[0], &a[:whole][0], &b[:whole][0], whole)
	return whole
}

package onnx

import (
	"math"

	"gateway/ml/graph"
)

// svmMargin weighs the likeness of the input to each support vector.
func (n *node) svmMargin() value {
	x, parameters := n.features(), n.floatList("kernel_params")
	weights, offset := n.required("coefficients").Reshape(-1, 1), n.required("rho")
	vectors := n.required("support_vectors").Reshape(weights.Size(), x.Dim(-1))
	gamma, shift, degree := float64(at(parameters, 0, 0)), float64(at(parameters, 1, 0)), float64(at(parameters, 2, 0))
	products := func() value { return n.Dense(x, n.Transpose(vectors, 1, 0), nil) }
	var likeness value
	switch kernel := n.text("kernel_type", "LINEAR"); kernel {
	case "LINEAR":
		likeness = products()
	case "POLY":
		likeness = n.Combine(graph.Pow, n.Affine(products(), gamma, shift), n.Number(degree))
	case "SIGMOID":
		likeness = n.Tanh(n.Affine(products(), gamma, shift))
	default:
		refuseUnless(kernel == "RBF", "the kernel "+kernel)
		distances := n.SumOfSquares(n.Combine(graph.Sub, x.Unsqueeze(-2), vectors), -1).Squeeze(-1)
		likeness = n.Exp(n.Affine(distances, -gamma, 0))
	}
	return n.Dense(likeness, weights, offset)
}

func svmRegressor(n *node) value {
	refuseUnless(!n.flag("one_class"), "one_class")
	return n.postTransform(n.svmMargin())
}

// svmClassifier follows libsvm, whose margin is positive for the first class.
func svmClassifier(n *node) []*entry {
	classes := n.readClasses()
	if classes.Size() != 2 {
		graph.Refuse("it has %d classes: train it on two", classes.Size())
	}
	refuseUnless(n.transformName() == "NONE", "the post_transform "+n.transformName())
	margin := n.svmMargin()
	opposite := n.Affine(margin, -1, 0)
	results := n.classify(classes, n.Concat(-1, margin, opposite))
	if !n.has("prob_a") {
		n.swapped = n.Concat(-1, opposite, margin)
		return []*entry{results[0], {value: n.swapped}}
	}
	odds := n.Affine(margin, float64(n.required("prob_a").Scalar()), float64(n.required("prob_b").Scalar()))
	second := n.Clip(n.Map(n.Sigmoid(odds), coupled), 0, 1)
	return []*entry{results[0], {value: n.Concat(-1, n.Affine(second, -1, 1), second)}}
}

// coupled repeats the iteration by which libsvm turns pairwise probabilities into those of
// the classes. For two its limit is the probability itself, but it stops up to 0.005 short.
func coupled(second float64) float64 {
	const least, tolerance, rounds = 1e-7, 0.005 / 2, 100
	second = min(max(second, least), 1-least)
	normal, p := [2]float64{second, second - 1}, [2]float64{0.5, 0.5}
	// The iteration minimises the square of this, for shares that add up to 1.
	residual := func() float64 { return normal[0]*p[0] + normal[1]*p[1] }
	for range rounds {
		if r := residual(); max(math.Abs(r*(normal[0]-r)), math.Abs(r*(normal[1]-r))) < tolerance {
			break
		}
		for class, n := range normal {
			r := residual()
			step := r * (r - n) / (n * n)
			p[class] += step
			p[0], p[1] = p[0]/(1+step), p[1]/(1+step)
		}
	}
	return p[1]
}

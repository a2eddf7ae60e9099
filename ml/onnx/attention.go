package onnx

import (
	"math"

	"gateway/ml/graph"
)

// attention is what PyTorch writes from opset 23 on, in place of products and a softmax.
func attention(n *node) value {
	const maskInput, cacheInput, lengthsInput = 3, 4, 6
	refuseUnless(!n.given(cacheInput) && !n.given(lengthsInput) && n.float("softcap", 0) == 0, "a cache or softcap")
	byHead := func(input int, count string) value {
		x := n.in(input)
		if x.Rank() == 4 {
			return x
		}
		return n.MoveAxis(x.Reshape(x.Dim(0), x.Dim(1), n.integer(count, 1), -1), 2, 1)
	}
	query, key, content := byHead(0, "q_num_heads"), byHead(1, "kv_num_heads"), byHead(2, "kv_num_heads")
	refuseUnless(key.Dim(1) == query.Dim(1) || key.Dim(1) == 1, "grouped heads")
	scores := n.Affine(n.MatMul(query, n.MoveAxis(key, -1, -2)), n.float("scale", 1/math.Sqrt(float64(query.Dim(-1)))), 0)
	never := n.Number(math.Inf(-1))
	if n.flag("is_causal") {
		scores = n.Where(n.Combine(graph.LessOrEqual, n.Indices(key.Dim(2)), n.Indices(query.Dim(2)).Unsqueeze(1)), scores, never)
	}
	if n.given(maskInput) {
		mask := n.in(maskInput)
		refuseUnless(mask.Dim(-1) == key.Dim(2), "a short mask")
		if mask.Type == graph.Bool {
			mask = n.Where(mask, n.Number(0), never)
		}
		scores = n.Combine(graph.Add, scores, mask)
	}
	y := n.MatMul(n.Softmax(scores, -1), content)
	if n.in(0).Rank() == 4 {
		return y
	}
	return n.MoveAxis(y, 1, 2).Reshape(y.Dim(0), y.Dim(2), -1)
}

package onnx

import (
	"math"
	"strconv"

	"gateway/ml/graph"
)

func traditionalOperators() map[string]operator {
	return map[string]operator{
		"Scaler": one(scaler), "Imputer": one(imputer), "Normalizer": one(normalizer),
		"Binarizer": one(func(n *node) value {
			return n.Cast(n.Combine(graph.Greater, n.in(0), n.Number(n.float("threshold", 0))), n.in(0).Type)
		}),
		"OneHotEncoder": one(oneHotEncoder), "LabelEncoder": one(labelEncoder), "CategoryMapper": one(categoryMapper),
		"ArrayFeatureExtractor": one(arrayFeatureExtractor), "FeatureVectorizer": one(featureVectorizer),

		"LinearClassifier": linearClassifier,
		"LinearRegressor":  one(func(n *node) value { return n.postTransform(n.linear(n.integer("targets", 1))) }),

		"SVMClassifier": svmClassifier, "SVMRegressor": one(svmRegressor),

		"TreeEnsembleClassifier": treeClassifier, "TreeEnsembleRegressor": one(treeRegressor), "TreeEnsemble": one(treeEnsemble),

		"ZipMap": one(func(n *node) value {
			n.readClasses()
			return n.in(0)
		}),
	}
}

// features returns the first input as rows of floats.
func (n *node) features() value {
	x := n.Cast(n.in(0), graph.Float)
	if x.Rank() < 2 {
		return x.Reshape(1, -1)
	}
	return x
}

func scaler(n *node) value {
	x := n.Cast(n.in(0), graph.Float)
	return n.Combine(graph.Mul, n.Combine(graph.Sub, x, n.required("offset")), n.required("scale"))
}

func imputer(n *node) value {
	x, values := n.in(0), n.required("imputed_value_floats", "imputed_value_int64s")
	replaced := n.float("replaced_value_float", float64(n.integer("replaced_value_int64", 0)))
	if math.IsNaN(replaced) {
		return n.Where(n.IsNaN(x), values, x)
	}
	return n.Where(n.Combine(graph.Equal, x, n.Number(replaced)), values, x)
}

func normalizer(n *node) value {
	norm := map[string]reducer{"MAX": reduceBy(graph.Max), "L1": normL1, "L2": normL2}[n.text("norm", "MAX")]
	refuseUnless(norm != nil, "the norm "+n.text("norm", ""))
	x := n.Cast(n.in(0), graph.Float)
	return n.divideUnlessZero(x, norm(n.Graph, x, -1))
}

func oneHotEncoder(n *node) value {
	x, categories := n.in(0), n.required("cats_strings", "cats_int64s")
	hot := n.Cast(n.Combine(graph.Equal, n.Cast(x, categories.Type).Unsqueeze(-1), categories), graph.Float)
	if n.integer("zeros", 1) == 0 {
		return n.Require(hot, sum(n.Graph, hot, -1))
	}
	return hot
}

func labelEncoder(n *node) value {
	if classes := n.constant("classes_strings"); classes != nil {
		return n.mapEitherWay(classes, n.Indices(classes.Size()))
	}
	return n.translate(
		n.required("keys_strings", "keys_int64s", "keys_floats", "keys_tensor"),
		n.required("values_strings", "values_int64s", "values_floats", "values_tensor"))
}

func categoryMapper(n *node) value {
	return n.mapEitherWay(n.required("cats_strings"), n.required("cats_int64s"))
}

func (n *node) mapEitherWay(texts, numbers value) value {
	if n.in(0).Type == graph.Text {
		return n.translate(texts, numbers)
	}
	return n.translate(numbers, texts)
}

func (n *node) translate(keys, values value) value {
	fallback := n.constant("default_tensor")
	switch {
	case fallback != nil:
	case values.Type == graph.Text:
		fallback = n.Texts([]string{n.text("default_string", "_Unused")})
	case values.Type == graph.Int:
		fallback = n.List(n.integer("default_int64", -1))
	default:
		fallback = n.Number(n.float("default_float", 0))
	}
	return n.Translate(n.in(0), keys, values, fallback)
}

func arrayFeatureExtractor(n *node) value {
	x, indices := n.in(0), n.in(1)
	if x.Rank() > 1 {
		return n.Gather(x, indices.Reshape(-1), -1)
	}
	if x.IsConstant() && x.Type != graph.Float && !indices.IsConstant() {
		n.classes = n.labels(x) // this is how skl2onnx looks up the winning class
	}
	return n.Gather(x, indices.Reshape(1, -1), -1)
}

func featureVectorizer(n *node) value {
	widths := n.intList("inputdimensions")
	var parts []value
	for i, x := range n.all() {
		x = asMatrix(n.Cast(x, graph.Float), min(x.Rank()-1, 1))
		parts = append(parts, n.Pad(x, 1, 0, at(widths, i, x.Dim(1))-x.Dim(1), n.Number(0)))
	}
	return n.Concat(1, parts...)
}

func (n *node) labels(classes value) []string {
	if classes.Type == graph.Text {
		return n.Spell(classes)
	}
	var labels []string
	for _, class := range classes.Floats() {
		labels = append(labels, strconv.FormatFloat(float64(class), 'f', -1, 32))
	}
	return labels
}

func (n *node) readClasses() value {
	classes := n.required("classlabels_strings", "classlabels_int64s", "classlabels_ints")
	n.classes = n.labels(classes)
	return classes
}

// classify returns a classifier's two outputs: the winning label and the scores.
func (n *node) classify(classes, scores value) []*entry {
	return entries(n.Gather(classes, n.Position(graph.Max, scores, -1, false).Squeeze(-1), 0), scores)
}

func (n *node) linear(outputs int) value {
	return n.Dense(n.features(), n.Transpose(n.required("coefficients").Reshape(outputs, -1), 1, 0), n.constant("intercepts"))
}

func linearClassifier(n *node) []*entry {
	classes := n.readClasses()
	if classes.Size() == 2 && n.required("coefficients").Size() == n.features().Dim(-1) {
		return n.classify(classes, n.twoSided(n.linear(1)))
	}
	return n.classify(classes, n.postTransform(n.linear(classes.Size())))
}

// twoSided makes both classes' scores of the margin for the second one.
func (n *node) twoSided(margin value) value {
	transform := n.transformName()
	refuseUnless(transform == "NONE" || transform == "LOGISTIC", "the post_transform "+transform+" of a single score")
	return n.postTransform(n.Concat(-1, n.Affine(margin, -1, 0), margin))
}

func (n *node) transformName() string {
	if n.operator == "TreeEnsemble" {
		return at([]string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}, max(n.integer("post_transform", 0), 0), "unknown")
	}
	return n.text("post_transform", "NONE")
}

func (n *node) postTransform(scores value) value {
	switch name := n.transformName(); name {
	case "LOGISTIC":
		return n.Sigmoid(scores)
	case "SOFTMAX":
		return n.Softmax(scores, -1)
	default:
		refuseUnless(name == "NONE", "the post_transform "+name)
		return scores
	}
}

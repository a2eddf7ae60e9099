package onnx

import (
	"slices"
	"strings"

	"gateway/ml/graph"
)

// refuseFaultyExport turns down a node by which an exporter is known to calculate something
// other than the model that it was given. Such a file is valid ONNX, so it is told by the
// names and attributes that the exporter writes.
func (n *node) refuseFaultyExport() {
	gives := func(name string) bool { return strings.Contains(at(n.outputs, 0, ""), name) }
	switch {
	case n.operator == "Div" && gives("modified_first_col"):
		graph.Refuse("this is LightGBM's rf mode, which onnxmltools exports with wrong probabilities: " +
			"train with its default boosting, or use scikit-learn's RandomForestClassifier")
	case n.operator == "ArgMin" && gives("nearest_x_index"):
		graph.Refuse("this is isotonic calibration, which skl2onnx exports as steps in place of its slopes: " +
			`calibrate with method="sigmoid"`)
	case n.operator == "ArrayFeatureExtractor" && gives("tdf_col_") && n.entry(0).ofMargin:
		graph.Refuse("this calibrates a pipeline, for which skl2onnx exports probabilities where training used margins: " +
			"calibrate only the pipeline's last step, as in make_pipeline(scaler, CalibratedClassifierCV(model))")
	case n.doublesLogit():
		graph.Refuse("this is a two-class LinearDiscriminantAnalysis, whose logit skl2onnx doubles, or a model that it writes alike: " +
			"export it with options={\"raw_scores\": True}, and set `logit: true`")
	}
}

// doublesLogit recognises a softmax over a linear model's margin and its opposite.
func (n *node) doublesLogit() bool {
	switch {
	case n.producer != "skl2onnx":
		return false
	case n.operator == "LinearClassifier":
		return n.transformName() == "SOFTMAX" && !n.flag("multi_class") && n.readClasses().Size() == 2
	}
	// In float64 the classifier is spelled out.
	return n.operator == "Softmax" && strings.Contains(at(n.inputNames, 0, ""), "raw_scores") && n.in(0).Dim(-1) == 2
}

// givesProbabilityOfMargin recognises the classifiers of scikit-learn that have a decision_function,
// and were exported without it.
func (n *node) givesProbabilityOfMargin() bool {
	switch n.operator {
	case "LinearClassifier":
		return n.transformName() != "NONE"
	case "SVMClassifier":
		return n.has("prob_a")
	case "TreeEnsembleClassifier": // XGBoost writes no hit rates, and LightGBM no base values
		return n.transformName() != "NONE" && n.has("nodes_hitrates") && n.has("base_values")
	case "Identity", "Cast", "Normalizer":
		return slices.ContainsFunc(n.inputs, func(in *entry) bool { return in.ofMargin })
	}
	return false
}

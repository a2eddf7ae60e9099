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
	switch {
	case n.operator == "Div" && n.gives("modified_first_col"):
		graph.Refuse("this is LightGBM's rf mode, which onnxmltools exports with wrong probabilities: " +
			"train with its default boosting, or use scikit-learn's RandomForestClassifier")
	case n.operator == "ArgMin" && n.gives("nearest_x_index"):
		graph.Refuse("this is isotonic calibration, which skl2onnx exports as steps in place of its slopes: " +
			`calibrate with method="sigmoid"`)
	case (n.gives("tdf_col_") || n.operator == "Mul" && n.takes("raw_scores")) && n.hidesMargin():
		graph.Refuse("skl2onnx has exported probabilities where the model uses margins: calibrate a pipeline's last step " +
			"and not the pipeline, an SVC without probability=True, and no QuadraticDiscriminantAnalysis")
	case n.doublesLogit():
		graph.Refuse("this is a two-class LinearDiscriminantAnalysis, whose logit skl2onnx doubles, or a model that it writes alike: " +
			"export it with options={\"raw_scores\": True}, and set `logit: true`")
	}
}

func (n *node) takes(name string) bool { return strings.Contains(at(n.inputNames, 0, ""), name) }

func (n *node) gives(name string) bool { return strings.Contains(at(n.outputs, 0, ""), name) }

// doublesLogit recognises a softmax over a linear model's margin and its opposite.
func (n *node) doublesLogit() bool {
	switch {
	case n.producer != "skl2onnx":
		return false
	case n.operator == "LinearClassifier":
		return n.transformName() == "SOFTMAX" && !n.flag("multi_class") && n.readClasses().Size() == 2
	}
	// In float64 the classifier is spelled out.
	return n.operator == "Softmax" && n.takes("raw_scores") && n.in(0).Dim(-1) == 2
}

// hidesMargin reports whether a node gives, or passes on, the probabilities of a classifier of
// scikit-learn that has a decision_function. Calibration is trained on that function instead.
func (n *node) hidesMargin() bool {
	switch {
	case n.producer != "skl2onnx", n.gives("wprob_name"): // a vote has no margin of its own
		return false
	case n.operator == "LinearClassifier":
		return n.transformName() != "NONE"
	case n.operator == "SVMClassifier":
		return n.has("prob_a")
	case n.operator == "TreeEnsembleClassifier": // XGBoost writes no hit rates, and LightGBM no base values
		return n.transformName() != "NONE" && n.has("nodes_hitrates") && n.has("base_values")
	case n.operator == "Sigmoid" && n.takes("score"), // SGDClassifier
		n.operator == "Exp" && n.takes("df_sub_max"),  // QuadraticDiscriminantAnalysis
		n.operator == "Exp" && n.takes("exp_operand"): // AdaBoostClassifier
		return true
	}
	return slices.ContainsFunc(n.inputs, func(in *entry) bool { return in.marginHidden })
}

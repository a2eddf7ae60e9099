package onnx

import (
	"math"
	"slices"

	"gateway/ml/graph"
)

// The tests of a branch. TreeEnsemble numbers them in this order.
var (
	branchModes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}
	branchTests = []*graph.Operator{graph.LessOrEqual, graph.Less, graph.GreaterOrEqual, graph.Greater, graph.Equal, graph.NotEqual}
)

const memberMode = 6

// trees is an ensemble that is being read.
type trees struct {
	*node
	nodes   []graph.TreeNode
	roots   []int
	results int
}

func (t *trees) addScore(leaf, result int, score float32) {
	if result < 0 || result >= t.results {
		graph.Refuse("a leaf scores for result %d of %d", result, t.results)
	}
	if t.nodes[leaf].Scores == nil {
		t.Spend(t.results, 8)
		t.nodes[leaf].Scores = make([]float32, t.results)
	}
	t.nodes[leaf].Scores[result] += score
}

func (t *trees) sum(average bool) value {
	total := t.Forest(t.features(), t.nodes, t.roots, t.results)
	if average {
		return t.Combine(graph.Div, total, t.Number(float64(len(t.roots))))
	}
	return total
}

func requireLengths(want int, lengths ...int) {
	if slices.ContainsFunc(lengths, func(length int) bool { return length != want }) {
		graph.Refuse("the lists that describe the trees differ in length")
	}
}

// readTrees reads the older operators, in which the leaves' attributes start with prefix.
// A leaf's score goes to the result that resultOf makes of its class or target.
func (n *node) readTrees(prefix string, results int, resultOf func(id int) int) *trees {
	treeIDs, nodeIDs, features := n.intList("nodes_treeids"), n.intList("nodes_nodeids"), n.intList("nodes_featureids")
	yes, no, missing := n.intList("nodes_truenodeids"), n.intList("nodes_falsenodeids"), n.intList("nodes_missing_value_tracks_true")
	modes, thresholds := n.textList("nodes_modes"), n.floatList("nodes_values")
	requireLengths(len(treeIDs), len(nodeIDs), len(features), len(yes), len(no), len(modes), len(thresholds))
	n.Spend(len(treeIDs), 96)
	places := make(map[[2]int32]int32, len(treeIDs))
	for i := range treeIDs {
		places[[2]int32{int32(treeIDs[i]), int32(nodeIDs[i])}] = int32(i)
	}
	placeOf := func(tree, id int) int {
		place, ok := places[[2]int32{int32(tree), int32(id)}]
		if !ok {
			graph.Refuse("tree %d has no node %d", tree, id)
		}
		return int(place)
	}
	t, started := &trees{node: n, nodes: make([]graph.TreeNode, len(treeIDs)), results: results}, map[int]bool{}
	for i, tree := range treeIDs {
		if !started[tree] {
			started[tree], t.roots = true, append(t.roots, i)
		}
		if modes[i] == "LEAF" {
			continue
		}
		mode := slices.Index(branchModes, modes[i])
		if mode < 0 {
			graph.Refuse("the test %q is not supported", modes[i])
		}
		t.nodes[i] = graph.TreeNode{
			Test: branchTests[mode], Feature: features[i], Threshold: thresholds[i],
			Yes: placeOf(tree, yes[i]), No: placeOf(tree, no[i]), MissingIsYes: at(missing, i, 0) != 0,
		}
	}
	leafTrees, leaves, ids, scores := n.intList(prefix+"_treeids"), n.intList(prefix+"_nodeids"), n.intList(prefix+"_ids"), n.floatList(prefix+"_weights")
	requireLengths(len(leaves), len(leafTrees), len(ids), len(scores))
	for i, leaf := range leaves {
		t.addScore(placeOf(leafTrees[i], leaf), resultOf(ids[i]), scores[i])
	}
	return t
}

func (n *node) plusBase(scores value) value {
	if base := n.constant("base_values", "base_values_as_tensor"); base != nil {
		return n.Combine(graph.Add, scores, base)
	}
	return scores
}

func itself(id int) int { return id }

func treeRegressor(n *node) value {
	aggregate := n.text("aggregate_function", "SUM")
	refuseUnless(aggregate == "SUM" || aggregate == "AVERAGE", "the aggregate "+aggregate)
	return n.postTransform(n.plusBase(n.readTrees("target", n.integer("n_targets", 1), itself).sum(aggregate == "AVERAGE")))
}

// treeClassifier knows the short form for two classes, in which all leaves score for one id,
// whichever that is, and mean the second class.
func treeClassifier(n *node) []*entry {
	classes := n.readClasses()
	if classes.Size() != 2 || len(slices.Compact(n.intList("class_ids"))) != 1 {
		return n.classify(classes, n.postTransform(n.plusBase(n.readTrees("class", classes.Size(), itself).sum(false))))
	}
	score := n.readTrees("class", 1, func(int) int { return 0 }).sum(false)
	base := slices.Compact(n.floatList("base_values"))
	refuseUnless(len(base) <= 1, "a single score with two base values")
	score = n.Affine(score, 1, float64(at(base, 0, 0)))
	if n.transformName() != "NONE" || slices.Min(n.floatList("class_weights")) < 0 {
		return n.classify(classes, n.twoSided(score))
	}
	share := n.Clip(score, 0, 1) // a forest's votes can add up to a little more than 1
	return n.classify(classes, n.Concat(-1, n.Affine(share, -1, 1), share))
}

// treeEnsemble reads the operator that replaces the other two from ai.onnx.ml 5 on.
func treeEnsemble(n *node) value {
	const average, total = 0, 1
	aggregate := n.integer("aggregate_function", total)
	refuseUnless(aggregate == average || aggregate == total, "an aggregate other than a sum or an average")
	features, modes, thresholds := n.intList("nodes_featureids"), n.required("nodes_modes").Ints(), n.floatList("nodes_splits")
	yes, yesLeaf, no, noLeaf := n.intList("nodes_truenodeids"), n.intList("nodes_trueleafs"), n.intList("nodes_falsenodeids"), n.intList("nodes_falseleafs")
	targets, scores := n.intList("leaf_targetids"), n.floatList("leaf_weights")
	missing, members := n.intList("nodes_missing_value_tracks_true"), n.floatList("membership_values")
	branches := len(features)
	requireLengths(branches, len(modes), len(thresholds), len(yes), len(yesLeaf), len(no), len(noLeaf))
	requireLengths(len(targets), len(scores))
	n.Spend(branches+len(targets)+len(members), 96)
	t := &trees{node: n, nodes: make([]graph.TreeNode, branches+len(targets)), roots: n.intList("tree_roots"), results: n.integer("n_targets", 1)}
	for i, target := range targets {
		t.addScore(branches+i, target, scores[i])
	}
	for i, mode := range modes {
		b := graph.TreeNode{
			Feature: features[i], Threshold: thresholds[i], MissingIsYes: at(missing, i, 0) != 0,
			Yes: yes[i] + min(yesLeaf[i], 1)*branches, No: no[i] + min(noLeaf[i], 1)*branches,
		}
		if mode == memberMode {
			b, members = t.chain(b, members)
		} else {
			refuseUnless(mode >= 0 && mode < len(branchTests), "that kind of branch")
			b.Test = branchTests[mode]
		}
		t.nodes[i] = b
	}
	return n.postTransform(t.sum(aggregate == average))
}

// chain turns a test for membership into one test for each member. NaN ends a set.
func (t *trees) chain(b graph.TreeNode, members []float32) (first graph.TreeNode, rest []float32) {
	count := slices.IndexFunc(members, func(member float32) bool { return math.IsNaN(float64(member)) })
	if count < 1 {
		graph.Refuse("a branch tests for membership in no set")
	}
	b.Test = graph.Equal
	for _, member := range members[1:count] {
		b.Threshold = member
		t.nodes = append(t.nodes, b)
		b.No = len(t.nodes) - 1
	}
	b.Threshold = members[0]
	return b, members[count+1:]
}

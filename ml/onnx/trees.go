package onnx

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/ml/graph"
)

// The tests of a branch. TreeEnsemble numbers them in this order.
var (
	branchModes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}
	branchTests = []*graph.Operator{graph.LessOrEqual, graph.Less, graph.GreaterOrEqual, graph.Greater, graph.Equal, graph.NotEqual}
)

const leafMode, memberMode = -1, 6

// trees is an ensemble that is being read. A forest may have a million nodes, so its lists
// are kept narrow.
type trees struct {
	*node
	nodes   []graph.TreeNode
	roots   []int
	scores  []float32
	results int
}

func (n *node) newTrees(nodes, results int) *trees {
	n.Spend(nodes, 32)
	return &trees{node: n, nodes: make([]graph.TreeNode, nodes), scores: make([]float32, graph.Size([]int{nodes, results})), results: results}
}

func (n *node) idList(name string) []int32 {
	return collect(n.Graph, n.attributes[name].scalars(attributeInts, protowire.VarintType), 4, func(bits uint64) int32 { return int32(clampInt(bits)) })
}

func (t *trees) addScore(leaf, result int32, score float32) {
	if result < 0 || int(result) >= t.results {
		graph.Refuse("a leaf scores for result %d of %d", result, t.results)
	}
	t.scores[int(leaf)*t.results+int(result)] += score
}

func (t *trees) sum(average bool) value {
	total := t.Forest(t.features(), t.nodes, t.roots, t.Constant(graph.Float, t.scores, len(t.nodes), t.results))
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

// nodeFinder returns a function that tells the place of a node in the lists.
func (n *node) nodeFinder(treeIDs, nodeIDs []int32) func(tree, id int32) int32 {
	n.Spend(len(treeIDs), 4)
	sorted := make([]int32, len(treeIDs))
	for i := range sorted {
		sorted[i] = int32(i)
	}
	keyAt := func(place int32) int64 { return int64(treeIDs[place])<<32 + int64(nodeIDs[place]) }
	slices.SortFunc(sorted, func(a, b int32) int { return cmp.Compare(keyAt(a), keyAt(b)) })
	return func(tree, id int32) int32 {
		i, found := slices.BinarySearchFunc(sorted, int64(tree)<<32+int64(id), func(place int32, key int64) int {
			return cmp.Compare(keyAt(place), key)
		})
		if !found {
			graph.Refuse("tree %d has no node %d", tree, id)
		}
		return sorted[i]
	}
}

// branchMode returns a test's number, or leafMode.
func branchMode(f field) int8 {
	mode := slices.IndexFunc(branchModes, func(name string) bool { return name == string(f.content) })
	if mode == leafMode && string(f.content) != "LEAF" {
		graph.Refuse("the test %.40q is not supported", f.content)
	}
	return int8(mode)
}

// readTrees reads the older operators, in which the leaves' attributes start with prefix.
// Each leaf scores for the result that ids names.
func (n *node) readTrees(prefix string, ids []int32, scores []float32, results int) *trees {
	const leastBytesPerNode = 96
	treeIDs := n.idList("nodes_treeids")
	n.Reserve(len(treeIDs), leastBytesPerNode)
	nodeIDs, features := n.idList("nodes_nodeids"), n.idList("nodes_featureids")
	yes, no, missing := n.idList("nodes_truenodeids"), n.idList("nodes_falsenodeids"), n.idList("nodes_missing_value_tracks_true")
	modes, thresholds := collect(n.Graph, n.attributes["nodes_modes"].fields(attributeTexts), 1, branchMode), n.floatList("nodes_values")
	requireLengths(len(treeIDs), len(nodeIDs), len(features), len(yes), len(no), len(modes), len(thresholds))
	t, find, started := n.newTrees(len(treeIDs), results), n.nodeFinder(treeIDs, nodeIDs), map[int32]bool{}
	for i, tree := range treeIDs {
		if !started[tree] {
			started[tree], t.roots = true, append(t.roots, i)
		}
		if modes[i] != leafMode {
			t.nodes[i] = graph.TreeNode{
				Test: branchTests[modes[i]], Feature: features[i], Threshold: thresholds[i],
				Yes: find(tree, yes[i]), No: find(tree, no[i]), MissingIsYes: at(missing, i, 0) != 0,
			}
		}
	}
	leafTrees, leaves := n.idList(prefix+"_treeids"), n.idList(prefix+"_nodeids")
	requireLengths(len(leaves), len(leafTrees), len(ids), len(scores))
	for i, leaf := range leaves {
		t.addScore(find(leafTrees[i], leaf), ids[i], scores[i])
	}
	return t
}

func (n *node) plusBase(scores value) value {
	if base := n.constant("base_values", "base_values_as_tensor"); base != nil {
		return n.Combine(graph.Add, scores, base)
	}
	return scores
}

func treeRegressor(n *node) value {
	aggregate := n.text("aggregate_function", "SUM")
	refuseUnless(aggregate == "SUM" || aggregate == "AVERAGE", "the aggregate "+aggregate)
	t := n.readTrees("target", n.idList("target_ids"), n.floatList("target_weights"), n.integer("n_targets", 1))
	return n.postTransform(n.plusBase(t.sum(aggregate == "AVERAGE")))
}

// treeClassifier knows the short form for two classes, in which all leaves score for one id,
// whichever that is, and mean the second class.
func treeClassifier(n *node) []*entry {
	classes, ids, weights := n.readClasses(), n.idList("class_ids"), n.floatList("class_weights")
	if classes.Size() != 2 || len(ids) == 0 || slices.Min(ids) != slices.Max(ids) {
		return n.classify(classes, n.postTransform(n.plusBase(n.readTrees("class", ids, weights, classes.Size()).sum(false))))
	}
	clear(ids)
	score := n.readTrees("class", ids, weights, 1).sum(false)
	base := slices.Compact(n.floatList("base_values"))
	refuseUnless(len(base) <= 1, "a single score with two base values")
	score = n.Affine(score, 1, float64(at(base, 0, 0)))
	if n.transformName() != "NONE" || slices.Min(weights) < 0 {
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
	features, modes, thresholds := n.idList("nodes_featureids"), n.required("nodes_modes").Ints(), n.floatList("nodes_splits")
	yes, yesLeaf, no, noLeaf := n.idList("nodes_truenodeids"), n.idList("nodes_trueleafs"), n.idList("nodes_falsenodeids"), n.idList("nodes_falseleafs")
	targets, scores := n.idList("leaf_targetids"), n.floatList("leaf_weights")
	missing, members := n.idList("nodes_missing_value_tracks_true"), n.floatList("membership_values")
	branches := len(features)
	requireLengths(branches, len(modes), len(thresholds), len(yes), len(yesLeaf), len(no), len(noLeaf))
	requireLengths(len(targets), len(scores))
	t := n.newTrees(branches+len(targets), n.integer("n_targets", 1))
	t.roots = n.intList("tree_roots")
	for i, target := range targets {
		t.addScore(int32(branches+i), target, scores[i])
	}
	for i, mode := range modes {
		b := graph.TreeNode{
			Feature: features[i], Threshold: thresholds[i], MissingIsYes: at(missing, i, 0) != 0,
			Yes: yes[i] + min(yesLeaf[i], 1)*int32(branches), No: no[i] + min(noLeaf[i], 1)*int32(branches),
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
		t.Spend(1, 64+8*t.results)
		t.nodes, t.scores = append(t.nodes, b), append(t.scores, make([]float32, t.results)...)
		b.No = int32(len(t.nodes) - 1)
	}
	b.Threshold = members[0]
	return b, members[count+1:]
}

package graph

import (
	"cmp"
	"math"
	"slices"
)

// TreeNode is a branch or a leaf of a decision tree.
type TreeNode struct {
	// Test compares the feature with the threshold. It is nil in a leaf.
	Test      *Operator
	Feature   int32
	Threshold float32
	// Yes and No are the places of the next nodes. With MissingIsYes, NaN takes the first.
	Yes, No      int32
	MissingIsYes bool
}

const (
	maxTreeDepth = 10_000
	// abreast is how many trees are walked at once, so that no step waits for the one before.
	abreast = 8
	// missingKey is the key of NaN. Counting wraps, so it lies next to both infinities.
	missingKey = math.MaxUint32
)

// branch holds any test as one range of keys, which needs no jump to decide. A leaf leads
// back to itself, and has in low the place of its scores.
type branch struct {
	low, span uint32
	feature   uint32
	depth     int32      // of the longest way down, once that is known
	next      [2]*branch // inside the range, and outside
}

type forest struct {
	groups            []treeGroup
	scores            []float32
	features, results int
}

type treeGroup struct {
	roots [abreast]*branch
	depth int
}

// key maps numbers to whole numbers of the same order.
func key(f float32) uint32 {
	if isNaN(f) {
		return missingKey
	}
	bits := math.Float32bits(f)
	negative := uint32(int32(bits) >> 31)
	return (bits&^(1<<31) ^ negative) - negative + 1<<31 // -0 and 0 get the same key
}

func toKeys(dst, x []float32) {
	for i, f := range x {
		dst[i] = math.Float32frombits(key(f))
	}
}

// Forest sums the scores of the leaves that each row of x reaches from the roots. The
// scores have a row for each node, and a column for each result.
func (g *Graph) Forest(x *Value, nodes []TreeNode, roots []int, scores *Value) *Value {
	results := scores.Dim(1)
	f := &forest{features: x.Dim(-1), results: results}
	if f.features == 0 || results < 1 {
		Refuse("the trees have no input or no result")
	}
	g.Spend(len(nodes)+len(roots), 32+4*results)
	g.Spend(results, 4)
	f.scores = make([]float32, results) // for the leaves that have none
	branches := make([]branch, len(nodes))
	for i, n := range nodes {
		if n.Test == nil {
			f.setLeaf(&branches[i], scores.Floats()[i*results:])
			continue
		}
		if n.Feature < 0 || int(n.Feature) >= f.features {
			Refuse("a tree reads feature %d, but the input has %d", n.Feature, f.features)
		}
		if min(n.Yes, n.No) < 0 || int(max(n.Yes, n.No)) >= len(nodes) || int(n.Yes) == i || int(n.No) == i {
			Refuse("a branch of a tree leads nowhere")
		}
		branches[i] = newBranch(n, &branches[n.Yes], &branches[n.No])
		g.handlesNaN = g.handlesNaN || n.MissingIsYes
	}
	var trees []*branch
	for _, root := range roots {
		trees = append(trees, &branches[resolveIndex(root, len(nodes))])
	}
	for len(trees)%abreast != 0 {
		blank := &branch{}
		f.setLeaf(blank, nil)
		trees = append(trees, blank)
	}
	slices.SortStableFunc(trees, func(a, b *branch) int { return cmp.Compare(a.measure(0), b.measure(0)) })
	for chunk := range slices.Chunk(trees, abreast) {
		group := treeGroup{[abreast]*branch(chunk), int(chunk[abreast-1].depth)}
		g.spendWork(x.Size()/f.features, abreast*(group.depth+results))
		f.groups = append(f.groups, group)
	}
	return g.add(f, Float, x.withDim(x.Rank()-1, results), unbounded, g.apply(function(toKeys), x, unbounded))
}

func (f *forest) setLeaf(b *branch, scores []float32) {
	b.next = [2]*branch{b, b}
	if scores != nil {
		b.low = uint32(len(f.scores))
		f.scores = append(f.scores, scores[:f.results]...)
	}
}

func newBranch(n TreeNode, yes, no *branch) branch {
	b := branch{feature: uint32(n.Feature), next: [2]*branch{yes, no}}
	missingInside := n.MissingIsYes || n.Test == NotEqual
	if n.Test == Greater || n.Test == GreaterOrEqual || n.Test == NotEqual {
		b.next[0], b.next[1], missingInside = b.next[1], b.next[0], !missingInside
	}
	switch b.span = key(n.Threshold); {
	case isNaN(n.Threshold):
		b.span = 0 // no number has this key
	case n.Test == Equal || n.Test == NotEqual:
		b.low, b.span = b.span, 0
	case n.Test == Less || n.Test == GreaterOrEqual:
		b.span--
	}
	switch {
	case missingInside && b.low == 0:
		b.low, b.span = missingKey, b.span+1
	case missingInside: // one number or NaN is not a range, so NaN gets a branch of its own
		b.next[1] = &branch{low: missingKey, feature: b.feature, next: b.next}
	}
	return b
}

// measure returns the depth of the tree below a branch.
func (b *branch) measure(above int) int32 {
	if above > maxTreeDepth {
		Refuse("a tree is deeper than %d, or runs in a circle", maxTreeDepth)
	}
	if b.depth == 0 && b.next[0] != b {
		b.depth = 1 + max(b.next[0].measure(above+1), b.next[1].measure(above+1))
	}
	return b.depth
}

func (b *branch) follow(keys []float32) *branch {
	return b.next[(uint64(b.span)-uint64(math.Float32bits(keys[b.feature])-b.low))>>63]
}

func (f *forest) run(out []float32, in []operand, _ []bool) {
	clear(out)
	for i := range f.groups {
		keys := in[0].data
		for sums := out; len(sums) > 0; sums, keys = sums[f.results:], keys[f.features:] {
			f.groups[i].addTo(sums[:f.results], keys, f.scores)
		}
	}
}

// addTo walks the trees for one row, and adds their leaves' scores to sums.
func (group *treeGroup) addTo(sums, keys, scores []float32) {
	const levelsBetweenChecks = 8
	r := &group.roots
	a, b, c, d, e, f, g, h := r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]
	for left := group.depth; left > 0; left = int(max(a.depth, b.depth, c.depth, d.depth, e.depth, f.depth, g.depth, h.depth)) {
		for range min(left, levelsBetweenChecks) {
			a, b, c, d = a.follow(keys), b.follow(keys), c.follow(keys), d.follow(keys)
			e, f, g, h = e.follow(keys), f.follow(keys), g.follow(keys), h.follow(keys)
		}
	}
	for i := range sums {
		s := scores[i:]
		sums[i] += s[a.low] + s[b.low] + (s[c.low] + s[d.low]) + (s[e.low] + s[f.low] + (s[g.low] + s[h.low]))
	}
}

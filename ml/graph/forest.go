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
	Feature   int
	Threshold float32
	// Yes and No are the places of the next nodes. With MissingIsYes, NaN takes the first.
	Yes, No      int
	MissingIsYes bool
	// Scores holds a leaf's share of each result. It may be nil.
	Scores []float32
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
	next      [2]uint32 // inside the range, and outside
}

type forest struct {
	branches          []branch
	groups            []treeGroup
	scores            []float32
	features, results int
}

type treeGroup struct {
	roots [abreast]uint32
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

// Forest sums the scores of the leaves that each row of x reaches from the roots.
func (g *Graph) Forest(x *Value, nodes []TreeNode, roots []int, results int) *Value {
	f := &forest{features: x.Dim(-1), results: results}
	if f.features == 0 || results < 1 {
		Refuse("the trees have no input or no result")
	}
	g.Spend(len(nodes), 48)
	g.Spend(results, 4)
	// After the nodes comes a leaf without scores, which fills the last group.
	blank := uint32(len(nodes))
	f.scores, f.branches = make([]float32, results), make([]branch, len(nodes)+1)
	f.branches[blank].next = [2]uint32{blank, blank}
	for i, n := range nodes {
		b := f.newBranch(uint32(i), n, len(nodes))
		f.branches[i] = b
		g.handlesNaN = g.handlesNaN || n.MissingIsYes
	}
	depths := make([]int, len(f.branches))
	depth := func(root int) int { return f.depth(uint32(resolveIndex(root, len(nodes))), depths, 0) }
	roots = slices.Clone(roots)
	slices.SortStableFunc(roots, func(a, b int) int { return cmp.Compare(depth(a), depth(b)) })
	for chunk := range slices.Chunk(roots, abreast) {
		group := treeGroup{roots: [abreast]uint32(slices.Repeat([]uint32{blank}, abreast))}
		for i, root := range chunk {
			group.roots[i], group.depth = uint32(resolveIndex(root, len(nodes))), depth(root)
		}
		g.spendWork(x.Size()/f.features, abreast*(group.depth+results))
		f.groups = append(f.groups, group)
	}
	return g.add(f, Float, x.withDim(x.Rank()-1, results), unbounded, g.apply(Function(toKeys), x, unbounded))
}

func (f *forest) newBranch(place uint32, n TreeNode, nodes int) branch {
	if n.Test == nil {
		leaf := branch{next: [2]uint32{place, place}}
		if n.Scores != nil {
			leaf.low = uint32(len(f.scores))
			f.scores = append(f.scores, n.Scores[:f.results]...)
		}
		return leaf
	}
	if n.Feature < 0 || n.Feature >= f.features {
		Refuse("a tree reads feature %d, but the input has %d", n.Feature, f.features)
	}
	if min(n.Yes, n.No) < 0 || max(n.Yes, n.No) >= nodes || n.Yes == int(place) || n.No == int(place) {
		Refuse("a branch of a tree leads nowhere")
	}
	b := branch{feature: uint32(n.Feature), next: [2]uint32{uint32(n.Yes), uint32(n.No)}}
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
		f.branches = append(f.branches, branch{low: missingKey, feature: b.feature, next: b.next})
		b.next[1] = uint32(len(f.branches) - 1)
	}
	return b
}

// depth returns the length of the longest way down from a branch.
func (f *forest) depth(at uint32, known []int, above int) int {
	if above > maxTreeDepth {
		Refuse("a tree is deeper than %d, or runs in a circle", maxTreeDepth)
	}
	if next := f.branches[at].next; known[at] == 0 && next[0] != at {
		known[at] = 1 + max(f.depth(next[0], known, above+1), f.depth(next[1], known, above+1))
	}
	return known[at]
}

func (f *forest) run(out []float32, in []operand, _ []bool) {
	clear(out)
	for i := range f.groups {
		keys := in[0].data
		for sums := out; len(sums) > 0; sums, keys = sums[f.results:], keys[f.features:] {
			leaves := f.groups[i].walk(f.branches, keys)
			for r := range f.results {
				sum := sums[r]
				for _, leaf := range leaves {
					sum += f.scores[int(f.branches[leaf].low)+r]
				}
				sums[r] = sum
			}
		}
	}
}

func (group *treeGroup) walk(branches []branch, keys []float32) [abreast]uint32 {
	at := group.roots
	for range group.depth {
		var moved uint32
		for i := range at {
			b := &branches[at[i]]
			outside := (uint64(b.span) - uint64(math.Float32bits(keys[b.feature])-b.low)) >> 63
			next := b.next[outside]
			moved |= next ^ at[i]
			at[i] = next
		}
		if moved == 0 {
			break
		}
	}
	return at
}

package aas

import "strconv"

// node is a submodel or an element that is being served, and knows its place.
type node struct {
	*Element
	parent *node
	// path is empty for a submodel, and step is the value of the last key of a reference.
	path, step string
}

func rootOf(s *Submodel) node {
	return node{Element: &Element{IDShort: s.IDShort, Kind: kindSubmodel, Children: s.Elements}, step: s.ID}
}

func (n node) child(i int) node {
	child := node{Element: &n.Children[i], parent: &n, path: n.ChildPath(n.path, i), step: n.Children[i].IDShort}
	if n.Kind == KindList {
		child.step = strconv.Itoa(i)
	}
	return child
}

// children leaves out the ends of a range and the languages of a text, which the API does not address.
func (n node) children() (children []node) {
	for i := range n.Children {
		if n.Children[i].Kind != KindPart {
			children = append(children, n.child(i))
		}
	}
	return children
}

func (n node) find(steps []step) (node, bool) {
	if len(steps) == 0 {
		return n, true
	}
	for i := range n.Children {
		if n.Children[i].Kind != KindPart && steps[0].leadsTo(i, n.Children[i].IDShort) {
			return n.child(i).find(steps[1:])
		}
	}
	return n, false
}

func (n node) keys() (keys []any) {
	if n.parent != nil {
		keys = n.parent.keys()
	}
	return append(keys, key(n.Kind, n.step))
}

func (n node) appendPaths(paths []string, depth int) []string {
	if n.path != "" {
		paths = append(paths, n.path)
	}
	if depth > 0 {
		for _, child := range n.children() {
			paths = child.appendPaths(paths, depth-1)
		}
	}
	return paths
}

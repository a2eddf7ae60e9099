package draft

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gateway/internal/spec"
)

// Merge carries what mine changes in original over to theirs, which was made from original too.
// It refuses if both change the same source, pipeline, sink or other setting.
func Merge(original, mine, theirs string) (string, error) {
	base, own, other := parse(original), parse(mine), parse(theirs)
	if base == nil || own == nil || other == nil {
		return "", errors.New("one of the two is not valid YAML")
	}
	// Their changes are made in my text, so that the comments I have just written stay.
	var edits []Edit
	var clashes []string
	for _, path := range partsOf(other, base) {
		was, my, their := at(base, path), at(own, path), at(other, path)
		switch {
		case equal(was, their) || equal(my, their):
		case equal(was, my):
			edits = append(edits, Edit{Path: path, Value: Value{their}})
		default:
			clashes = append(clashes, strings.Join(path, "."))
		}
	}
	if clashes != nil {
		return "", fmt.Errorf("both change %s", strings.Join(clashes, " and "))
	}
	return Apply(mine, edits)
}

// partsOf lists the paths of the sources, pipelines, sinks and other settings that any of the files has.
func partsOf(roots ...*spec.Node) (paths [][]string) {
	seen := map[string]bool{}
	for _, root := range roots {
		for path := range walk(root) {
			if id := pathID(path); len(path) == len(partOf(path)) && !slices.Contains(sections, id) && !seen[id] {
				seen[id], paths = true, append(paths, path)
			}
		}
	}
	return paths
}

// partOf cuts a path down to its source, pipeline, sink or setting of the file itself.
func partOf(path []string) []string {
	if slices.Contains(sections, path[0]) {
		return path[:min(len(path), partDepth)]
	}
	return path[:1]
}

func pathID(path []string) string { return strings.Join(path, "\x00") }

func at(node *spec.Node, path []string) *spec.Node {
	for _, key := range path {
		node = child(node, key)
	}
	return node
}

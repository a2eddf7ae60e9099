package draft

import (
	"slices"
	"strconv"

	"gateway/internal/spec"
)

// Without leaves out the source, pipeline, sink or other setting in which each path lies.
// A pipeline loses no more than its sinks if the path is there. The part at keep
// loses only its steps from the path's on; if that is not enough, ok is false.
func Without(text string, paths [][]string, keep []string) (rest string, ok bool) {
	root := parse(text)
	var edits []Edit
	steps := at(root, append(slices.Clip(keep), "steps"))
	for _, path := range paths {
		if len(path) == 0 {
			return "", false
		}
		part := partOf(path)
		switch within := append(slices.Clone(path[len(part):]), "", ""); {
		case path[0] == "pipelines" && within[0] == "to":
			edits = append(edits, Edit{Path: path[:len(part)+1]})
		case !slices.Equal(part, keep):
			edits = append(edits, Edit{Path: part})
		case within[0] == "steps" && steps.Shape == spec.Sequence:
			first, _ := strconv.Atoi(within[1])
			steps = &spec.Node{Shape: spec.Sequence, Children: steps.Children[:min(first, len(steps.Children))]}
			edits = append(edits, Edit{Path: path[:len(part)+1], Value: Value{steps}})
		default:
			return "", false
		}
	}
	rest, err := Apply(text, edits)
	return rest, err == nil && rest != text
}

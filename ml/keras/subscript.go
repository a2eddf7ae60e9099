package keras

import (
	"slices"

	"gateway/ml/graph"
)

// subscript builds an expression such as x[:, -1, :2].
func subscript(im *importer, l *layer, x value) value {
	items, _ := unwrap(l.subscript).([]any)
	isEllipsis := func(item any) bool { return asConfig(item).text("class_name") == "__ellipsis__" }
	if len(items) == 0 || asConfig(items[0]) == nil {
		graph.Refuse("its first index must be `:` or `...`, since that axis is the batch")
	}
	axis := 0
	for i, item := range items {
		switch index := item.(type) {
		case nil:
			x = x.Unsqueeze(axis)
			axis++
		case float64:
			x = im.At(x, axis, config{"index": index}.integer("index", 0))
		case map[string]any:
			if isEllipsis(index) {
				axis = x.Rank() - len(slices.DeleteFunc(slices.Clone(items[i+1:]), func(item any) bool { return item == nil }))
			} else {
				x = im.slice(x, axis, index)
				axis++
			}
		default:
			graph.Refuse("the index %v is not supported: use whole numbers and slices", index)
		}
	}
	return x
}

func (im *importer) slice(x value, axis int, bounds config) value {
	if bounds.text("class_name") == "__slice__" { // Keras 3 wraps what Keras 2 writes plainly
		bounds = bounds.object("config")
	}
	if _, isSlice := bounds["step"]; !isSlice {
		graph.Refuse("an array as an index is not supported: use whole numbers and slices")
	}
	step, first, last := bounds.integer("step", 1), 0, x.Dim(axis)
	if step < 0 {
		first, last = -1, -last-1
	}
	return im.Slice(x, axis, bounds.integer("start", first), bounds.integer("stop", last), step)
}

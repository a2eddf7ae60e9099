package keras

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gateway/ml/graph"
	"gateway/ml/hdf5"
)

// descend follows a path from a group, and returns nil if it leads nowhere.
func descend(group *hdf5.Object, path string) *hdf5.Object {
	for name := range strings.SplitSeq(path, "/") {
		if group != nil && name != "" {
			group = must(group.Child(name))
		}
	}
	return group
}

// texts reads an attribute, which Keras cuts into numbered parts if it is long.
func texts(o *hdf5.Object, name string) []string {
	all := must(o.Texts(name))
	for i := 0; ; i++ {
		part := must(o.Texts(name + strconv.Itoa(i)))
		if part == nil {
			return all
		}
		all = append(all, part...)
	}
}

func (im *importer) readWeight(dataset *hdf5.Object) *graph.Value {
	shape, values, err := dataset.Numbers()
	graph.Check(err)
	return im.Constant(graph.Float, values, shape...)
}

// readByList reads a layer's weights from an .h5 file. There a nested model has one list:
// first the weights that training changes, layer by layer, and then the others.
func (im *importer) readByList(l *layer, group *hdf5.Object) {
	var all []*graph.Value
	if group != nil {
		for _, name := range texts(group, "weight_names") {
			dataset := descend(group, name)
			if dataset == nil {
				graph.Refuse("the file lacks the weights %q of layer %q", name, l.name)
			}
			all = append(all, im.readWeight(dataset))
		}
	}
	for _, trained := range []bool{true, false} {
		for _, leaf := range l.leaves() {
			count, statistics := leaf.countWeights()
			if !trained {
				count += statistics - len(leaf.weights)
			} else if !leaf.flag("trainable", true) {
				continue
			}
			if count > len(all) {
				graph.Refuse("the file lacks weights of layer %q", leaf.name)
			}
			leaf.weights, all = append(leaf.weights, all[:count]...), all[count:]
		}
	}
	if len(all) > 0 {
		graph.Refuse("layer %q has %d more weights than a built-in %s", l.name, len(all), l.class)
	}
}

// readByPath reads weights from a .keras file, in which a layer's group is named after its
// class and numbered within its model.
func (im *importer) readByPath(l *layer, root *hdf5.Object, path string) {
	switch {
	case l.isModel():
		container := path + "/layers/"
		if old := path + "/_layer_checkpoint_dependencies/"; descend(root, old) != nil {
			container = old // as in Keras 2.12 and 2.13
		}
		seen := map[string]int{}
		for _, child := range l.children {
			name := snakeCase(child.class)
			if seen[name]++; seen[name] > 1 {
				name = fmt.Sprintf("%s_%d", name, seen[name]-1)
			}
			im.readByPath(child, root, container+name)
		}
	case l.class == "Bidirectional":
		im.readByPath(l.children[0], root, path+"/forward_layer")
		im.readByPath(l.children[1], root, path+"/backward_layer")
	case l.class == "TimeDistributed":
		im.readByPath(l.children[0], root, path+"/layer")
	case cells[l.cellClass()] != nil:
		im.readVariables(l, root, path+"/cell")
	default:
		im.readVariables(l, root, path)
	}
}

func (im *importer) readVariables(l *layer, root *hdf5.Object, path string) {
	trained, statistics := l.countWeights()
	group := descend(root, path+"/vars")
	if group == nil { // Keras 2 on Windows joins the names with backslashes
		group = descend(root, strings.ReplaceAll(path[1:], "/", `\`)+"/vars")
	}
	for i := range trained + statistics {
		dataset := descend(group, strconv.Itoa(i))
		if dataset == nil {
			graph.Refuse("the file lacks weights of layer %q: build the model before saving it, "+
				"and share no layer between nested models", l.name)
		}
		l.weights = append(l.weights, im.readWeight(dataset))
	}
}

var (
	wordStart = regexp.MustCompile(`(.)([A-Z][a-z]+)`)
	wordEnd   = regexp.MustCompile(`([a-z])([A-Z])`)
)

func snakeCase(class string) string {
	return strings.ToLower(wordEnd.ReplaceAllString(wordStart.ReplaceAllString(class, "${1}_$2"), "${1}_$2"))
}

// countWeights returns how many arrays of a layer are trained, and how many statistics follow them.
func (l *layer) countWeights() (trained, statistics int) {
	if count := kinds[l.class].weights; count != nil {
		return count(l)
	}
	return 0, 0
}

func (c config) countFlags(keys ...string) int {
	count := 0
	for _, key := range keys {
		if c.flag(key, true) {
			count++
		}
	}
	return count
}

// withBias counts the weights of a layer that has some kernels and perhaps a bias.
func withBias(kernels int) func(*layer) (int, int) {
	return func(l *layer) (int, int) { return kernels + l.countFlags("use_bias"), 0 }
}

func oneWeight(*layer) (int, int) { return 1, 0 }

// bias returns the weights after a layer's kernels, or nil.
func (l *layer) bias(kernels int) *graph.Value {
	if len(l.weights) > kernels {
		return l.weights[kernels]
	}
	return nil
}

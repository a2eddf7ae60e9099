package keras

import (
	"fmt"
	"regexp"
	"slices"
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
	var names []string
	if group != nil {
		names = texts(group, "weight_names")
	}
	leaves, frozen := l.leaves(), !im.keras2 && !l.flag("trainable", true)
	for _, trained := range []bool{true, false} {
		for _, leaf := range leaves {
			count, statistics := leaf.countWeights()
			if !trained {
				count += statistics - len(leaf.weights)
			} else if frozen || !leaf.flag("trainable", true) {
				continue
			}
			if count > len(names) {
				graph.Refuse("the file lacks weights of layer %q", leaf.name)
			}
			for _, name := range names[:count] {
				dataset := descend(group, name)
				if dataset == nil {
					graph.Refuse("the file lacks the weights %q of layer %q", name, l.name)
				}
				if l.isModel() && belongsElsewhere(name, leaf, leaves) {
					graph.Refuse("the weights of the partly frozen model %q are in an order that the file does not explain: save it as .keras", l.name)
				}
				leaf.weights = append(leaf.weights, im.readWeight(dataset))
			}
			names = names[count:]
		}
	}
	if len(names) > 0 {
		graph.Refuse("layer %q has %d more weights than a built-in %s", l.name, len(names), l.class)
	}
}

// belongsElsewhere reports whether a weight is named after another layer than the one that it
// is about to be given to. Keras 2 does not record that a nested Sequential is frozen.
func belongsElsewhere(name string, leaf *layer, leaves []*layer) bool {
	path := strings.Split(name, "/")
	return !slices.Contains(path, leaf.name) && slices.ContainsFunc(leaves, func(other *layer) bool { return other.name == path[0] })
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
	if group == nil && !im.keras2 && trained+statistics > 0 {
		if l.weights = im.sharedWeights(l); l.weights != nil {
			return
		}
	}
	for i := range trained + statistics {
		dataset := descend(group, strconv.Itoa(i))
		if dataset == nil {
			graph.Refuse("the file lacks weights of layer %q: build the model before saving it, "+
				"and save it as .h5 if nested models share that layer", l.name)
		}
		l.weights = append(l.weights, im.readWeight(dataset))
	}
	im.stored = append(im.stored, l)
}

// sharedWeights finds those of a layer that several nested models hold, and that is stored once.
func (im *importer) sharedWeights(l *layer) []*graph.Value {
	same := func(other *layer) bool { return other.name == l.name && other.class == l.class }
	if i := slices.IndexFunc(im.stored, same); i >= 0 && !slices.ContainsFunc(im.stored[i+1:], same) {
		return im.stored[i].weights
	}
	return nil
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

package keras

import (
	"regexp"
	"slices"
	"strings"

	"gateway/ml/graph"
)

const (
	maxNesting = 16
	maxLayers  = 2000 // in one model, not counting those nested in it
)

// layer is a layer or model as the file describes it.
type layer struct {
	config
	class, name string
	// entry is the object around the settings, which says what feeds the layer.
	entry config
	// children are the layers of a model, or those that a wrapper wraps.
	children []*layer
	weights  []*graph.Value
	// subscript is what stands between the brackets of a layer that indexes.
	subscript any
	// firstCallUsed says that the surrounding model refers to call 0 of this layer.
	firstCallUsed bool
}

func (l *layer) isModel() bool {
	return l.class == "Sequential" || l.class == "Functional" || l.class == "Model"
}

func parseModel(entry config) *layer {
	if class := entry.text("class_name"); !(&layer{class: class}).isModel() {
		graph.Refuse("the model is of the class %q, whose code is not in the file: "+
			"build it with Sequential or the functional API, or export it to ONNX", class)
	}
	return parseLayer(entry, 0)
}

func parseLayer(entry config, depth int) *layer {
	if depth > maxNesting {
		graph.Refuse("models are nested more than %d deep", maxNesting)
	}
	l := &layer{config: entry.object("config"), class: entry.text("class_name"), entry: entry}
	if l.name = entry.text("name"); l.name == "" {
		l.name = l.text("name")
	}
	var parts []any
	switch {
	case l.isModel():
		if parts = l.list("layers"); parts == nil {
			parts = entry.list("config") // as before Keras 2.2.3
		}
		if len(parts) == 0 {
			graph.Refuse("the model %q has no layers in the file: build it with Sequential or the functional API", l.name)
		}
	case l.class == "Bidirectional" && l.config["backward_layer"] != nil:
		parts = []any{l.config["layer"], l.config["backward_layer"]}
	case l.class == "Bidirectional":
		parts = []any{l.config["layer"], l.config["layer"]}
	case l.class == "TimeDistributed":
		parts = []any{l.config["layer"]}
	default:
		l.identify()
	}
	if len(parts) > maxLayers {
		graph.Refuse("%w: it has more than %d layers", graph.ErrTooLarge, maxLayers)
	}
	for _, part := range parts {
		child := parseLayer(asConfig(part), depth+1)
		if l.class == "Bidirectional" && cells[child.cellClass()] == nil {
			graph.Refuse("layer %q: Bidirectional holds %s, which is not a recurrent layer", l.name, child.class)
		}
		l.children = append(l.children, child)
	}
	l.markFirstCalls()
	return l
}

// alsoOperations are the layers that share their name with an operation of Keras 3. An .h5
// file tells them apart only by the settings that every layer has.
var alsoOperations = []string{
	"Add", "Subtract", "Multiply", "Maximum", "Minimum", "Average", "Dot", "Concatenate", "Reshape", "Softmax",
}

// telltales are settings that a built-in layer always writes. An .h5 file names no modules, so
// only their absence shows a layer of the user's own with the same name.
var telltales = map[string]string{
	"Dense": "bias_constraint", "Conv1D": "bias_constraint", "SimpleRNN": "bias_constraint", "LSTM": "bias_constraint", "GRU": "bias_constraint",
	"Embedding": "embeddings_constraint", "BatchNormalization": "moving_mean_initializer",
	"LayerNormalization": "axis", "Normalization": "axis", "UnitNormalization": "axis", "Softmax": "axis", "Rescaling": "offset",
	"Activation": "activation", "ReLU": "max_value", "PReLU": "shared_axes", "ELU": "alpha", "ThresholdedReLU": "theta",
}

func (l *layer) lacksTelltale() bool {
	setting, known := telltales[l.class]
	_, written := l.config[setting]
	return known && !written
}

var kerasModule = regexp.MustCompile(`^(keras|keras_core|tf_keras|tensorflow)(\.|$)`)

// identify settles which kind of layer this is, and refuses one that is not supported.
func (l *layer) identify() {
	_, isLayer := l.config["trainable"]
	module := l.entry.text("module")
	switch {
	case l.class == "InputLayer":
		return
	case l.class == "Lambda":
		graph.Refuse("layer %q is a Lambda, which holds Python code: "+
			"replace it with built-in layers such as Rescaling, or export the model to ONNX", l.name)
	case l.class == "TFOpLambda":
		l.class = "tf." + l.text("function")
	case !isLayer && (kinds[l.class].apply == nil || slices.Contains(alsoOperations, l.class)):
		l.class = "ops." + l.class
	case module != "" && !kerasModule.MatchString(module):
		l.class = module + "." + l.class
	case module == "" && (l.entry.text("registered_name") != "" || l.lacksTelltale()):
		l.class = "custom " + l.class
	}
	if _, ok := kinds[l.class]; !ok {
		graph.Refuse("layer %q is a %s, which is not supported: "+
			"replace it with layers that the manual lists, or export the model to ONNX", l.name, l.class)
	}
	if l.flag("rms_scaling", false) {
		graph.Refuse("layer %q uses rms_scaling, which differs between versions of Keras: train without it", l.name)
	}
	policy := l.object("dtype").object("config")
	if l.config["quantization_config"] != nil || policy["mode"] != nil || strings.Contains(policy.text("name")+l.text("dtype"), "_from_") {
		graph.Refuse("layer %q is quantized, which is not supported: save the model before quantize()", l.name)
	}
}

// leaves lists the layers that own weights, in the order of their description.
func (l *layer) leaves() []*layer {
	if l.children == nil {
		return []*layer{l}
	}
	var leaves []*layer
	for _, child := range l.children {
		leaves = append(leaves, child.leaves()...)
	}
	return leaves
}

func (l *layer) child(name string) *layer {
	i := slices.IndexFunc(l.children, func(child *layer) bool { return child.name == name })
	if i < 0 {
		graph.Refuse("the model refers to a layer %q that it does not have", name)
	}
	return l.children[i]
}

// inputLayers returns the layers that state the shapes of a model's inputs.
func (l *layer) inputLayers() []*layer {
	if l.class != "Sequential" {
		var inputs []*layer
		for _, ref := range references(l.config["input_layers"]) {
			inputs = append(inputs, l.child(ref.layer))
		}
		return inputs
	}
	for first := l; first.children != nil; first = first.children[0] {
		if first.children[0].batchShape() != nil {
			return first.children[:1]
		}
	}
	return []*layer{l}
}

func (l *layer) batchShape() []any {
	for _, key := range []string{"batch_shape", "batch_input_shape", "build_input_shape"} {
		if shape := l.list(key); shape != nil {
			return shape
		}
	}
	if l.isModel() {
		return l.entry.object("build_config").list("input_shape")
	}
	return nil
}

// widthOfWeights returns the number of features that a model's first weights are made for, or 0.
// Keras 2 leaves it out of the shape when a Sequential starts with an adapted Normalization.
func (l *layer) widthOfWeights() int {
	for _, leaf := range l.leaves() {
		switch {
		case leaf.class == "InputLayer" || len(leaf.weights) == 0 && leaf.class != "Flatten" && leaf.class != "Reshape":
		case leaf.class == "Normalization" && leaf.weights[0].Rank() == 0:
		case leaf.class == "Normalization" || leaf.class == "BatchNormalization":
			return leaf.weights[0].Dim(-1)
		case leaf.class == "Dense" || leaf.class == "Conv1D" || cells[leaf.cellClass()] != nil:
			return leaf.weights[0].Dim(-2) * leaf.integer("groups", 1)
		default:
			return 0
		}
	}
	return 0
}

// inputShape fills what the file leaves open with the length of a sequence and its width.
func (l *layer) inputShape(length, width int) []int {
	dims := l.batchShape()
	if len(dims) == 0 {
		graph.Refuse("the file does not state the shape of the model's input: start the model with keras.Input(shape=…)")
	}
	if l.text("dtype") == "string" {
		graph.Refuse("the input %q is text, which is supported for ONNX models only", l.name)
	}
	var shape []int
	for axis, dim := range dims[1:] {
		switch {
		case dim != nil:
			shape = append(shape, config{"shape": dim}.integer("shape", 0))
		case axis == len(dims)-2 && width > 0:
			shape = append(shape, width)
		case axis > 0:
			graph.Refuse("the input %q leaves its number of features open: give keras.Input a full shape", l.name)
		case length == 0:
			graph.Check(graph.ErrOpenLength)
		default:
			shape = append(shape, length)
		}
	}
	return shape
}

func (l *layer) outputNames() []string {
	var names []string
	for _, ref := range references(l.config["output_layers"]) {
		names = append(names, ref.layer)
	}
	if names == nil {
		return []string{l.children[len(l.children)-1].name}
	}
	return names
}

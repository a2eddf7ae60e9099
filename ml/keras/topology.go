package keras

import (
	"maps"
	"slices"

	"gateway/ml/graph"
)

// reference names one result of one call of a layer.
type reference struct {
	layer        string
	call, result int
	// listed marks the older spelling, a bare list, which may count a model's calls from 1.
	listed bool
	// keywords are the arguments that Keras 2 writes beside a reference.
	keywords config
}

func asReference(v any) (ref reference, ok bool) {
	parts, listed := unwrap(v).([]any)
	if c := asConfig(v); c.text("class_name") == "__keras_tensor__" {
		parts = c.object("config").list("keras_history")
	}
	if len(parts) < 3 {
		return ref, false
	}
	named := config{"layer": parts[0], "call": parts[1], "result": parts[2]}
	if _, ok := parts[0].(string); !ok {
		return ref, false
	}
	ref = reference{layer: named.text("layer"), call: named.integer("call", 0), listed: listed}
	if ref.layer != constantMarker {
		ref.result = named.integer("result", 0)
	}
	if len(parts) > 3 {
		ref.keywords = asConfig(parts[3])
	}
	return ref, true
}

// constantMarker is the layer name with which Keras 2 passes a constant as first argument.
const constantMarker = "_CONSTANT_VALUE"

// references finds the references in any nesting of lists and objects, in Keras's order.
func references(v any) []reference {
	if ref, ok := asReference(v); ok {
		return append([]reference{ref}, references(map[string]any(ref.keywords))...)
	}
	var refs []reference
	switch v := unwrap(v).(type) {
	case []any:
		for _, item := range v {
			refs = append(refs, references(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			refs = append(refs, references(v[key])...)
		}
	}
	return refs
}

// callModel applies a model to its inputs.
func (im *importer) callModel(model *layer, inputs []*graph.Value) []*graph.Value {
	if model.class == "Sequential" {
		for _, l := range model.children {
			inputs = im.call(l, inputs)
		}
		return inputs
	}
	f := &functional{importer: im, model: model, results: map[callKey][]*graph.Value{}}
	inputLayers := model.inputLayers()
	if len(inputLayers) != len(inputs) {
		graph.Refuse("the model %q takes %d inputs, but is given %d", model.name, len(inputLayers), len(inputs))
	}
	for i, l := range inputLayers {
		f.results[callKey{l, 0}] = inputs[i : i+1]
	}
	return f.resolveAll(references(model.config["output_layers"]))
}

type callKey struct {
	layer *layer
	call  int
}

// functional is one call of a functional model, which is followed back from its outputs.
type functional struct {
	*importer
	model *layer
	// results holds nil for a call that is being worked out.
	results map[callKey][]*graph.Value
}

func (f *functional) resolveAll(refs []reference) []*graph.Value {
	values := make([]*graph.Value, len(refs))
	for i, ref := range refs {
		values[i] = f.resolve(ref)
	}
	return values
}

func (f *functional) resolve(ref reference) *graph.Value {
	l := f.model.child(ref.layer)
	calls := l.entry.list("inbound_nodes")
	key := callKey{l, ref.call}
	if len(calls) <= 1 {
		key.call = 0
	} else if ref.listed && f.countsFromOne(l) {
		key.call--
	}
	results, started := f.results[key]
	if !started && key.call >= 0 && key.call < len(calls) {
		f.results[key] = nil
		results = f.call(l, f.arguments(l, calls[key.call]))
		f.results[key] = results
	}
	if ref.result < 0 || ref.result >= len(results) {
		graph.Refuse("the connections of layer %q are damaged", l.name)
	}
	return results[ref.result]
}

// countsFromOne reports whether call 0 of a nested model is the one that built it. For a
// Sequential of Keras 2 that depends on how it got its input shape, which only its use shows.
func (f *functional) countsFromOne(l *layer) bool {
	return l.isModel() && !l.firstCallUsed && (f.keras2 || l.class != "Sequential")
}

func (l *layer) markFirstCalls() {
	refs := references(l.config["output_layers"])
	for _, child := range l.children {
		refs = append(refs, references(child.entry["inbound_nodes"])...)
	}
	used := map[string]bool{}
	for _, ref := range refs {
		used[ref.layer] = used[ref.layer] || ref.listed && ref.call == 0
	}
	for _, child := range l.children {
		child.firstCallUsed = used[child.name]
	}
}

// arguments returns the inputs of one call of a layer.
func (f *functional) arguments(l *layer, call any) []*graph.Value {
	keywords, operands := asConfig(call).object("kwargs"), asConfig(call).list("args")
	refs := references(call)
	f.Spend(len(refs), 256)
	if parts, isList := call.([]any); isList && len(refs) > 0 {
		keywords, operands = refs[0].keywords, []any{call}
		if refs[0].layer == constantMarker {
			operands = parts[2:min(3, len(parts))]
		}
	}
	if keywords.flag("training", false) {
		graph.Refuse("layer %q is called with training=True, so it has no fixed result: call it without", l.name)
	}
	if len(references(keywords["mask"])) > 0 {
		graph.Refuse("layer %q is given a mask, which is not supported: train on sequences of one length", l.name)
	}
	if l.subscript = keywords["slice_spec"]; l.class == "ops.GetItem" && len(operands) == 2 {
		l.subscript = operands[1]
	}
	if !kinds[l.class].arithmetic {
		return f.resolveAll(refs)
	}
	for _, name := range []string{"x1", "x2", "y"} {
		if keywords[name] != nil {
			operands = append(slices.Clip(operands), keywords[name])
		}
	}
	values := make([]*graph.Value, len(operands))
	for i, operand := range operands {
		if refs := references(operand); len(refs) > 0 {
			values[i] = f.resolve(refs[0])
		} else {
			values[i] = constant(f.Graph, operand)
		}
	}
	return values
}

// call applies a layer to its inputs.
func (im *importer) call(l *layer, inputs []*graph.Value) (results []*graph.Value) {
	im.Spend(1, 1024) // nested models that call each other often must run out
	switch {
	case len(inputs) == 0:
		graph.Refuse("layer %q has no input", l.name)
	case l.class == "InputLayer":
		return inputs
	case l.isModel():
		return im.callModel(l, inputs)
	}
	err := graph.Try(func() {
		switch l.class {
		case "Bidirectional":
			results = im.bidirectional(l, inputs)
		case "TimeDistributed":
			results = im.timeDistributed(l, inputs[0])
		default:
			results = kinds[l.class].apply(im, l, inputs)
		}
	})
	if err != nil {
		graph.Refuse("layer %q (%s): %w", l.name, l.class, err)
	}
	im.model.Layers = append(im.model.Layers, graph.Layer{Name: l.name, Kind: l.class, Shape: results[0].Shape})
	return results
}

func (im *importer) timeDistributed(l *layer, x *graph.Value) []*graph.Value {
	batch, steps := x.Dim(0), x.Dim(1)
	y := im.call(l.children[0], []*graph.Value{x.Reshape(slices.Concat([]int{batch * steps}, x.Shape[2:])...)})
	if len(y) != 1 || y[0].Rank() == 0 {
		graph.Refuse("the wrapped layer must have one result")
	}
	return []*graph.Value{y[0].Reshape(slices.Concat([]int{batch, steps}, y[0].Shape[1:])...)}
}

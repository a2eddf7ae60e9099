package onnx

import (
	"errors"
	"fmt"
	"slices"

	"gateway/ml/graph"
)

const maxNesting = 16

// entry is what a name stands for.
type entry struct {
	value value
	// list is set in place of value for a sequence of tensors.
	list []value
	// stored is an initializer that nothing has read yet.
	stored message
	// err is why the entry could not be built. It matters only if the chosen output needs it.
	err error
	// direct marks an input of the model whose axes nothing has rearranged.
	direct bool
	// marginHidden marks probabilities that a classifier has made of its margin.
	marginHidden bool
}

func (e *entry) tensor() value {
	graph.Check(e.err)
	if e.value == nil {
		graph.Refuse("a sequence or nothing stands where a tensor is needed")
	}
	return e.value
}

// scope holds the names of one graph, loop body or function.
type scope struct {
	*importer
	entries map[string]*entry
	parent  *scope
	// arguments are the attributes that a function was called with.
	arguments map[string]message
}

func (im *importer) newScope(body message, parent *scope) *scope {
	s := &scope{importer: im, entries: map[string]*entry{}, parent: parent}
	if parent != nil {
		s.arguments = parent.arguments
	}
	for _, tensor := range im.children(body, graphInitializer) {
		s.entries[tensor.text(tensorName)] = &entry{stored: tensor}
	}
	return s
}

func (s *scope) find(name string) *entry {
	for at := s; at != nil; at = at.parent {
		e := at.entries[name]
		if e == nil {
			continue
		}
		if e.stored != nil {
			e.value, e.stored = s.tensor(e.stored), nil
		}
		return e
	}
	graph.Refuse("the graph uses %q before anything gives it", name)
	return nil
}

func (s *scope) run(nodes []message) {
	if s.depth++; s.depth > maxNesting {
		graph.Refuse("loops, branches or functions are nested more than %d deep", maxNesting)
	}
	defer func() { s.depth-- }()
	for _, m := range nodes {
		s.Spend(1, 256)
		n := s.parseNode(m)
		results := n.evaluate()
		for i, name := range n.outputs {
			if i < len(results) {
				s.entries[name] = results[i]
			} else {
				s.entries[name] = &entry{err: fmt.Errorf("output %d of %s is not supported", i, n)}
			}
		}
	}
}

// evaluate returns a node's results. Those of a node that cannot be built hold the reason.
func (n *node) evaluate() []*entry {
	failure := func(err error) []*entry { return slices.Repeat([]*entry{{err: err}}, len(n.outputs)) }
	for _, in := range n.inputs {
		if in.err != nil {
			return failure(in.err)
		}
	}
	var results []*entry
	var marginHidden bool
	err := graph.Try(func() {
		n.refuseFaultyExport()
		results, marginHidden = n.lookup()(n), n.hidesMargin()
	})
	if errors.Is(err, graph.ErrTooLarge) {
		graph.Check(err)
	} else if err != nil {
		return failure(fmt.Errorf("%s: %w", n, err))
	}
	if len(results) == 0 || results[0].value == nil || n.depth > 1 {
		return results
	}
	if marginHidden {
		for i, result := range results {
			results[i] = &entry{value: result.value, list: result.list, err: result.err, marginHidden: true}
		}
	}
	if v := results[0].value; !v.IsConstant() {
		n.model.Layers = append(n.model.Layers, graph.Layer{Name: n.name, Kind: n.operator, Shape: v.Shape})
		n.followLayout(results[0])
	}
	return results
}

// followLayout notices a convolution that reads the model's input as it comes, and so
// wants its steps last.
func (n *node) followLayout(result *entry) {
	if !slices.ContainsFunc(n.inputs, func(in *entry) bool { return in.direct }) {
		return
	}
	switch n.operator {
	case "Conv", "MaxPool", "AveragePool":
		n.model.ChannelsFirst = n.in(0).Rank() == 3
	case "Add", "Sub", "Mul", "Div", "Cast", "Clip", "Pad", "Identity", "Dropout", "BatchNormalization", "InstanceNormalization":
		result.direct = true
	}
}

// call runs a subgraph on some inputs, and returns its outputs.
func (s *scope) call(body message, inputs ...*entry) []*entry {
	s.Spend(len(body), 1) // bounds the time that a long loop takes to read
	inner := s.newScope(body, s)
	infos := s.children(body, graphInput)
	if len(infos) != len(inputs) {
		graph.Refuse("its body takes %d inputs, but is given %d", len(infos), len(inputs))
	}
	for i, info := range infos {
		inner.entries[info.text(infoName)] = inputs[i]
	}
	inner.run(s.children(body, graphNode))
	var outputs []*entry
	for _, info := range s.children(body, graphOutput) {
		outputs = append(outputs, inner.find(info.text(infoName)))
	}
	return outputs
}

// callFunction runs a function that the file defines itself.
func (n *node) callFunction(function message) []*entry {
	n.Spend(len(function), 1)
	inner := &scope{importer: n.importer, entries: map[string]*entry{}, arguments: n.attributes}
	for _, fallback := range n.children(function, functionDefault) {
		if name := fallback.text(attributeName); !n.has(name) {
			inner.arguments[name] = fallback
		}
	}
	for i, name := range n.texts(function, functionInput) {
		if inner.entries[name] = absent; n.given(i) {
			inner.entries[name] = n.inputs[i]
		}
	}
	inner.run(n.children(function, functionNode))
	var outputs []*entry
	for _, name := range n.texts(function, functionOutput) {
		outputs = append(outputs, inner.find(name))
	}
	return outputs
}

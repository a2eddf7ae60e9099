package onnx

import (
	"slices"

	"gateway/ml/graph"
)

const maxIterations = 10_000

// Branches are chosen and loops are unrolled at load, and a sequence is a list of values.
func controlOperators() map[string]operator {
	return map[string]operator{
		"If": branch, "Loop": loop, "Scan": scan,

		"SequenceEmpty":     sequence(func(*node) []value { return nil }),
		"SequenceConstruct": sequence((*node).all),
		"SequenceInsert":    sequence(sequenceInsert),
		"SplitToSequence":   sequence(splitToSequence),
		"SequenceLength":    one(func(n *node) value { return n.List(len(n.entry(0).list)).Reshape() }),
		"SequenceAt":        one(func(n *node) value { return n.entry(0).list[n.place(1, 0)] }),
		"ConcatFromSequence": one(func(n *node) value {
			if n.flag("new_axis") {
				return n.Stack(n.integer("axis", 0), n.entry(0).list...)
			}
			return n.Concat(n.integer("axis", 0), n.entry(0).list...)
		}),
	}
}

func (n *node) body(name string) message { return n.attributes[name].child(attributeGraph) }

func holds(condition value) bool {
	if !condition.IsConstant() {
		graph.Refuse("its condition depends on the input's values, which is not supported: export the model without masks or early exits")
	}
	return condition.Scalar() != 0
}

func branch(n *node) []*entry {
	if holds(n.in(0)) {
		return n.call(n.body("then_branch"))
	}
	return n.call(n.body("else_branch"))
}

// iterations gathers the results of a loop's body: the state that it carries, then the
// outputs that are stacked.
type iterations struct {
	state   []*entry
	stacked [][]value
}

func (it *iterations) add(results []*entry) {
	if len(results) < len(it.state) {
		graph.Refuse("its body has too few outputs")
	}
	it.state, results = results[:len(it.state)], results[len(it.state):]
	if it.stacked == nil {
		it.stacked = make([][]value, len(results))
	}
	for i, result := range results {
		it.stacked[i] = append(it.stacked[i], result.tensor())
	}
}

func loop(n *node) []*entry {
	const condition = 0 // its place in the state
	if !n.given(0) && !n.given(1) || len(n.inputs) < 2 {
		graph.Refuse("it has no end")
	}
	it := iterations{state: slices.Concat(entries(n.inOr(1, n.Number(1))), n.inputs[2:])}
	for i := 0; !n.given(0) || float32(i) < n.in(0).Scalar(); i++ {
		if n.given(1) && !holds(it.state[condition].tensor()) {
			break
		}
		if i == maxIterations {
			graph.Refuse("%w: a loop runs more than %d times; use a shorter sequence", graph.ErrTooLarge, maxIterations)
		}
		it.add(n.call(n.body("body"), slices.Concat(entries(n.List(i).Reshape()), it.state)...))
	}
	results := slices.Clone(it.state[condition+1:])
	for _, outputs := range it.stacked {
		results = append(results, &entry{value: n.Stack(0, outputs...)})
	}
	return results
}

func scan(n *node) []*entry {
	carried := len(n.inputs) - n.integer("num_scan_inputs", 0)
	refuseUnless(n.opset >= 9 && carried >= 0 && carried < len(n.inputs), "this form of Scan")
	var sequences []value
	for i, x := range n.all()[carried:] {
		x = n.MoveAxis(x, at(n.intList("scan_input_axes"), i, 0), 0)
		if at(n.intList("scan_input_directions"), i, 0) != 0 {
			x = n.Reverse(x, 0)
		}
		sequences = append(sequences, x)
	}
	it := iterations{state: n.inputs[:carried]}
	for step := range sequences[0].Dim(0) {
		inputs := slices.Clone(it.state)
		for _, x := range sequences {
			inputs = append(inputs, &entry{value: n.At(x, 0, step)})
		}
		it.add(n.call(n.body("body"), inputs...))
	}
	results := slices.Clone(it.state)
	for i, outputs := range it.stacked {
		if at(n.intList("scan_output_directions"), i, 0) != 0 {
			slices.Reverse(outputs)
		}
		results = append(results, &entry{value: n.Stack(at(n.intList("scan_output_axes"), i, 0), outputs...)})
	}
	return results
}

func sequence(build func(n *node) []value) operator {
	return func(n *node) []*entry {
		list := build(n)
		n.Spend(len(list), 8)
		return []*entry{{list: list}}
	}
}

// place reads an input as a position in the first input's sequence, or up to beyond past its end.
func (n *node) place(input, beyond int) int {
	length, place := len(n.entry(0).list), n.in(input).Reshape().Ints()[0]
	if place < 0 {
		place += length
	}
	if place < 0 || place >= length+beyond {
		graph.Refuse("a sequence of %d has no such position", length)
	}
	return place
}

func sequenceInsert(n *node) []value {
	list := n.entry(0).list
	place := len(list)
	if n.given(2) {
		place = n.place(2, 1)
	}
	return slices.Concat(list[:place], []value{n.in(1)}, list[place:])
}

func splitToSequence(n *node) []value {
	x, axis, sizes := n.in(0), n.integer("axis", 0), n.inOr(1, n.Number(1))
	lengths := sizes.Ints()
	if sizes.Rank() == 0 {
		length := max(lengths[0], 1)
		n.Spend(x.Dim(axis)/length, 64)
		lengths = slices.Repeat([]int{length}, (x.Dim(axis)+length-1)/length)
	}
	parts := n.cut(x, axis, lengths)
	for i := range parts {
		if !n.given(1) {
			parts[i] = n.keepDims(parts[i], axis)
		}
	}
	return parts
}

package onnx

import (
	"slices"

	"gateway/ml/graph"
)

// The inputs of RNN, GRU and LSTM.
const (
	sequenceInput = iota
	weightsInput
	stateWeightsInput
	biasInput
	lengthsInput
	firstStateInput
	peepholeInput = firstStateInput + 2
)

type cellKind struct {
	gates, states int
	activations   []string
	build         func(n *node, gates []graph.Gate, f []graph.Activation) graph.Cell
}

var (
	simpleCell = cellKind{1, 1, []string{"Tanh"}, func(n *node, gates []graph.Gate, _ []graph.Activation) graph.Cell {
		return n.SimpleCell(gates[0])
	}}
	gruCell = cellKind{3, 1, []string{"Sigmoid", "Tanh"}, func(n *node, gates []graph.Gate, f []graph.Activation) graph.Cell {
		gates[2].Activation = f[1]
		return n.GRUCell(gates[0], gates[1], gates[2], n.flag("linear_before_reset"))
	}}
	lstmCell = cellKind{4, 2, []string{"Sigmoid", "Tanh", "Tanh"}, func(n *node, gates []graph.Gate, f []graph.Activation) graph.Cell {
		gates[3].Activation = f[1]
		return n.LSTMCell(gates[0], gates[2], gates[3], gates[1], f[2])
	}}
)

func recurrent(kind cellKind) operator {
	return func(n *node) []*entry {
		refuseUnless(!n.has("clip") && !n.flag("input_forget"), "clip or input_forget")
		refuseUnless(!n.given(peepholeInput) || !slices.ContainsFunc(n.in(peepholeInput).Floats(), func(w float32) bool { return w != 0 }),
			"a peephole")
		batchAxis := 1 - n.integer("layout", 0)
		x := n.MoveAxis(n.in(sequenceInput), batchAxis, 1)
		if n.given(lengthsInput) {
			requireWhole(n.in(lengthsInput), x.Dim(0))
		}
		n.unrolled += x.Dim(0)
		backwards := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.text("direction", "forward")]
		functions := n.cellActivations(slices.Repeat(kind.activations, len(backwards)))
		parts := make([][]value, 1+kind.states) // the outputs and each state, by direction
		for direction, reverse := range backwards {
			f := functions[direction*len(kind.activations):]
			turn := func(v value) value {
				if reverse {
					return n.Reverse(v, 0)
				}
				return v
			}
			outputs, state := n.Unroll(kind.build(n, n.gates(kind, direction, f[0]), f), turn(x), n.firstState(kind, direction, x, batchAxis))
			for i, v := range append([]value{turn(outputs)}, state...) {
				parts[i] = append(parts[i], v)
			}
		}
		results := []value{n.MoveAxis(n.Stack(1, parts[0]...), 2, 2*batchAxis)}
		for _, state := range parts[1:] {
			results = append(results, n.MoveAxis(n.Stack(0, state...), 1, batchAxis))
		}
		return entries(results...)
	}
}

func (n *node) firstState(kind cellKind, direction int, x value, batchAxis int) []value {
	state := make([]value, kind.states)
	for i := range state {
		if n.given(firstStateInput + i) {
			state[i] = n.At(n.in(firstStateInput+i), 1-batchAxis, direction)
		} else {
			state[i] = n.Broadcast(n.Number(0), x.Dim(1), n.in(stateWeightsInput).Dim(-1))
		}
	}
	return state
}

func (n *node) gates(kind cellKind, direction int, f graph.Activation) []graph.Gate {
	cut := func(input int) []value {
		return n.Split(n.Transpose(n.At(n.in(input), 0, direction), 1, 0), 1, kind.gates)
	}
	inputs, states := cut(weightsInput), cut(stateWeightsInput)
	biases := slices.Repeat([]value{n.Number(0)}, 2*kind.gates)
	if n.given(biasInput) {
		biases = n.Split(n.At(n.in(biasInput), 0, direction), 0, 2*kind.gates)
	}
	gates := make([]graph.Gate, kind.gates)
	for i := range gates {
		gates[i] = graph.Gate{Input: inputs[i], State: states[i], Bias: biases[i], StateBias: biases[kind.gates+i], Activation: f}
	}
	return gates
}

// cellActivations reads a layer's functions. Each takes from the lists of parameters only
// as many as it has.
func (n *node) cellActivations(defaults []string) []graph.Activation {
	names, lists := n.textList("activations"), [2][]float32{n.floatList("activation_alpha"), n.floatList("activation_beta")}
	functions := make([]graph.Activation, len(defaults))
	for i := range functions {
		name := at(names, i, defaults[i])
		a, ok := activations[name]
		refuseUnless(ok, "the activation "+name)
		var parameters [2]float64
		for p, fallback := range a.defaults {
			if parameters[p] = fallback; len(lists[p]) > 0 {
				parameters[p], lists[p] = float64(lists[p][0]), lists[p][1:]
			}
		}
		functions[i] = func(x value) value { return a.apply(n.Graph, x, parameters[0], parameters[1]) }
	}
	return functions
}

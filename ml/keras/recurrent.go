package keras

import (
	"slices"
	"strings"

	"gateway/ml/graph"
)

type cellKind struct {
	gates, states int
	build         func(im *importer, settings *layer, gates []graph.Gate, squash graph.Activation) graph.Cell
}

var cells = map[string]*cellKind{
	"SimpleRNN": {1, 1, func(im *importer, _ *layer, gates []graph.Gate, squash graph.Activation) graph.Cell {
		gates[0].Activation = squash
		return im.SimpleCell(gates[0])
	}},
	"LSTM": {4, 2, func(im *importer, _ *layer, gates []graph.Gate, squash graph.Activation) graph.Cell {
		gates[2].Activation = squash
		return im.LSTMCell(gates[0], gates[1], gates[2], gates[3], squash)
	}},
	"GRU": {3, 1, func(im *importer, l *layer, gates []graph.Gate, squash graph.Activation) graph.Cell {
		gates[2].Activation = squash
		return im.GRUCell(gates[0], gates[1], gates[2], l.flag("reset_after", false))
	}},
}

// cellClass names a recurrent layer's cell, also where it is written as RNN(LSTMCell(…)).
func (l *layer) cellClass() string {
	if l.class == "RNN" {
		return strings.TrimSuffix(l.object("cell").text("class_name"), "Cell")
	}
	return l.class
}

func (l *layer) cellSettings() *layer {
	if l.class == "RNN" {
		return &layer{config: l.object("cell").object("config")}
	}
	return l
}

func recurrentWeights(l *layer) (trained, statistics int) {
	if cells[l.cellClass()] == nil {
		graph.Refuse("layer %q has a cell of class %q, which is not supported: stack SimpleRNN, LSTM or GRU layers",
			l.name, l.object("cell").text("class_name"))
	}
	return withBias(2)(l.cellSettings())
}

func (im *importer) cell(l *layer) graph.Cell {
	kind, settings := cells[l.cellClass()], l.cellSettings()
	zeros := im.Broadcast(im.Number(0), l.weights[0].Dim(-1))
	bias, stateBias := l.bias(2), zeros
	if bias == nil {
		bias = zeros
	} else if bias.Rank() == 2 {
		bias, stateBias = im.At(bias, 0, 0), im.At(bias, 0, 1)
	}
	cut := func(v value) []value { return im.Split(v, -1, kind.gates) }
	inputs, states, biases, stateBiases := cut(l.weights[0]), cut(l.weights[1]), cut(bias), cut(stateBias)
	gates := make([]graph.Gate, kind.gates)
	for i := range gates {
		gates[i] = graph.Gate{
			Input: inputs[i], State: states[i], Bias: biases[i], StateBias: stateBiases[i],
			Activation: im.activation(settings, "recurrent_activation"),
		}
	}
	return kind.build(im, settings, gates, im.activation(settings, "activation"))
}

func recurrent(im *importer, l *layer, inputs []value) []value {
	return im.unroll(l, inputs[0], inputs[1:], l.flag("go_backwards", false))
}

func (im *importer) unroll(l *layer, x value, state []value, backwards bool) []value {
	if l.flag("stateful", false) || l.flag("time_major", false) {
		graph.Refuse("stateful and time_major are not supported: copy the weights into a model built without them")
	}
	states := cells[l.cellClass()].states
	if len(state) == 0 {
		state = slices.Repeat([]value{im.Broadcast(im.Number(0), x.Dim(0), l.weights[1].Dim(0))}, states)
	} else if len(state) != states {
		graph.Refuse("it has %d states, but is given %d", states, len(state))
	}
	steps := im.MoveAxis(x, 1, 0)
	if backwards {
		steps = im.Reverse(steps, 0)
	}
	outputs, state := im.Unroll(im.cell(l), steps, state)
	results := []value{state[0]}
	if l.flag("return_sequences", false) {
		results[0] = im.MoveAxis(outputs, 0, 1)
	}
	if l.flag("return_state", false) {
		results = append(results, state...)
	}
	return results
}

func (im *importer) bidirectional(l *layer, inputs []value) []value {
	first, second, state := l.children[0], l.children[1], inputs[1:]
	backwards := first.flag("go_backwards", false)
	forward := im.unroll(first, inputs[0], state[:len(state)/2], backwards)
	backward := im.unroll(second, inputs[0], state[len(state)/2:], !backwards)
	pair := []value{forward[0], backward[0]}
	if second.flag("return_sequences", false) {
		pair[1] = im.Reverse(pair[1], 1)
	}
	switch mode := l.text("merge_mode"); mode {
	case "":
	case "concat":
		pair = []value{im.Concat(-1, pair...)}
	case "sum":
		pair = []value{im.Fold(graph.Add, pair...)}
	case "mul":
		pair = []value{im.Fold(graph.Mul, pair...)}
	case "ave":
		pair = []value{im.Average(pair...)}
	default:
		graph.Refuse("the merge_mode %q is not supported", mode)
	}
	return slices.Concat(pair, forward[1:], backward[1:])
}

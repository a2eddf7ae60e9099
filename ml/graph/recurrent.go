package graph

// Activation is a function that a layer applies to its result.
type Activation func(*Value) *Value

// Gate holds the weights of one part of a recurrent cell: Input has the shape
// [features, units], State [units, units], and the rest [units].
type Gate struct {
	Input, State    *Value
	Bias, StateBias *Value
	Activation      Activation
}

// A Cell takes one step of a sequence, [batch, features], and returns its next state.
// The first part of the state is also its output.
type Cell func(x *Value, state []*Value) []*Value

// joint returns a function that applies the gate to a step and a state, laid side by side.
func (g *Graph) joint(gate Gate) func(both *Value) *Value {
	matrix, bias := g.Concat(0, gate.Input, gate.State), g.Combine(Add, gate.Bias, gate.StateBias)
	return func(both *Value) *Value { return gate.Activation(g.Dense(both, matrix, bias)) }
}

// SimpleCell returns the cell of a plain recurrent layer.
func (g *Graph) SimpleCell(gate Gate) Cell {
	next := g.joint(gate)
	return func(x *Value, state []*Value) []*Value { return []*Value{next(g.Concat(-1, x, state[0]))} }
}

// LSTMCell returns a cell whose state is its output and its memory.
func (g *Graph) LSTMCell(input, forget, candidate, output Gate, squash Activation) Cell {
	i, f, c, o := g.joint(input), g.joint(forget), g.joint(candidate), g.joint(output)
	return func(x *Value, state []*Value) []*Value {
		both := g.Concat(-1, x, state[0])
		// All gates come first, so that the processor can work on them side by side.
		admit, keep, offer, show := i(both), f(both), c(both), o(both)
		memory := g.Combine(Add, g.Combine(Mul, keep, state[1]), g.Combine(Mul, admit, offer))
		return []*Value{g.Combine(Mul, show, squash(memory)), memory}
	}
}

// GRUCell returns a gated cell, which resets its state before or after multiplying it.
func (g *Graph) GRUCell(update, reset, candidate Gate, resetAfter bool) Cell {
	z, r, c := g.joint(update), g.joint(reset), g.joint(candidate)
	return func(x *Value, state []*Value) []*Value {
		previous := state[0]
		both := g.Concat(-1, x, previous)
		keep, recall := z(both), r(both)
		var offer *Value
		if resetAfter {
			recalled := g.Combine(Mul, recall, g.Dense(previous, candidate.State, candidate.StateBias))
			offer = candidate.Activation(g.Combine(Add, g.Dense(x, candidate.Input, candidate.Bias), recalled))
		} else {
			offer = c(g.Concat(-1, x, g.Combine(Mul, recall, previous)))
		}
		return []*Value{g.Combine(Add, offer, g.Combine(Mul, keep, g.Combine(Sub, previous, offer)))}
	}
}

// Unroll runs a cell over x, of shape [steps, batch, features]. It returns the outputs as
// [steps, batch, units], and the last state.
func (g *Graph) Unroll(cell Cell, x *Value, state []*Value) (outputs *Value, last []*Value) {
	if x.Rank() != 3 {
		Refuse("a recurrent layer needs a sequence, but its input has shape %v", x.Shape)
	}
	var steps []*Value
	for t := range x.Dim(0) {
		state = cell(g.At(x, 0, t), state)
		steps = append(steps, state[0])
	}
	return g.Stack(0, steps...), state
}

// Reverse turns x round along an axis.
func (g *Graph) Reverse(x *Value, axis int) *Value { return g.Slice(x, axis, -1, -x.Dim(axis)-1, -1) }

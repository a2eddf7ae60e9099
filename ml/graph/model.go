package graph

import "errors"

// Model is what an importer makes of a file.
type Model struct {
	Graph   *Graph
	Format  string // names the format and the program that wrote the file
	Layers  []Layer
	Outputs []Output
	// ChannelsFirst says that sequences are laid out as [features, steps].
	ChannelsFirst bool
}

// Layer describes a layer or operator for people.
type Layer struct {
	Name, Kind string
	Shape      []int
}

// Output is a result of a model. One that could not be built has Err in place of Value.
type Output struct {
	Name  string
	Value *Value
	Err   error
	// Classes names the elements of a classifier's output, if the file does.
	Classes []string
}

// Input is a part of the row of values that a program reads for each event.
type Input struct {
	Name  string
	Type  Type
	Shape []int // without the batch
}

// ErrOpenLength is the refusal of an importer that meets a sequence of any length, and was
// given none.
var ErrOpenLength = errors.New("the model takes sequences of any length")

// source is the operation of an input, which copies its part of each event's row.
type source struct{ offset int }

func (s source) run(out []float32, in []operand, failed []bool) {
	size := len(out) / len(failed)
	for e := range failed {
		copy(out[e*size:][:size], in[0].row(e)[s.offset:])
	}
}

// Input adds an input, and returns it with a batch dimension of 1 in front.
func (g *Graph) Input(name string, t Type, shape []int) *Value {
	v := g.newValue(t, append([]int{1}, shape...), &node{op: source{g.width}, known: unbounded})
	if v.Size() == 0 {
		Refuse("the input %q has shape %v, which holds nothing", name, shape)
	}
	g.inputs = append(g.inputs, Input{name, t, shape})
	if g.width += v.Size(); g.width > maxList {
		Refuse("%w: it takes more than %d values", ErrTooLarge, maxList)
	}
	return v
}

// Inputs lists the inputs in the order in which they lie in a row.
func (g *Graph) Inputs() []Input { return g.inputs }

// HandlesNaN reports whether the model has its own way with missing values.
func (g *Graph) HandlesNaN() bool { return g.handlesNaN }

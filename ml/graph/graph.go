// Package graph is the calculation that both importers build, and the engine that runs it.
//
// A graph describes the prediction for one event, so every shape is known while it is
// built, and whatever depends on constants alone is calculated at once. The engine adds
// the batch: it runs each operation over the rows of many events, which cannot mix.
//
// All values are float32. Whole numbers and truth values are held as such, and a text as
// its number in the graph's vocabulary.
//
// Building reads like arithmetic because its methods return no errors. They call Refuse,
// which unwinds to the nearest Try.
package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Limits that keep a damaged or enormous model from exhausting the box.
const (
	maxBytes = 128 << 20 // allocated while one graph is built and compiled
	maxWork  = 1 << 30   // multiplications or comparisons, for folding and one prediction
	maxRank  = 8
	maxList  = 1 << 20 // inputs of a model, or items in a list of indices

	// MaxSize is the most elements in one value, and the greatest whole number that is exact.
	MaxSize = 1 << 24

	// Endless takes the place of the huge numbers that stand for "to the end", and fits any int.
	Endless = 1 << 29

	bytesPerValue = 256 // roughly, with its node
)

// Type says how the elements of a value are meant.
type Type uint8

// The types of element.
const (
	Float Type = iota
	Int
	Bool
	Text
)

func (t Type) String() string { return [...]string{"number", "whole number", "boolean", "text"}[t] }

// Value is an array in row-major order: a constant, or something calculated for each event.
type Value struct {
	Shape []int
	Type  Type
	node  *node
}

type node struct {
	id     int32
	size   int
	op     operation // nil for a constant
	inputs []*node
	data   []float32 // of a constant
	known  bounds
	// rounded marks a constant with whole numbers beyond MaxSize.
	rounded bool
}

// An operation calculates one node for len(failed) events. It sets failed for an event
// that has no result.
type operation interface {
	run(out []float32, in []operand, failed []bool)
}

// operand holds a row of size values for each event. A constant has one row, and stride 0.
type operand struct {
	data         []float32
	size, stride int
}

func (o *operand) row(event int) []float32 { return o.data[event*o.stride:][:o.size] }

// Graph collects the values of one model.
type Graph struct {
	nodes       []*node
	inputs      []Input
	width       int
	words       map[string]float32
	vocabulary  []string
	matrices    map[weightsKey]*weights
	bytes, work int64
	handlesNaN  bool
}

// New returns an empty graph.
func New() *Graph {
	return &Graph{words: map[string]float32{}, matrices: map[weightsKey]*weights{}}
}

// ErrTooLarge is the refusal of a model that is past one of the limits.
var ErrTooLarge = errors.New("the model is too large")

type refusal struct{ error }

// Refuse abandons the building of a graph, with a reason for the user.
func Refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

// Check refuses with err, unless that is nil.
func Check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// Try calls build, and returns the reason if it refuses.
func Try(build func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.error
		default:
			panic(r)
		}
	}()
	build()
	return nil
}

// Spend accounts for memory that is about to be allocated, and refuses past the limit.
func (g *Graph) Spend(count, bytesEach int) {
	if g.bytes += int64(count) * int64(bytesEach); g.bytes > maxBytes {
		Refuse("%w: loading it takes more than %d MB; use fewer weights, smaller trees or a shorter sequence", ErrTooLarge, maxBytes>>20)
	}
}

// Reserve refuses before something is worked out that there will be no room for.
func (g *Graph) Reserve(count, bytesEach int) {
	g.Spend(count, bytesEach)
	g.Spend(-count, bytesEach)
}

func (g *Graph) spendWork(count, each int) {
	if g.work += int64(count) * int64(each); g.work > maxWork {
		Refuse("%w: one prediction takes more than %d million operations", ErrTooLarge, maxWork>>20)
	}
}

// Size returns the number of elements in a shape, and refuses one that is out of bounds.
func Size(shape []int) int {
	if len(shape) > maxRank {
		Refuse("an array has %d dimensions, and at most %d are supported", len(shape), maxRank)
	}
	size := int64(1)
	for _, dim := range shape {
		if dim < 0 {
			Refuse("%v is not a valid shape", shape)
		}
		if size *= int64(max(dim, 1)); dim > MaxSize || size > MaxSize {
			Refuse("%w: an array of shape %v has more than %d values", ErrTooLarge, shape, MaxSize)
		}
	}
	if slices.Contains(shape, 0) {
		return 0
	}
	return int(size)
}

// Size returns the number of elements.
func (v *Value) Size() int { return v.node.size }

// Rank returns the number of dimensions.
func (v *Value) Rank() int { return len(v.Shape) }

// Axis resolves an axis that may count from the end.
func (v *Value) Axis(axis int) int {
	if axis < -v.Rank() || axis >= v.Rank() {
		Refuse("an array of shape %v has no axis %d", v.Shape, axis)
	}
	return (axis + v.Rank()) % v.Rank()
}

// Dim returns the length of an axis, which may count from the end.
func (v *Value) Dim(axis int) int { return v.Shape[v.Axis(axis)] }

// IsConstant reports whether the value is the same for all events.
func (v *Value) IsConstant() bool { return v.node.op == nil }

// Floats returns the elements of a constant.
func (v *Value) Floats() []float32 {
	if !v.IsConstant() {
		Refuse("a shape, weight or setting depends on the input's values, which is not supported; export the model with fixed ones")
	}
	return v.node.data
}

// Scalar returns the element of a constant that has just one.
func (v *Value) Scalar() float32 {
	if v.Size() != 1 {
		Refuse("expected one value, but found shape %v", v.Shape)
	}
	return v.Floats()[0]
}

// Ints returns the elements of a constant, up to Endless.
func (v *Value) Ints() []int {
	if v.Size() > maxList {
		Refuse("%w: it has a list of more than %d indices", ErrTooLarge, maxList)
	}
	ints := make([]int, v.Size())
	for i, f := range v.Floats() {
		if !isNaN(f) {
			ints[i] = int(min(max(f, -Endless), Endless))
		}
	}
	return ints
}

func (g *Graph) newValue(t Type, shape []int, n *node) *Value {
	g.Spend(1, bytesPerValue+8*len(n.inputs))
	n.id, n.size = int32(len(g.nodes)), Size(shape)
	g.nodes = append(g.nodes, n)
	return &Value{Shape: shape, Type: t, node: n}
}

// Constant returns a value that owns data.
func (g *Graph) Constant(t Type, data []float32, shape ...int) *Value {
	if Size(shape) != len(data) {
		Refuse("an array of shape %v holds %d values", shape, len(data))
	}
	g.Spend(len(data), 4)
	n := &node{data: data, known: boundsOf(data)}
	n.rounded = t == Int && max(n.known.high, -n.known.low) >= MaxSize
	return g.newValue(t, shape, n)
}

// Number returns a constant with no dimensions.
func (g *Graph) Number(f float64) *Value { return g.Constant(Float, []float32{float32(f)}) }

// List returns a constant of one dimension.
func (g *Graph) List(ints ...int) *Value {
	data := make([]float32, len(ints))
	for i, n := range ints {
		data[i] = float32(n)
	}
	return g.Constant(Int, data, len(data))
}

// Indices returns the constant 0, 1, … n-1.
func (g *Graph) Indices(n int) *Value {
	g.Reserve(Size([]int{n}), 4)
	data := make([]float32, n)
	for i := range data {
		data[i] = float32(i)
	}
	return g.Constant(Int, data, n)
}

// Texts returns a constant of texts, which join the vocabulary.
func (g *Graph) Texts(texts []string, shape ...int) *Value {
	data := make([]float32, len(texts))
	for i, text := range texts {
		if _, ok := g.words[text]; !ok {
			g.Spend(1, 64+len(text))
			g.words[text], g.vocabulary = float32(len(g.words)), append(g.vocabulary, text)
		}
		data[i] = g.words[text]
	}
	return g.Constant(Text, data, shape...)
}

// Spell returns the texts in a constant.
func (g *Graph) Spell(v *Value) []string {
	texts := make([]string, v.Size())
	for i, word := range v.Ints() {
		texts[i] = g.vocabulary[resolveIndex(word, len(g.vocabulary))]
	}
	return texts
}

// add returns the result of an operation, as a constant if its inputs all are.
func (g *Graph) add(op operation, t Type, shape []int, known bounds, inputs ...*Value) *Value {
	size := Size(shape)
	g.spendWork(size, 1)
	n := &node{op: op, known: known}
	constant := true
	for _, in := range inputs {
		n.inputs = append(n.inputs, in.node)
		constant = constant && in.IsConstant()
	}
	if constant || size == 0 {
		g.Reserve(size, 4)
		return g.Constant(t, fold(n, size), shape...)
	}
	for _, in := range inputs {
		requireExact(in)
	}
	return g.newValue(t, shape, n)
}

func requireExact(v *Value) {
	if v.node.rounded && v.Type == Int {
		Refuse("whole numbers from %d up cannot be told apart; train the model with such codes as text", MaxSize)
	}
}

func fold(n *node, size int) []float32 {
	if size == 0 {
		return nil
	}
	out, failed := make([]float32, size), []bool{false}
	in := make([]operand, len(n.inputs))
	for i, input := range n.inputs {
		in[i] = operand{data: input.data, size: input.size}
	}
	if n.op.run(out, in, failed); failed[0] {
		Refuse("a constant index or category is out of range")
	}
	return out
}

func isNaN(f float32) bool { return math.IsNaN(float64(f)) }

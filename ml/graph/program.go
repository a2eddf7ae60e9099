package graph

import "slices"

const (
	// maxBatch is the most events that go through a program together.
	maxBatch = 64
	// batchValues makes the batches of a large model smaller, to keep its memory in bounds.
	batchValues = 1 << 18
	// unknownWord stands for a text that is not in a model's vocabulary.
	unknownWord = -1
)

// Program calculates one value of a graph. It owns all the memory that it needs, so it
// serves one goroutine.
type Program struct {
	steps  []step
	rows   operand
	result operand
	failed []bool
	words  map[string]float32
}

type step struct {
	op   operation
	out  []float32
	size int
	in   []operand
}

// Compile returns a program for a value. It uses up the graph.
func (g *Graph) Compile(result *Value) *Program {
	if result.IsConstant() {
		Refuse("the model's output does not depend on its input")
	}
	last := result.node
	g.fuse(last)
	order, uses := g.needed(last)
	offsets, total := g.place(order, uses)
	batch := min(max(batchValues/total, 1), maxBatch)
	g.Spend(total*batch, 4)
	memory := make([]float32, total*batch)
	p := &Program{words: g.words, failed: make([]bool, batch)}
	p.rows = operand{memory[:g.width*batch], g.width, g.width}
	locate := func(n *node) operand {
		if n.op == nil {
			return operand{data: n.data, size: n.size}
		}
		return operand{memory[offsets[n.id]*batch:][:n.size*batch], n.size, n.size}
	}
	for _, n := range order {
		s := step{op: n.op, out: locate(n).data, size: n.size}
		for _, in := range n.inputs {
			s.in = append(s.in, locate(in))
		}
		switch op := n.op.(type) {
		case source:
			if n.size == g.width {
				continue
			}
			s.in = []operand{p.rows}
		case *dense:
			op.pack()
			op.data = nil
		case *pick:
			op.from = nil
		}
		p.steps = append(p.steps, s)
	}
	p.result = locate(last)
	return p
}

// needed lists the nodes that must be calculated for the last one, in order, and counts
// the uses of each.
func (g *Graph) needed(last *node) (order []*node, uses []int) {
	uses = make([]int, len(g.nodes))
	uses[last.id] = 1
	for _, n := range slices.Backward(g.nodes) {
		if uses[n.id] > 0 && n.op != nil {
			order = append(order, n)
			for _, in := range n.inputs {
				uses[in.id]++
			}
		}
	}
	slices.Reverse(order)
	return order, uses
}

// fuse lets each dense layer take over the bias, normalisation and ReLU that follow it.
func (g *Graph) fuse(last *node) {
	order, uses := g.needed(last)
	for _, n := range order {
		if len(n.inputs) == 0 || uses[n.inputs[0].id] > 1 {
			continue
		}
		if d, ok := n.inputs[0].op.(*dense); ok && d.absorb(n) {
			n.op, n.inputs = d, n.inputs[0].inputs
		}
	}
}

// place gives each node an offset in one event's memory, reusing that of nodes which are
// no longer needed. The inputs' row comes first.
func (g *Graph) place(order []*node, uses []int) (offsets []int, total int) {
	offsets, total = make([]int, len(g.nodes)), g.width
	free := map[int][]int{}
	for _, n := range order {
		_, isSource := n.op.(source)
		switch spare := free[n.size]; {
		case isSource && n.size == g.width:
			uses[n.id]++ // the row itself, which stays as the caller wrote it
		case len(spare) > 0:
			offsets[n.id], free[n.size] = spare[len(spare)-1], spare[:len(spare)-1]
		default:
			offsets[n.id], total = total, Size([]int{total + n.size})
		}
		for _, in := range n.inputs {
			if uses[in.id]--; uses[in.id] == 0 && in.op != nil {
				free[in.size] = append(free[in.size], offsets[in.id])
			}
		}
	}
	return offsets, total
}

// Batch returns the most events that Run takes.
func (p *Program) Batch() int { return len(p.failed) }

// Row returns the place for the inputs of one event of a batch.
func (p *Program) Row(event int) []float32 { return p.rows.row(event) }

// Word returns the number that stands for a text in a row.
func (p *Program) Word(text []byte) float32 {
	if word, ok := p.words[string(text)]; ok {
		return word
	}
	return unknownWord
}

// Run calculates the results for the first rows.
func (p *Program) Run(events int) {
	failed := p.failed[:events]
	clear(failed)
	for i := range p.steps {
		s := &p.steps[i]
		s.op.run(s.out[:events*s.size], s.in, failed)
	}
}

// Result returns an event's result from the last Run, and whether the model accepted its inputs.
func (p *Program) Result(event int) (values []float32, ok bool) {
	return p.result.row(event), !p.failed[event]
}

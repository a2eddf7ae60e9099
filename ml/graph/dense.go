package graph

import (
	"slices"

	"gateway/ml/kernel"
)

// weights is a constant matrix, which the steps of an unrolled sequence share.
type weights struct {
	data            []float32
	inputs, outputs int
	packed          *kernel.Matrix
	users           int
}

type weightsKey struct {
	node   *node
	inputs int
}

type dense struct {
	*weights
	rows int // for each event
	bias []float32
	relu bool
}

func (d *dense) pack() {
	if d.packed == nil {
		d.packed = kernel.NewMatrix(d.inputs, d.outputs)
		d.packed.Set(d.data)
	}
}

func (d *dense) run(out []float32, in []operand, failed []bool) {
	d.pack()
	d.packed.Mul(out, in[0].data, d.rows*len(failed), d.bias, d.relu)
}

// Dense multiplies the last axis of x by a constant matrix, and adds bias unless that is nil.
func (g *Graph) Dense(x, matrix, bias *Value) *Value {
	if matrix.Rank() != 2 || matrix.Size() == 0 || x.Dim(-1) != matrix.Dim(0) || x.Type == Text {
		Refuse("weights of shape %v do not fit an input of shape %v (%v)", matrix.Shape, x.Shape, x.Type)
	}
	key := weightsKey{matrix.node, matrix.Dim(0)}
	w := g.matrices[key]
	if w == nil {
		w = &weights{data: matrix.Floats(), inputs: matrix.Dim(0), outputs: matrix.Dim(1)}
		if slices.ContainsFunc(w.data, isNaN) {
			Refuse("its weights are NaN, as after training on missing values or at too high a rate: train it again")
		}
		g.Spend(kernel.PackedSize(w.inputs, w.outputs), 4)
		g.matrices[key] = w
	}
	w.users++
	g.Spend(w.outputs, 4)
	d := &dense{weights: w, rows: x.Size() / w.inputs, bias: kernel.PadBias(make([]float32, w.outputs))}
	if bias != nil {
		copy(d.bias, g.Broadcast(bias, w.outputs).Floats())
	}
	g.spendWork(d.rows, matrix.Size())
	return g.add(d, x.Type, x.withDim(x.Rank()-1, w.outputs), unbounded, x)
}

// MatMul multiplies matrices, or stacks of them, by NumPy's rules.
func (g *Graph) MatMul(a, b *Value) *Value {
	switch {
	case b.Rank() == 1:
		return g.MatMul(a, b.Unsqueeze(1)).Squeeze(-1)
	case b.Rank() == 2 && b.IsConstant():
		return g.Dense(a, b, nil)
	case a.Rank() == 1:
		return g.MatMul(a.Unsqueeze(0), b).Squeeze(-2)
	case a.Dim(-1) != b.Dim(-2) || a.Dim(-1) == 0:
		Refuse("shapes %v and %v cannot be multiplied", a.Shape, b.Shape)
	case a.Rank() == 2 && a.IsConstant():
		return g.MoveAxis(g.Dense(g.MoveAxis(b, -1, -2), g.Transpose(a, 1, 0), nil), -1, -2)
	}
	stack := BroadcastShape(a.Shape[:a.Rank()-2], b.Shape[:b.Rank()-2])
	rows, inner, columns := a.Dim(-2), a.Dim(-1), b.Dim(-1)
	shape := slices.Concat(stack, []int{rows, columns})
	g.spendWork(Size(shape), inner)
	g.Spend(kernel.PackedSize(inner, columns)+columns, 4)
	op := product{rows, inner, columns, kernel.NewMatrix(inner, columns), kernel.PadBias(make([]float32, columns))}
	return g.add(op, a.Type, shape, unbounded,
		g.Broadcast(a, slices.Concat(stack, a.Shape[a.Rank()-2:])...),
		g.Broadcast(b, slices.Concat(stack, b.Shape[b.Rank()-2:])...))
}

// product multiplies stacks of matrices that are not weights, as attention does.
type product struct {
	rows, inner, columns int
	right                *kernel.Matrix
	zeros                []float32
}

func (p product) run(out []float32, in []operand, failed []bool) {
	for e := range failed {
		for a, b := in[0].row(e), in[1].row(e); len(a) > 0; {
			p.right.Set(b)
			p.right.Mul(out, a, p.rows, p.zeros, false)
			a, b, out = a[p.rows*p.inner:], b[p.inner*p.columns:], out[p.rows*p.columns:]
		}
	}
}

// absorb takes over what a node does to the layer's result, if the layer can.
func (d *dense) absorb(n *node) bool {
	if d.relu {
		return false
	}
	if _, ok := n.op.(relu); ok {
		d.relu = true
		return true
	}
	op, _ := n.op.(*Operator)
	if op != Add && op != Sub && (op != Mul || d.users > 1) || n.inputs[1].op != nil {
		return false
	}
	constant := n.inputs[1].data
	if !slices.Equal(constant[d.outputs:], constant[:len(constant)-d.outputs]) {
		return false // it differs from row to row
	}
	op.apply(d.bias[:d.outputs], d.bias, constant)
	if op == Mul {
		d.data = slices.Clone(d.data)
		for row := range slices.Chunk(d.data, d.outputs) {
			op.apply(row, row, constant)
		}
	}
	return true
}

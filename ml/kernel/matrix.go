// Package kernel holds the arithmetic in which a model spends its time, for AVX2 with FMA,
// for NEON, and in plain Go.
//
// A row's result never depends on the rows beside it, down to the last bit, so that events
// give the same predictions however they fall into batches.
package kernel

import "math"

const (
	panelWidth = 16 // columns that are stored, and multiplied, together
	tileRows   = 4  // rows that share one pass over a panel
	widePanels = 4  // panels that a lone row takes at once, to keep the multipliers busy
	lanes      = 8  // the vector routines take multiples of this many values
)

// Matrix is a weight matrix, laid out for Mul.
type Matrix struct {
	inputs, outputs int
	// packed holds a narrow matrix column by column, and any other panel by panel.
	packed []float32
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(inputs, outputs int) *Matrix {
	return &Matrix{inputs: inputs, outputs: outputs, packed: make([]float32, PackedSize(inputs, outputs))}
}

// Set lays out weights, given as one row of outputs for each input.
func (m *Matrix) Set(weights []float32) {
	width := columnsTogether(m.outputs)
	for i := range m.inputs {
		row := weights[i*m.outputs:][:m.outputs]
		for col := 0; col < len(row); col += width {
			copy(m.packed[col*m.inputs+i*width:][:width], row[col:])
		}
	}
}

// PackedSize returns the number of values that NewMatrix allocates.
func PackedSize(inputs, outputs int) int {
	width := columnsTogether(outputs)
	return (outputs + width - 1) / width * width * inputs
}

// columnsTogether is 1 for a matrix so narrow that a panel would be nearly all padding.
func columnsTogether(outputs int) int {
	if outputs <= 2 {
		return 1
	}
	return panelWidth
}

// PadBias returns a copy of bias with the length that Mul needs.
func PadBias(bias []float32) []float32 {
	padded := make([]float32, (len(bias)+panelWidth-1)/panelWidth*panelWidth)
	copy(padded, bias)
	return padded
}

// Mul sets dst to x·m + bias for the given number of rows, and with relu raises negative
// results to zero. The bias comes from PadBias.
func (m *Matrix) Mul(dst, x []float32, rows int, bias []float32, relu bool) {
	floor := float32(math.Inf(-1))
	if relu {
		floor = 0
	}
	k, n := m.inputs, m.outputs
	dst, x = dst[:rows*n], x[:rows*k]
	if columnsTogether(n) == 1 {
		m.mulNarrow(dst, x, bias, floor)
		return
	}
	bias = bias[:(n+panelWidth-1)/panelWidth*panelWidth]
	tiled := 0
	if vectorized && rows >= tileRows {
		tiled = rows - rows%tileRows
		m.mulTiles(dst, x, tiled/tileRows, bias, floor)
	}
	for r := tiled; r < rows; r++ {
		m.mulRow(dst[r*n:][:n], x[r*k:][:k], bias, floor)
	}
}

func (m *Matrix) mulTiles(dst, x []float32, tiles int, bias []float32, floor float32) {
	k, n := m.inputs, m.outputs
	col := 0
	for ; col+panelWidth <= n; col += panelWidth {
		tilesVector(&dst[col], &x[0], &m.packed[col*k], &bias[col], k, n, tiles, floor)
	}
	if col == n {
		return
	}
	var spill [tileRows * panelWidth]float32
	for row := 0; row < tiles*tileRows; row += tileRows {
		tilesVector(&spill[0], &x[row*k], &m.packed[col*k], &bias[col], k, panelWidth, 1, floor)
		for r := range tileRows {
			copy(dst[(row+r)*n:][col:n], spill[r*panelWidth:])
		}
	}
}

func (m *Matrix) mulRow(dst, x, bias []float32, floor float32) {
	k, col := len(x), 0
	for ; vectorized && col+widePanels*panelWidth <= len(dst); col += widePanels * panelWidth {
		wideVector(&dst[col], &x[0], &m.packed[col*k], &bias[col], k, floor)
	}
	for ; col+panelWidth <= len(dst); col += panelWidth {
		panel(dst[col:], x, m.packed[col*k:], bias[col:], floor)
	}
	if col < len(dst) {
		var spill [panelWidth]float32
		panel(spill[:], x, m.packed[col*k:], bias[col:], floor)
		copy(dst[col:], spill[:])
	}
}

// panel multiplies one row by one panel.
func panel(dst, x, weights, bias []float32, floor float32) {
	if vectorized {
		panelVector(&dst[0], &x[0], &weights[0], &bias[0], len(x), floor)
		return
	}
	for col := 0; col < panelWidth; col += 8 {
		b := bias[col : col+8]
		s0, s1, s2, s3, s4, s5, s6, s7 := b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7]
		for i, v := range x {
			w := (*[8]float32)(weights[i*panelWidth+col:])
			s0, s1, s2, s3 = s0+v*w[0], s1+v*w[1], s2+v*w[2], s3+v*w[3]
			s4, s5, s6, s7 = s4+v*w[4], s5+v*w[5], s6+v*w[6], s7+v*w[7]
		}
		for i, sum := range [8]float32{s0, s1, s2, s3, s4, s5, s6, s7} {
			dst[col+i] = max(sum, floor)
		}
	}
}

func (m *Matrix) mulNarrow(dst, x, bias []float32, floor float32) {
	k, whole := m.inputs, 0
	if vectorized {
		whole = k - k%lanes
	}
	for ; len(x) > 0; x, dst = x[k:], dst[m.outputs:] {
		for o := range m.outputs {
			column, sum := m.packed[o*k:][:k], bias[o]
			if whole > 0 {
				sum += dotVector(&x[0], &column[0], whole)
			}
			for i := whole; i < k; i++ {
				sum += x[i] * column[i]
			}
			dst[o] = max(sum, floor)
		}
	}
}

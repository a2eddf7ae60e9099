package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachImplementation runs a test on the vector routines, where there are any, and on plain Go.
func eachImplementation(t *testing.T, test func(*testing.T)) {
	if vectorized {
		t.Run("vector", test)
		vectorized = false
		defer func() { vectorized = true }()
	}
	t.Run("plain", test)
}

func random(r *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return values
}

func TestMulMatchesTheDefinitionInAnyBatch(t *testing.T) {
	eachImplementation(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		for _, n := range []int{1, 2, 3, 15, 16, 17, 64, 65, 150} {
			for _, k := range []int{1, 7, 8, 33} {
				for _, rows := range []int{1, 3, 4, 11} {
					checkMul(t, r, rows, k, n)
				}
			}
		}
	})
}

func checkMul(t *testing.T, r *rand.Rand, rows, k, n int) {
	const guard = 12345
	weights, x, bias, relu := random(r, k*n), random(r, rows*k), PadBias(random(r, n)), r.IntN(2) == 0
	m := NewMatrix(k, n)
	m.Set(weights)
	got, alone := slices.Repeat([]float32{guard}, rows*n+panelWidth), make([]float32, n)
	m.Mul(got, x, rows, bias, relu)
	if slices.ContainsFunc(got[rows*n:], func(v float32) bool { return v != guard }) {
		t.Fatalf("%d×%d×%d wrote past its result", rows, k, n)
	}
	for row := range rows {
		m.Mul(alone, x[row*k:], 1, bias, relu)
		for col := range n {
			want := float64(bias[col])
			for i := range k {
				want += float64(x[row*k+i]) * float64(weights[i*n+col])
			}
			if relu {
				want = max(want, 0)
			}
			if v := got[row*n+col]; !(math.Abs(float64(v)-want) < 1e-4) || v != alone[col] {
				t.Fatalf("%d×%d×%d at %d,%d: %v in a batch, %v alone, want %v", rows, k, n, row, col, v, alone[col], want)
			}
		}
	}
}

func TestCurvesAreAccurate(t *testing.T) {
	eachImplementation(t, func(t *testing.T) {
		x := []float32{float32(math.Inf(1)), float32(math.Inf(-1)), 1e30, -1e30, 0}
		for v := float32(-100); v < 100; v += 0.013 {
			x = append(x, v)
		}
		sigmoids, tanhs := make([]float32, len(x)), make([]float32, len(x))
		Sigmoid(sigmoids, x)
		Tanh(tanhs, x)
		decays := make([]float32, len(x))
		Decay(decays, x)
		for i, v := range x {
			if want := 1 / (1 + math.Exp(-float64(v))); !(math.Abs(float64(sigmoids[i])-want) <= 5e-7*want+1e-34) {
				t.Fatalf("sigmoid(%v) = %v, want %v", v, sigmoids[i], want)
			}
			if want := math.Exp(float64(v)); v <= 0 && !(math.Abs(float64(decays[i])-want) <= 5e-7*want+1e-34) {
				t.Fatalf("exp(%v) = %v, want %v", v, decays[i], want)
			}
			if want := math.Tanh(float64(v)); !(math.Abs(float64(tanhs[i])-want) <= 3e-7) {
				t.Fatalf("tanh(%v) = %v, want %v", v, tanhs[i], want)
			}
		}
	})
}

func TestNaNNeverBecomesANumber(t *testing.T) {
	eachImplementation(t, func(t *testing.T) {
		const rows, k = 5, 8
		x := slices.Repeat([]float32{float32(math.NaN())}, rows*k)
		for _, n := range []int{1, 83} {
			got := make([]float32, rows*n)
			NewMatrix(k, n).Mul(got, x, rows, PadBias(make([]float32, n)), true)
			Sigmoid(got, got)
			if i := slices.IndexFunc(got, func(v float32) bool { return !math.IsNaN(float64(v)) }); i >= 0 {
				t.Errorf("%d outputs: value %d is %v", n, i, got[i])
			}
		}
	})
}

func TestElementwiseMatchesGoInEveryLane(t *testing.T) {
	special := []float32{0, float32(math.Copysign(0, -1)), 1.5, -2, float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN())}
	var a, b []float32
	for _, v := range special {
		a, b = append(a, special...), append(b, slices.Repeat([]float32{v}, len(special))...)
	}
	eachImplementation(t, func(t *testing.T) {
		for k, apply := range []func(dst, a, b []float32){Add, Sub, Mul, Div, Max, Min} {
			got := make([]float32, len(a))
			apply(got, a, b)
			for i := range got {
				want := []float32{a[i] + b[i], a[i] - b[i], a[i] * b[i], a[i] / b[i], max(a[i], b[i]), min(a[i], b[i])}[k]
				if fmt.Sprint(got[i]) != fmt.Sprint(want) {
					t.Errorf("operation %d on %v and %v gives %v, want %v", k, a[i], b[i], got[i], want)
				}
			}
		}
	})
}

//go:build amd64 || arm64

package kernel

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// vectorized says whether the routines below may be called. Every arm64 processor has NEON.
var vectorized = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasFMA

// tilesVector multiplies tiles·tileRows rows of k values by one panel. The rows of dst
// are stride values apart.
//
//go:noescape
func tilesVector(dst, x, weights, bias *float32, k, stride, tiles int, floor float32)

// wideVector multiplies one row by widePanels panels.
//
//go:noescape
func wideVector(dst, x, weights, bias *float32, k int, floor float32)

// panelVector multiplies one row by one panel.
//
//go:noescape
func panelVector(dst, x, weights, bias *float32, k int, floor float32)

//go:noescape
func dotVector(x, y *float32, n int) float32

//go:noescape
func curveVector(dst, x *float32, n int, c *curve)

//go:noescape
func addVector(dst, a, b *float32, n int)

//go:noescape
func subVector(dst, a, b *float32, n int)

//go:noescape
func mulVector(dst, a, b *float32, n int)

//go:noescape
func divVector(dst, a, b *float32, n int)

//go:noescape
func maxVector(dst, a, b *float32, n int)

//go:noescape
func minVector(dst, a, b *float32, n int)

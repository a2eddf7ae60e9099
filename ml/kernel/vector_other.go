//go:build !amd64 && !arm64

package kernel

// vectorized stays false here, so the routines below are never called.
var vectorized = false

const noVectors = "kernel: no vector routines for this processor"

func tilesVector(_, _, _, _ *float32, _, _, _ int, _ float32) { panic(noVectors) }
func wideVector(_, _, _, _ *float32, _ int, _ float32)        { panic(noVectors) }
func panelVector(_, _, _, _ *float32, _ int, _ float32)       { panic(noVectors) }
func dotVector(_, _ *float32, _ int) float32                  { panic(noVectors) }
func curveVector(_, _ *float32, _ int, _ *curve)              { panic(noVectors) }
func addVector(_, _, _ *float32, _ int)                       { panic(noVectors) }
func subVector(_, _, _ *float32, _ int)                       { panic(noVectors) }
func mulVector(_, _, _ *float32, _ int)                       { panic(noVectors) }
func divVector(_, _, _ *float32, _ int)                       { panic(noVectors) }
func maxVector(_, _, _ *float32, _ int)                       { panic(noVectors) }
func minVector(_, _, _ *float32, _ int)                       { panic(noVectors) }

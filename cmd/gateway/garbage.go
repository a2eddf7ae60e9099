package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets garbage grow as large as the live heap. A box is short of memory and the
// engine makes little garbage, so it gets half of that, and less beside a large state.
const (
	mostGarbagePercent, leastGarbagePercent = 50, 10
	ampleGarbage                            = 5 << 20
)

// limitGarbage sets the collector's pace, and does so again after each collection.
func limitGarbage() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * ampleGarbage / (live[0].Value.Uint64() + 1)
	debug.SetGCPercent(int(min(max(percent, leastGarbagePercent), mostGarbagePercent)))
	runtime.AddCleanup(new(*byte), func(struct{}) { limitGarbage() }, struct{}{})
}

package ml

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
)

var benchmarkModels = []string{"bench_mlp_16_64_64_1", "bench_mlp_64_256_256_1", "onnx_sklearn_random_forest", "onnx_keras_lstm"}

// feeder returns a function that passes events through the whole step: reading their
// fields, predicting, and handing them on. Each of them gets a prediction.
func feeder(b *testing.B, ref reference) func(count, batch int) {
	r := newRig(b, ref.dir, ref.Settings)
	for i := range ref.Inputs {
		ref.send(r, i)
	}
	r.drain()
	events, output := r.emitted, event.NewSlot("output")
	for i := range events {
		output.Set(&events[i], event.Value{})
	}
	r.env.Next = discard{}
	return func(count, batch int) {
		for i := range count {
			if r.Event(&events[i%len(events)]); (i+1)%batch == 0 {
				r.drain()
			}
		}
	}
}

func BenchmarkStep(b *testing.B) {
	for _, name := range benchmarkModels {
		for _, batch := range []int{1, 64} {
			b.Run(fmt.Sprintf("%s/batch=%d", name, batch), func(b *testing.B) {
				feed := feeder(b, corpusModel(b, name))
				b.ResetTimer()
				feed(b.N, batch)
			})
		}
	}
}

// BenchmarkBesideOnnxruntime takes turns with onnxruntime, and reports each side's best round.
func BenchmarkBesideOnnxruntime(b *testing.B) {
	const rounds, count = 9, 64 * 200
	peer := buildPeer(b)
	for _, name := range benchmarkModels {
		b.Run(name, func(b *testing.B) {
			ref := corpusModel(b, name)
			feed := feeder(b, ref)
			ours := func(batch int) float64 {
				start := time.Now()
				feed(count, batch)
				return float64(time.Since(start)) / count
			}
			theirs, single, batched := math.Inf(1), math.Inf(1), math.Inf(1)
			for range rounds {
				theirs, single, batched = min(theirs, timePeer(b, peer, ref, count)), min(single, ours(1)), min(batched, ours(64))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(theirs, "onnxruntime-ns")
			b.ReportMetric(single, "single-ns")
			b.ReportMetric(batched, "batched-ns")
			b.ReportMetric(single/theirs, "single-ratio")
			b.ReportMetric(batched/theirs, "batched-ratio")
		})
	}
}

func buildPeer(b *testing.B) string {
	prefix := os.Getenv("ONNXRUNTIME")
	if prefix == "" {
		b.Skip("set ONNXRUNTIME to a folder with onnxruntime's include/ and lib/")
	}
	peer := filepath.Join(b.TempDir(), "onnxruntime")
	out, err := exec.Command("cc", "-O2", "-o", peer, "testdata/peer/onnxruntime.c",
		"-I"+prefix+"/include", "-I"+prefix+"/include/onnxruntime/core/session",
		"-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lonnxruntime").CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return peer
}

func timePeer(b *testing.B, peer string, ref reference, calls int) float64 {
	args := []string{filepath.Join(ref.dir, "model.onnx"), strconv.Itoa(calls), "1"}
	for dim, ok := ref.Inputs[0], true; ok; dim, ok = dim[0].([]any) {
		args = append(args, strconv.Itoa(len(dim)))
	}
	var rows []byte
	for _, input := range ref.Inputs {
		rows = appendFloats(rows, input)
	}
	command := exec.Command(peer, args...)
	command.Stdin = bytes.NewReader(rows)
	out, err := command.CombinedOutput()
	nanoseconds, parseErr := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	if err != nil || parseErr != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return nanoseconds
}

func appendFloats(out []byte, items []any) []byte {
	for _, item := range items {
		if number, ok := item.(float64); ok {
			out = binary.NativeEndian.AppendUint32(out, math.Float32bits(float32(number)))
		} else {
			out = appendFloats(out, item.([]any))
		}
	}
	return out
}

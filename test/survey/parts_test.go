//go:build linux

package survey

import (
	"slices"
	"strings"
	"testing"

	"gateway/internal/catalog"
)

// A part is something to time, with the settings that use it.
type part struct{ name, settings string }

const basics = "n: count(), average: mean(v0), low: min(v0), high: max(v0), spread: stddev(v0)"

// In steps, LENGTH stands for the size's window length, and MODELS for the folder of exported models.
var steps = []part{
	{"none", ""},
	{"filter", "filter: v0 > 50 && v1 < 90"},
	{"set", `set: {power: v0 * v1, root: sqrt(v2)}`},
	{"keep", "keep: [machine, v1*]"},
	{"drop", "drop: [v0, v1*]"},
	{"rename", `rename: {v0: first, v1*: "other.*"}`},
	{"fill", "fill: {last: [rare], mean: [v1], by: machine}"},
	{"require", "require: {fields: [v0, v1]}"},
	{"outliers", "outliers: {v0: {min: 1, max: 99}}"},
	{"truncate", "truncate: {from: 2026-01-01T00:00:02Z}"},
	{"scale", `scale: {"v*": {min: 0, max: 100}}`},
	{"resample", "resample: {every: 1s, method: linear, fields: [v0, v1], by: machine}"},
	{"delta", "delta: {field: seq, by: machine, as: used}"},
	{"deadband", "deadband: {fields: {v0: 10}, by: machine}"},
	{"lookup table", "lookup: {file: machines.csv, by: machine}"},
	{"lookup stream", "lookup: {from: in, by: machine}"},
	{"limit", "limit: {events: 1000000000}"},
	{"trend", "trend: {when: v0 > 30, events: LENGTH, by: machine, as: hot}"},
	{"window tumbling", "window: {size: LENGTHs, by: machine, select: {" + basics + "}}"},
	{"window hopping", "window: {size: LENGTHs, every: 1s, by: machine, select: {" + basics + "}}"},
	{"window count", "window: {events: LENGTH, every: 1, by: machine, select: {" + basics + "}}"},
	{"window cycle", "window: {while: v0 > 10, by: machine, select: {" + basics + "}}"},
	{"window median", `window: {size: LENGTHs, by: machine, select: {middle: median(v0), top: "percentile(v0, 90)"}}`},
	{"window script", "window: {size: LENGTHs, by: machine, select: {squares: squares(v0)}}"},
	{"rolling", "rolling: {events: LENGTH, by: machine, set: {" + basics + "}}"},
	{"rolling median", "rolling: {size: LENGTHs, by: machine, set: {middle: median(v0)}}"},
	{"reduce", "reduce: {as: smooth, start: v0, next: 0.9 * smooth + 0.1 * v0, by: machine}"},
	{"forecast", "forecast: {field: v0, events: LENGTH, by: machine, as: predicted, score: score}"},
	{"reorder", "reorder: {wait: 3s, by: machine}"},
	{"join", "join: {with: in, by: machine, between: [1s, 1s], as: next}"},
	{"pivot", "pivot: {name: signal, value: v0, signals: [a, b, c], by: machine}"},
	{"alarm", "alarm: {raise: v0 > 90, clear: v0 < 80, by: machine}"},
	{"sequence", "sequence: {match: [v0 < 20, v0 > 80], within: LENGTHs, by: machine}"},
	{"silence", "silence: {for: 1m, by: machine}"},
	{"model dense", "model: {file: MODELS/keras2_sequential_dense/model.h5, inputs: INPUTS}"},
	{"model boosted", "model: {file: MODELS/onnx_xgboost/model.onnx, inputs: INPUTS}"},
	{"model forest", "model: {file: MODELS/onnx_sklearn_random_forest/model.onnx, inputs: INPUTS}"},
	{"model conv1d", "model: {file: MODELS/keras2_conv1d/model.h5, inputs: INPUTS, by: machine}"},
	{"model lstm", "model: {file: MODELS/keras2_lstm/model.h5, inputs: INPUTS, by: machine}"},
}

const squares = `function main() {
	this.init = function () { this.sum = 0 }
	this.accumulate = function (value) { this.sum += value * value }
	this.computeResult = function () { return this.sum }
}`

func TestEveryStepIsTimed(t *testing.T) {
	for _, kind := range catalog.Steps {
		if !slices.ContainsFunc(steps, func(p part) bool { return strings.HasPrefix(p.settings, kind.Name+":") }) {
			t.Errorf("the survey lacks the step %s", kind.Name)
		}
	}
}

package ml

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/processing"
)

const (
	dense    = "file: corpus/keras2_sequential_dense/model.h5, "
	sequence = "file: corpus/keras2_lstm/model.h5, "
	logit    = "file: corpus/onnx_pytorch_mlp_logit/model.onnx, inputs: [a, b, c, d, e]"
	named    = "file: exports/table_one_hot_strict.onnx, "
)

func wantCounts(t *testing.T, r *rig, want map[string]uint64) {
	t.Helper()
	if got := r.env.Account.Counts(); !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func wantSame(t *testing.T, got, want event.Value) {
	t.Helper()
	if got.Missing() || !event.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMistakesInSettings(t *testing.T) {
	for settings, words := range map[string]string{
		dense + "inputs: [a]":                                 "takes 2 inputs, but is given 1; if some of them are lists",
		dense + "inputs: [a, b, c], lists: true":              "takes 2 inputs, but is given 3",
		dense + "as: risk":                                    "name the fields",
		dense + "inputs: [a, b], as: time":                    `cannot be called "time"`,
		dense + "inputs: [a, b], order: corpus/README.md":     "not both",
		dense + "order: corpus/README.md":                     "must look like",
		dense + "inputs: [a, b], logit: true":                 "already ends in a probability",
		dense + "inputs: [a, b], class: 1":                    "no `class` to choose",
		dense + "inputs: [a, b], impute: true":                "has no imputer",
		dense + "inputs: [a, b], output: dnese_2":             "has no output",
		sequence + "inputs: [a, b, c]":                        "2 inputs from each of the latest 16 events, but is given 3",
		sequence + "inputs: [a, b], events: 8":                "reads 16 events",
		logit:                                                 "add `logit: true` if that is a classifier's logit, or `raw: true`",
		logit + ", logit: true, raw: true":                    "exclude each other",
		named + "inputs: [torque, heat, type, line]":          `"torque" stands where the model has its input "Air_temperature__K_"`,
		"file: exports/keras3_any_length.keras, inputs: a":    "say with `events`",
		"file: exports/keras2_any_length.onnx, inputs: a":     "say with `events`",
		"file: exports/keras3_two_inputs.h5, inputs: a":       `choose one of ["life" "risk"]`,
		"file: exports/table_text_labels.onnx, class: fial":   `did you mean "fail"`,
		"file: exports/keras3_inferred_input.h5, raw: true":   "choose one by its position",
		"file: corpus, inputs: a":                             "is a folder",
		"file: corpus/README.md, inputs: a":                   "not a Keras or ONNX model",
		"file: corpus/refuse_three_class/model.h5, class: 3 ": `no class "3"`,
	} {
		wantRefusal(t, "testdata", settings, words)
	}
}

func TestUnusableInputsGiveNoOutputAndAreCounted(t *testing.T) {
	r := newRig(t, "testdata", dense+"inputs: [a, b]")
	r.send("a", 1.0, "b", 0.0)
	r.send("a", 1.0, "output", 0.5)
	r.send("a", 1.0, "b", "high")
	r.send("a", 1.0, "b", 1e300)
	r.send("a", 1.0, "b", []any{1.0, 2.0})
	r.send("a", []any{1.0, nil}, "b", []any{})
	r.send("a", true, "b", 0)
	outputs := r.outputs()
	wantSame(t, outputs[6], outputs[0])
	if i := slices.IndexFunc(outputs[1:6], func(v event.Value) bool { return !v.Missing() }); i >= 0 {
		t.Errorf("event %d got the output %v", i+1, outputs[i+1])
	}
	wantCounts(t, r, map[string]uint64{
		"set aside: model input missing": 2, "set aside: model input unusable": 2, "set aside: wrong number of model inputs": 1,
	})
}

func TestEventsKeepTheirOrderAcrossBatches(t *testing.T) {
	r := newRig(t, "testdata", dense+"inputs: [a, b]")
	for i := range 200 {
		r.send("a", i, "b", []any{1.0, nil}[i%2])
	}
	r.drain()
	for i := range 200 {
		e := r.emitted[i]
		if a, _ := e.Get(event.NewName("a")).Integer(); a != int64(i) || e.Get(event.NewName("output")).Missing() != (i%2 == 1) {
			t.Fatalf("event %d is %v", i, &e)
		}
	}
}

func TestRawAndLogit(t *testing.T) {
	var results []float64
	for _, setting := range []string{", raw: true", ", logit: true"} {
		r := newRig(t, "testdata", logit+setting)
		r.send("a", 1, "b", 0, "c", -1, "d", 2, "e", 0)
		result, _ := r.outputs()[0].Number()
		results = append(results, result)
	}
	if want := 1 / (1 + math.Exp(-results[0])); results[1] != want {
		t.Errorf("the logit %v became %v, want %v", results[0], results[1], want)
	}
}

func TestAListIsSeveralInputs(t *testing.T) {
	ref := corpusModel(t, "keras2_lstm")
	steps := ref.Inputs[0]
	var first, second, flat []any
	for _, step := range steps {
		values := step.([]any)
		first, second, flat = append(first, values[0]), append(second, values[1]), append(flat, values...)
	}
	byEvent := newRig(t, ref.dir, ref.Settings)
	ref.send(byEvent, 0)
	want := byEvent.outputs()[len(steps)-1]

	byFeature := newRig(t, "testdata", sequence+"inputs: [a, b]")
	byFeature.send("a", first, "b", second)
	byFeature.send("a", append(first, 0.0), "b", second[1:])
	outputs := byFeature.outputs()
	wantSame(t, outputs[0], want)
	wantCounts(t, byFeature, map[string]uint64{"set aside: wrong number of model inputs": 1})

	oneField := newRig(t, "testdata", sequence+"inputs: x, lists: true")
	oneField.send("x", steps)
	oneField.send("x", flat)
	for _, step := range steps {
		oneField.send("x", step)
	}
	outputs = oneField.outputs()
	for _, i := range []int{0, 1, len(outputs) - 1} {
		wantSame(t, outputs[i], want)
	}
}

func TestSequencesSlideByKeyAndSurviveARestart(t *testing.T) {
	const settings = sequence + "inputs: [a, b], by: machine"
	reading := func(r *rig, machine string, i int) {
		r.send("machine", machine, "a", math.Sin(float64(i)), "b", float64(i%3))
	}
	before, after, fresh := newRig(t, "testdata", settings), newRig(t, "testdata", settings), newRig(t, "testdata", settings)
	for i := range 20 {
		reading(before, "left", i)
		reading(before, "right", -i)
		before.send("machine", "left", "a", 1.0)
	}
	if i := slices.IndexFunc(before.outputs(), func(v event.Value) bool { return !v.Missing() }); i != 15*3 {
		t.Errorf("the first output is that of event %d", i)
	}
	wantCounts(t, before, map[string]uint64{"set aside: model needs more events": 30, "set aside: model input missing": 20})

	var saved codec.Writer
	before.Step.(processing.Stateful).Save(&saved)
	reader := codec.NewReader(saved.Data)
	after.Step.(processing.Stateful).Load(reader)
	if held := after.Step.(processing.Stateful).Held(); reader.Err() != nil || held != (processing.Held{Keys: 2, Items: 32}) {
		t.Fatalf("loaded %+v, %v", held, reader.Err())
	}
	reading(after, "left", 20)
	for i := 5; i <= 20; i++ {
		reading(fresh, "left", i)
	}
	wantSame(t, after.outputs()[0], fresh.outputs()[15])
}

func TestNamedInputs(t *testing.T) {
	var outputs []event.Value
	for _, inputs := range []string{`["Air temperature [K]", torque, type, line]`, `[line, type, torque, "Air temperature [K]"]`, "[heat, torque, type, line]", "[]"} {
		r := newRig(t, "testdata", named+"inputs: "+inputs)
		for _, kind := range []string{"M", "unheard of"} {
			r.send("Air temperature [K]", 1.0, "Air_temperature__K_", 1.0, "heat", 1.0, "torque", 0.5, "type", kind, "line", 11)
		}
		r.send("torque", 0.5, "type", "M", "line", 11)
		outputs = append(outputs, r.outputs()[0])
		wantSame(t, outputs[len(outputs)-1], outputs[0])
		wantCounts(t, r, map[string]uint64{"set aside: model gave no result": 1, "set aside: model input missing": 1})
	}
}

func TestOrderFilesAsPeopleSaveThem(t *testing.T) {
	const utf16 = "\xff\xfe[\x00\"\x00a\x00\"\x00,\x00\"\x00b\x00\"\x00]\x00"
	for _, text := range []string{`{"features": ["a", "b"]}`, "[\"K\xfchler\"]"} {
		if got, err := readOrder([]byte(text)); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
	for _, text := range []string{`{"order": ["a", "b"]}`, "\ufeff{\"Order\": [\"a\", \"b\"]}\r\n", ` ["a", "b"]`, utf16} {
		if got, err := readOrder([]byte(text)); err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestExternalWeights(t *testing.T) {
	const source, settings = "testdata/corpus/onnx_pytorch_external_data", "file: model.onnx, inputs: [a, b, c, d, e]"
	if r := newRig(t, source, settings); len(r.env.Files) != 1 {
		t.Errorf("the step's state belongs to %d further files, want 1", len(r.env.Files))
	}
	model, weights := readFile(t, source+"/model.onnx"), readFile(t, source+"/model.onnx.data")
	outer := t.TempDir()
	dir := filepath.Join(outer, "models")
	write := func(name string, data []byte) {
		t.Helper()
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	write("model.onnx", model)
	wantRefusal(t, dir, settings, `"model.onnx.data", which is missing`)
	write("model.onnx.data", weights[:len(weights)/2])
	wantRefusal(t, dir, settings, "cut short")
	write("../outside.data", weights)
	write("model.onnx", bytes.ReplaceAll(model, []byte("model.onnx.data"), []byte("../outside.data")))
	wantRefusal(t, dir, settings, "escapes")
}

func TestPredictingAllocatesNothing(t *testing.T) {
	for _, name := range []string{"keras2_functional_skip", "onnx_keras_lstm", "keras2_conv1d", "onnx_lightgbm"} {
		ref := corpusModel(t, name)
		r := newRig(t, ref.dir, ref.Settings)
		ref.send(r, 0)
		r.drain()
		e := r.emitted[0]
		r.env.Next = discard{}
		allocations := testing.AllocsPerRun(5, func() {
			for range 100 {
				r.Event(&e)
			}
			r.drain()
		})
		if allocations > 0 {
			t.Errorf("%s allocates %v times", name, allocations)
		}
	}
}

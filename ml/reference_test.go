package ml

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"gateway/internal/event"
)

// reference is a model's inputs, and the outputs that its own framework gave for them.
type reference struct {
	dir, Settings string
	// Refusal, if set, is part of the error with which the model must be refused.
	Refusal string
	Order   []string
	// Inputs holds for each case the values of one event, or a list of such, oldest first.
	Inputs  [][]any
	Outputs []float64
}

func corpusModel(t testing.TB, name string) reference {
	var meta struct{ File, Output string }
	ref := reference{dir: filepath.Join("testdata/corpus", name)}
	readJSON(t, filepath.Join(ref.dir, "meta.json"), &meta)
	readJSON(t, filepath.Join(ref.dir, "order.json"), &ref)
	readJSON(t, filepath.Join(ref.dir, "cases.json"), &ref)
	ref.Settings = "order: order.json, by: case, file: " + meta.File
	if meta.Output == "logit" {
		ref.Settings += ", logit: true"
	}
	return ref
}

// send passes the events of one case, and returns how many they are.
func (ref *reference) send(r *rig, i int) int {
	steps := ref.Inputs[i]
	if _, isSequence := steps[0].([]any); !isSequence {
		steps = []any{steps}
	}
	for _, step := range steps {
		pairs := []any{"case", i}
		for j, v := range step.([]any) {
			pairs = append(pairs, ref.Order[j], v)
		}
		r.send(pairs...)
	}
	return len(steps)
}

// check compares the step with the reference, and its batches with its single events.
func (ref *reference) check(t *testing.T) {
	together, alone := newRig(t, ref.dir, ref.Settings), newRig(t, ref.dir, ref.Settings)
	if len(ref.Outputs) == 0 {
		t.Fatal("there are no cases")
	}
	var steps int
	for i := range ref.Inputs {
		steps = ref.send(together, i)
	}
	outputs := together.outputs()
	for i, want := range ref.Outputs {
		got := outputs[(i+1)*steps-1]
		if number, ok := got.Number(); !ok || math.Abs(number-want) > 2e-5*max(1, math.Abs(want)) {
			t.Fatalf("case %d gives %v, want %v (%v)", i, got, want, together.env.Account.Counts())
		}
		ref.send(alone, i)
		if single := alone.outputs()[steps-1]; !event.Equal(single, got) {
			t.Fatalf("case %d gives %v alone and %v in a batch", i, single, got)
		}
	}
}

func TestCorpusMatchesItsReferences(t *testing.T) {
	cases, _ := filepath.Glob("testdata/corpus/*/cases.json")
	if len(cases) != 25 {
		t.Fatalf("found %d models", len(cases))
	}
	for _, path := range cases {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			ref := corpusModel(t, name)
			ref.check(t)
		})
	}
}

func TestCorpusRefusals(t *testing.T) {
	for file, want := range map[string]string{
		"refuse_lambda/model.h5":             "is a Lambda",
		"refuse_three_class/model.h5":        "has 3 classes",
		"refuse_three_class_onnx/model.onnx": "has 3 classes",
		"refuse_weights_only/model.h5":       "weights only",
	} {
		wantRefusal(t, "testdata/corpus", "inputs: [a, b, c, d, e], file: "+file, want)
	}
}

func exportedModel(t testing.TB, file string) reference {
	ref := reference{dir: "testdata/exports"}
	readJSON(t, filepath.Join(ref.dir, file+".json"), &ref)
	order, _ := json.Marshal(ref.Order)
	ref.Settings = strings.TrimSuffix(fmt.Sprintf("file: %s, inputs: %s, by: case, %s", file, order, ref.Settings), ", ")
	return ref
}

func TestExportsMatchTheirFrameworks(t *testing.T) {
	cases, _ := filepath.Glob("testdata/exports/*.json")
	if len(cases) == 0 {
		t.Fatal("found no exports")
	}
	for _, path := range cases {
		file := strings.TrimSuffix(filepath.Base(path), ".json")
		t.Run(file, func(t *testing.T) {
			if ref := exportedModel(t, file); ref.Refusal == "" {
				ref.check(t)
			} else {
				wantRefusal(t, ref.dir, ref.Settings, ref.Refusal)
			}
		})
	}
}

func wantRefusal(t *testing.T, dir, settings, words string) {
	t.Helper()
	if _, err := tryRig(dir, settings); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %q", settings, err, words)
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const modelCorpus = "../../ml/testdata/corpus"

func runModelCommand(args ...string) (string, error) {
	var out bytes.Buffer
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(io.Discard)
	err := root.Execute()
	return out.String(), err
}

// modelCase is a folder of the corpus.
type modelCase struct {
	dir          string
	File, Output string
	Order        []string
	Inputs       [][]any
	Outputs      []float64
}

func readModelCase(t *testing.T, name string) modelCase {
	dir, err := filepath.Abs(filepath.Join(modelCorpus, name))
	c := modelCase{dir: dir}
	for _, file := range []string{"meta.json", "order.json", "cases.json"} {
		data, readErr := os.ReadFile(filepath.Join(dir, file))
		if err = errors.Join(err, readErr, json.Unmarshal(data, &c)); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// writeModelConfig returns the path of a configuration that runs some steps on some events.
func writeModelConfig(t *testing.T, events string, steps ...string) string {
	dir := t.TempDir()
	config := "sources:\n  in: {type: file, path: in.jsonl, time: time}\npipelines:\n  out:\n    from: in\n    steps:\n      - " +
		strings.Join(steps, "\n      - ")
	path := filepath.Join(dir, "gateway.yaml")
	if err := errors.Join(os.WriteFile(path, []byte(config), 0o600), os.WriteFile(filepath.Join(dir, "in.jsonl"), []byte(events), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func (c modelCase) events() string {
	var lines strings.Builder
	second := 1_700_000_000
	for i, steps := range c.Inputs {
		if _, isSequence := steps[0].([]any); !isSequence {
			steps = []any{steps}
		}
		for _, step := range steps {
			second++
			fmt.Fprintf(&lines, `{"time":%d,"case":%d`, second, i)
			for j, value := range step.([]any) {
				fmt.Fprintf(&lines, ",%q:%v", c.Order[j], value)
			}
			lines.WriteString("}\n")
		}
	}
	return lines.String()
}

func (c modelCase) wantReplay(t *testing.T, config string) {
	out, err := runModelCommand("replay", "-c", config, "--show", "out")
	if err != nil {
		t.Fatal(err)
	}
	predictions := 0
	for line := range strings.Lines(out) {
		var e struct {
			Case   int
			Output *float64
		}
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		if e.Output == nil {
			continue
		}
		if predictions++; math.Abs(*e.Output-c.Outputs[e.Case]) > 1e-4 {
			t.Errorf("case %d gives %v, want %v", e.Case, *e.Output, c.Outputs[e.Case])
		}
	}
	if predictions != len(c.Outputs) {
		t.Errorf("got %d predictions, want %d", predictions, len(c.Outputs))
	}
}

func TestReplayOfEveryModel(t *testing.T) {
	paths, _ := filepath.Glob(modelCorpus + "/*/cases.json")
	if len(paths) == 0 {
		t.Fatal("found no models")
	}
	for _, path := range paths {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			c := readModelCase(t, name)
			c.wantReplay(t, writeModelConfig(t, c.events(), fmt.Sprintf("model: {file: %q, order: %q, by: case, logit: %t}",
				filepath.Join(c.dir, c.File), filepath.Join(c.dir, "order.json"), c.Output == "logit")))
		})
	}
}

func TestModelOnCollectedSeries(t *testing.T) {
	c := readModelCase(t, "keras2_conv1d")
	c.wantReplay(t, writeModelConfig(t, c.events(),
		"window: {events: 16, by: case, select: {level: collect(temperature), change: collect(temperature_delta)}}",
		fmt.Sprintf("model: {file: %q, inputs: [level, change]}", filepath.Join(c.dir, c.File))))
}

func TestCheckCountsAModelsInputs(t *testing.T) {
	c := readModelCase(t, "keras2_sequential_dense")
	for _, inputs := range []string{"[a]", "[a, b, c]"} {
		config := writeModelConfig(t, "", fmt.Sprintf("model: {file: %q, inputs: %s}", filepath.Join(c.dir, c.File), inputs))
		if _, err := runModelCommand("check", config); err == nil || !regexp.MustCompile(`gateway.yaml:7:.* takes 2 inputs`).MatchString(err.Error()) {
			t.Errorf("%s: got %v", inputs, err)
		}
	}
}

func TestOnlyListsThatReachAModelExcuseTooFewInputs(t *testing.T) {
	const collect = "window: {events: 2, select: {a: collect(a)}}"
	c := readModelCase(t, "keras2_sequential_dense")
	model := fmt.Sprintf("model: {file: %q, inputs: [a]}", filepath.Join(c.dir, c.File))
	other := func(from, step string) string {
		return "\n  other:\n    from: " + from + "\n    steps:\n      - " + step
	}
	for steps, excused := range map[string]bool{
		collect + "\n      - " + model:                               true,
		collect + other("out", model):                                true,
		collect + other("in", "lookup: {from: out}\n      - "+model): true,
		model + "\n      - " + collect:                               false,
		collect + other("in", model):                                 false,
	} {
		_, err := runModelCommand("check", writeModelConfig(t, "", steps))
		if (err == nil) != excused || err != nil && !strings.Contains(err.Error(), "takes 2 inputs") {
			t.Errorf("%s: got %v", steps, err)
		}
	}
}

func TestModelCommand(t *testing.T) {
	for file, pattern := range map[string]string{
		"keras2_lstm/model.h5":              `(?s)Keras 2.19.0.*2 inputs from each of the latest 16 events.*s for one prediction.*16 × 2.*LSTM.*Dense`,
		"onnx_pytorch_mlp_logit/model.onnx": "(?s)ONNX from pytorch.*`logit: true`.*Gemm",
		"refuse_lambda/model.h5":            `^error: model.h5: layer "lambda" is a Lambda`,
	} {
		out, err := runModelCommand("model", filepath.Join(modelCorpus, file))
		if err != nil {
			out = "error: " + err.Error()
		}
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("%s gives:\n%s", file, out)
		}
	}
}

// Package ml runs Keras and ONNX models as they were exported, and is the `model` step.
package ml

import (
	"errors"
	"fmt"
	"path/filepath"

	"gateway/internal/spec"
	"gateway/internal/suggest"
	"gateway/ml/graph"
	"gateway/ml/keras"
	"gateway/ml/onnx"
)

// Options say how a model is to be read, where its file does not.
type Options struct {
	Logit         bool   `setting:"logit" doc:"The model ends in a plain linear layer that gives a logit, or one for each class: turn that into a probability."`
	Raw           bool   `setting:"raw" doc:"Give the model's number as it is, as for a regression."`
	Class         string `setting:"class" doc:"The class whose probability is wanted, by label or else by position from 0. The default is the second of two, if its label is a number or plainly the positive one."`
	Output        string `setting:"output" doc:"The output to read, for a model that has several."`
	Events        int    `setting:"events" min:"1" max:"100000" doc:"How many of the latest events to give to a model that takes sequences of any length."`
	ChannelsFirst *bool  `setting:"channels_first" doc:"Whether a sequence input is [features, steps] and not [steps, features]. By default it is if a convolution reads it that way."`

	// fields is the number of input fields, for a model that leaves its width open.
	fields int
}

// Model is a loaded model, ready to predict. It serves one goroutine.
type Model struct {
	*graph.Program
	Layers []graph.Layer
	Inputs []graph.Input

	format string
	// meaning says in words what a prediction is.
	meaning    string
	ending     ending
	layout     layout
	handlesNaN bool
	external   externalFiles
}

// Load reads a model of any supported format, which it tells by the content.
func Load(file spec.File, options Options) (m *Model, err error) {
	// A file can arrive while the gateway runs, and no flaw in an importer may end that.
	defer func() {
		if flaw := recover(); flaw != nil {
			m, err = nil, fmt.Errorf("%s: the model is damaged: %v", filepath.Base(file.Path), flaw)
		}
	}()
	return load(file, options)
}

func load(file spec.File, options Options) (*Model, error) {
	m := &Model{}
	imported, err := m.read(file, options)
	if errors.Is(err, graph.ErrOpenLength) {
		err = fmt.Errorf("%w: say with `events` how many it was trained on", graph.ErrOpenLength)
	}
	if err == nil {
		err = graph.Try(func() { m.compile(imported, options) })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(file.Path), err)
	}
	return m, nil
}

func (m *Model) read(file spec.File, options Options) (*graph.Model, error) {
	switch data := file.Data; {
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case keras.Detect(data):
		return keras.Import(data, options.Events)
	case onnx.Detect(data):
		m.external = externalFiles{dir: filepath.Dir(file.Path), contents: map[string][]byte{}}
		defer func() { m.external.contents = nil }()
		return onnx.Import(data, onnx.Options{Steps: options.Events, Features: options.fields, ReadFile: m.external.read})
	}
	return nil, errors.New("not a Keras or ONNX model" + otherFormat(file))
}

func (m *Model) compile(imported *graph.Model, options Options) {
	g := imported.Graph
	output := chooseOutput(imported.Outputs, options.Output)
	graph.Check(output.Err)
	m.format, m.Layers = imported.Format, imported.Layers
	m.Inputs, m.handlesNaN = g.Inputs(), g.HandlesNaN()
	m.Program = g.Compile(output.Value)
	if options.ChannelsFirst != nil {
		imported.ChannelsFirst = *options.ChannelsFirst
	}
	m.layout = newLayout(m.Inputs, imported.ChannelsFirst)
	m.ending, m.meaning = m.findEnding(output, options)
	if options.Events > 0 && options.Events != m.layout.steps {
		graph.Refuse("the model reads %d events at a time, so `events` cannot be %d", m.layout.steps, options.Events)
	}
}

func chooseOutput(outputs []graph.Output, name string) graph.Output {
	var names []string
	for _, output := range outputs {
		if output.Name == name || name == "" && len(outputs) == 1 {
			return output
		}
		names = append(names, output.Name)
	}
	if name != "" {
		graph.Refuse("the model has no output %q%s", name, suggest.Hint(name, names))
	}
	if len(outputs) == 0 {
		graph.Refuse("the model gives only a label, and no probability: export it with its probabilities or scores")
	}
	graph.Refuse("the model has several outputs: choose one of %q with `output`", names)
	return graph.Output{}
}

// Steps returns how many events the model reads for one prediction.
func (m *Model) Steps() int { return m.layout.steps }

// Features returns how many values the model reads from each event.
func (m *Model) Features() int { return len(m.layout.columns) }

// Prediction returns an event's result from the last Run. It is NaN if the model has none
// for those inputs.
func (m *Model) Prediction(event int) float64 {
	values, ok := m.Result(event)
	if !ok {
		return nan
	}
	return m.ending(values)
}

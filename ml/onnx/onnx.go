// Package onnx imports ONNX files: neural networks, linear models and tree ensembles, with
// the preparation steps and shape arithmetic that their exporters write around them.
package onnx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gateway/ml/graph"
)

type value = *graph.Value

// Options supply what a file leaves open.
type Options struct {
	// Steps is the length of a sequence, and Features the width of a flat input. Zero is unknown.
	Steps, Features int
	// ReadFile returns a file that holds weights, by the name that the model gives.
	ReadFile func(name string) ([]byte, error)
}

// Detect reports whether data starts like an ONNX model: with the version of the format.
func Detect(data []byte) bool { return len(data) > 2 && data[0] == 0x08 && data[1] < 0x80 }

// noBatch is the batch axis of a model that was exported for a single example.
const noBatch = -1

// importer is one attempt at building a file's graph.
type importer struct {
	*graph.Graph
	Options
	model      *graph.Model
	producer   string
	opset      int
	functions  map[string]message
	depth      int
	transposes map[value]value

	batchAxis int
	// repeat keeps a batch size that the file fixes, and fills the batch with copies of the event.
	repeat bool

	batch     int // the size that the file fixes, or 1
	usedSteps bool
	unrolled  int // steps of recurrent layers
	classes   []string
	// swapped is an SVM's margins in onnxruntime's order, with each under the other's class.
	// Exporters count on that order, so it is mended only in an output.
	swapped value
}

// Import reads a model.
//
// A file does not say which axis of its inputs is the batch. It is the one whose length
// comes back as the output's first: usually axis 0, but 1 for PyTorch's default layout of
// sequences, and none if the model was traced with a single example.
func Import(data []byte, options Options) (*graph.Model, error) {
	var first *graph.Model
	var firstErr error
	for _, axis := range []int{0, 1, noBatch} {
		im := &importer{Options: options, batchAxis: axis, repeat: true}
		err := im.build(data)
		if errors.Is(err, graph.ErrTooLarge) {
			return nil, err
		}
		if axis == 0 {
			first, firstErr = im.model, err
		}
		if err != nil || !im.fits() {
			continue
		}
		if im.batch == 1 {
			return im.model, nil
		}
		single := &importer{Options: options, batchAxis: axis}
		if single.build(data) != nil || !single.fits() {
			return im.model, graph.Try(im.keepFirstRows)
		}
		if single.unrolled == im.unrolled { // or else the axis was time
			return single.model, nil
		}
	}
	if firstErr != nil {
		return nil, firstErr
	}
	return first, nil
}

// fits reports whether some output has one row for each member of the batch.
func (im *importer) fits() bool {
	return (im.usedSteps || im.Steps == 0) && slices.ContainsFunc(im.model.Outputs, func(output graph.Output) bool {
		v := output.Value
		if v == nil || v.Rank() == 0 {
			return v != nil && im.batch == 1
		}
		if im.batch > 1 {
			return v.Dim(0) == im.batch
		}
		return v.Dim(-1) == v.Size()
	})
}

func (im *importer) keepFirstRows() {
	for i, output := range im.model.Outputs {
		if output.Value != nil {
			im.model.Outputs[i].Value = im.Slice(output.Value, 0, 0, 1, 1)
		}
	}
}

func (im *importer) build(file message) error {
	im.Graph, im.batch, im.functions = graph.New(), 1, map[string]message{}
	im.model, im.transposes = &graph.Model{Graph: im.Graph}, map[value]value{}
	return graph.Try(func() {
		for _, opset := range im.children(file, modelOpset) {
			if isStandard(opset.text(opsetDomain)) {
				im.opset = opset.integer(opsetVersion)
			}
		}
		for _, function := range im.children(file, modelFunction) {
			im.functions[function.text(functionDomain)+"."+function.text(functionName)] = function
		}
		im.producer = file.text(modelProducer)
		im.model.Format = strings.TrimSpace(fmt.Sprintf("ONNX from %s %s", im.producer, file.text(modelProducerVersion)))
		body := file.child(modelGraph)
		if body == nil {
			graph.Refuse("the file has no ONNX graph: a TensorFlow SavedModel must be exported to ONNX, or saved as .keras")
		}
		if file.child(modelOpset) == nil {
			graph.Refuse("the file names no opset, so it is probably cut short")
		}
		s := im.newScope(body, nil)
		for _, info := range im.children(body, graphInput) {
			if name := info.text(infoName); s.entries[name] == nil {
				s.entries[name] = &entry{value: im.input(name, info.child(infoType).child(typeTensor)), direct: true}
			}
		}
		s.run(im.children(body, graphNode))
		im.collectOutputs(s, im.children(body, graphOutput))
	})
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// timeLike matches the names that people give to the open length of a sequence.
var timeLike = regexp.MustCompile(`(?i)^(seq|time|steps?$|length$)`)

// input adds an input to the graph, and returns it in the shape that the file declares.
func (im *importer) input(name string, declared message) value {
	if _, hasShape := declared.find(typeShape); !hasShape {
		graph.Refuse("the input %q is not an array of known shape: export the model with an example input, and without DictVectorizer", name)
	}
	if strings.HasSuffix(name, "/Sub/y:0") || strings.HasSuffix(name, "/Sqrt/x:0") {
		graph.Refuse("the export lost the statistics of a Normalization layer, and asks for them as the input %q: "+
			"use the file that model.save() writes", name)
	}
	dims := im.children(declared.child(typeShape), shapeDim)
	batchAxis := im.batchAxis
	if batchAxis == 1 && (len(dims) != 3 || dims[0].integer(dimValue) == 1) {
		batchAxis = 0
	}
	var shape, oneEvent, whole []int
	for axis, dim := range dims {
		length := dim.integer(dimValue)
		if axis == batchAxis {
			if length < 1 && len(dims) == 3 && timeLike.MatchString(dim.text(dimName)) {
				graph.Check(graph.ErrOpenLength)
			}
			if length = max(length, 1); !im.repeat {
				length = 1
			}
			im.batch, oneEvent, whole = max(im.batch, length), append(oneEvent, 1), append(whole, length)
			continue
		}
		if length < 1 {
			length = im.openLength(name, len(dims))
		}
		shape, oneEvent, whole = append(shape, length), append(oneEvent, length), append(whole, length)
	}
	x := im.Input(name, elementOf(declared.integer(typeElement)).Type, shape)
	return im.Broadcast(x.Reshape(oneEvent...), whole...)
}

func (im *importer) openLength(name string, rank int) int {
	switch {
	case rank > 2 && im.Steps == 0:
		graph.Check(graph.ErrOpenLength)
	case rank > 2:
		im.usedSteps = true
		return im.Steps
	case im.Features == 0 || im.batchAxis == noBatch:
		graph.Refuse("the input %q leaves its number of features open: name them in the step's `inputs`, or export the model with a fixed number", name)
	}
	return im.Features
}

// collectOutputs keeps the outputs that hold numbers. A classifier's other one is its label.
func (im *importer) collectOutputs(s *scope, infos []message) {
	isLabel := func(info message) bool {
		code := info.child(infoType).child(typeTensor).integer(typeElement)
		return code != 0 && elementOf(code).Type != graph.Float
	}
	if slices.ContainsFunc(infos, isLabel) && im.classes == nil {
		im.classes = []string{}
	}
	for _, info := range slices.DeleteFunc(infos, isLabel) {
		output := graph.Output{Name: info.text(infoName), Classes: im.classes}
		output.Err = graph.Try(func() {
			if output.Value = s.find(output.Name).tensor(); output.Value == im.swapped {
				output.Value = im.Reverse(output.Value, -1)
			}
		})
		im.model.Outputs = append(im.model.Outputs, output)
	}
}

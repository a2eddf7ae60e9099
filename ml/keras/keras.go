// Package keras imports the .h5 and .keras files of Keras 2 and 3.
package keras

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"gateway/ml/graph"
	"gateway/ml/hdf5"
)

// maxWeightsSize bounds what is unpacked from a .keras file.
const maxWeightsSize = 64 << 20

var errWeightsOnly = errors.New("the file holds weights only, and no architecture: " +
	"save the whole model with model.save(), not with save_weights()")

// Detect reports whether data starts like a file that Keras writes.
func Detect(data []byte) bool { return hdf5.Detect(data) || bytes.HasPrefix(data, []byte("PK")) }

// importer builds the graph of one file.
type importer struct {
	*graph.Graph
	model  *graph.Model
	keras2 bool
	// stored lists the layers of a .keras file whose weights have been read.
	stored []*layer
}

// Import reads a model. One that takes sequences of any length is built for length steps.
func Import(data []byte, length int) (*graph.Model, error) {
	g := graph.New()
	im := &importer{Graph: g, model: &graph.Model{Graph: g}}
	err := graph.Try(func() {
		read := im.readArchive
		if hdf5.Detect(data) {
			read = im.readH5
		}
		im.build(read(data), length)
	})
	if err != nil {
		return nil, err
	}
	return im.model, nil
}

func (im *importer) setVersion(version, extension string) {
	if strings.HasPrefix(version, "1.") {
		graph.Refuse("Keras %s is too old: load the model with Keras 2 or 3 and save it again", version)
	}
	im.keras2 = strings.HasPrefix(version, "2.")
	im.model.Format = fmt.Sprintf("Keras %s (%s)", version, extension)
}

func (im *importer) readH5(data []byte) *layer {
	root := must(hdf5.Open(data))
	description := texts(root, "model_config")
	if len(description) == 0 {
		graph.Check(errWeightsOnly)
	}
	im.setVersion(strings.Join(texts(root, "keras_version"), ""), ".h5")
	model := parseModel(parseConfig([]byte(description[0])))
	weights := descend(root, "model_weights")
	for _, l := range model.children {
		im.readByList(l, descend(weights, l.name))
	}
	return model
}

func (im *importer) readArchive(data []byte) *layer {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		graph.Refuse("the .keras file is damaged or cut short: %w", err)
	}
	for _, member := range archive.File {
		if strings.HasSuffix(member.Name, "data.pkl") {
			graph.Refuse("this is a PyTorch checkpoint, which only Python can run: export the model with torch.onnx.export()")
		}
		if slices.Contains([]string{".keras", ".onnx", ".h5"}, path.Ext(member.Name)) && !strings.HasSuffix(member.Name, ".weights.h5") {
			graph.Refuse("this is a zip archive: unpack it, and use %q", member.Name)
		}
	}
	model := parseModel(parseConfig(unpack(archive, "config.json", maxConfigSize)))
	im.setVersion(parseConfig(unpack(archive, "metadata.json", maxConfigSize)).text("keras_version"), ".keras")
	im.readByPath(model, must(hdf5.Open(unpack(archive, "model.weights.h5", maxWeightsSize))), "")
	return model
}

func unpack(archive *zip.Reader, name string, limit int64) []byte {
	member, err := archive.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		graph.Refuse("the zip file has no %s at its top, so it is not a Keras model: use the file that model.save() writes", name)
	} else if err != nil {
		graph.Refuse("the .keras file is damaged: %w", err)
	}
	defer member.Close()
	size := must(member.Stat()).Size()
	if size < 0 || size > limit {
		graph.Refuse("%w: its %s has more than %d MB", graph.ErrTooLarge, name, limit>>20)
	}
	// Reading past the stated size makes the reader verify the checksum.
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := io.Copy(content, member); err != nil {
		graph.Refuse("%s in the .keras file is damaged: %w", name, err)
	}
	return content.Bytes()
}

func must[T any](v T, err error) T {
	graph.Check(err)
	return v
}

func (im *importer) build(model *layer, length int) {
	var inputs []*graph.Value
	width := 0
	if model.class == "Sequential" {
		width = model.widthOfWeights()
	}
	for _, in := range model.inputLayers() {
		inputs = append(inputs, im.Input(in.name, graph.Float, in.inputShape(length, width)))
	}
	names := model.outputNames()
	for i, v := range im.callModel(model, inputs) {
		im.model.Outputs = append(im.model.Outputs, graph.Output{Name: names[min(i, len(names)-1)], Value: v})
	}
}

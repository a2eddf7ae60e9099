package onnx

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/ml/graph"
	"gateway/ml/internal/number"
)

// element describes one of ONNX's data types.
type element struct {
	graph.Type
	format number.Format
	// field and encoding say where a tensor keeps its values if it has no raw bytes.
	field    protowire.Number
	encoding protowire.Type
}

func varints(t graph.Type, kind number.Kind, size int, field protowire.Number) element {
	return element{t, number.Format{Kind: kind, Size: size}, field, protowire.VarintType}
}

const float32Code, int64Code = 1, 7

// elements lists the data types by their codes.
var elements = map[int]element{
	1:  {graph.Float, number.Format{Kind: number.Float, Size: 4}, tensorFloats, protowire.Fixed32Type},
	2:  varints(graph.Int, number.Unsigned, 1, tensorInt32s),
	3:  varints(graph.Int, number.Signed, 1, tensorInt32s),
	4:  varints(graph.Int, number.Unsigned, 2, tensorInt32s),
	5:  varints(graph.Int, number.Signed, 2, tensorInt32s),
	6:  varints(graph.Int, number.Signed, 4, tensorInt32s),
	7:  varints(graph.Int, number.Signed, 8, tensorInt64s),
	8:  {Type: graph.Text},
	9:  varints(graph.Bool, number.Unsigned, 1, tensorInt32s),
	10: varints(graph.Float, number.Float, 2, tensorInt32s),
	11: {graph.Float, number.Format{Kind: number.Float, Size: 8}, tensorDoubles, protowire.Fixed64Type},
	12: varints(graph.Int, number.Unsigned, 4, tensorUint64s),
	13: varints(graph.Int, number.Unsigned, 8, tensorUint64s),
	16: varints(graph.Float, number.BrainFloat, 2, tensorInt32s),
}

func elementOf(code int) element {
	e, ok := elements[code]
	if !ok {
		graph.Refuse("ONNX data type %d is not supported: export the model in float32, without quantizing it", code)
	}
	return e
}

func (im *importer) tensor(m message) value {
	shape, e := im.ints(m, tensorDims), elementOf(m.integer(tensorType))
	size := graph.Size(shape)
	if e.Type == graph.Text {
		return im.Texts(im.texts(m, tensorTexts), shape...)
	}
	raw := m.child(tensorRaw)
	if _, external := m.find(tensorExternal); external {
		raw = im.externalBytes(m, size*e.format.Size)
	}
	if len(raw) == 0 {
		return im.Constant(e.Type, collect(im.Graph, m.scalars(e.field, e.encoding), 4, e.format.FromBits), shape...)
	}
	if len(raw) != size*e.format.Size {
		graph.Refuse("the tensor %q has shape %v, but %d bytes", m.text(tensorName), shape, len(raw))
	}
	return im.Constant(e.Type, e.format.Decode(raw), shape...)
}

// externalBytes returns the part of a file beside the model that holds a tensor.
func (im *importer) externalBytes(m message, length int) []byte {
	place := map[string]string{"offset": "0", "length": strconv.Itoa(length)}
	for _, entry := range im.children(m, tensorExternal) {
		place[entry.text(entryKey)] = entry.text(entryValue)
	}
	data, err := im.ReadFile(place["location"])
	graph.Check(err)
	offset, err := strconv.Atoi(place["offset"])
	if err != nil || place["length"] != strconv.Itoa(length) || offset < 0 || offset > len(data)-length {
		graph.Refuse("%s does not hold the weights %q: it is cut short, or from another export", place["location"], m.text(tensorName))
	}
	return data[offset:][:length]
}

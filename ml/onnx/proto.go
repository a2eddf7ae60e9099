package onnx

import (
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/ml/graph"
)

// The numbers of the fields that are read, from onnx.proto.
const (
	modelProducer, modelProducerVersion, modelGraph, modelOpset, modelFunction = 2, 3, 7, 8, 25
	opsetDomain, opsetVersion                                                  = 1, 2

	graphNode, graphInitializer, graphInput, graphOutput = 1, 5, 11, 12

	functionName, functionInput, functionOutput, functionNode, functionDomain, functionDefault = 1, 4, 5, 7, 10, 11

	nodeInput, nodeOutput, nodeName, nodeOperator, nodeAttribute, nodeDomain = 1, 2, 3, 4, 5, 7

	attributeName, attributeFloat, attributeInt, attributeText, attributeTensor, attributeGraph = 1, 2, 3, 4, 5, 6
	attributeFloats, attributeInts, attributeTexts, attributeReference                          = 7, 8, 9, 21

	infoName, infoType                 = 1, 2
	typeTensor, typeElement, typeShape = 1, 1, 2
	shapeDim, dimValue, dimName        = 1, 1, 2

	tensorDims, tensorType, tensorFloats, tensorInt32s, tensorTexts, tensorInt64s = 1, 2, 4, 5, 6, 7
	tensorName, tensorRaw, tensorDoubles, tensorUint64s, tensorExternal           = 8, 9, 10, 11, 13
	entryKey, entryValue                                                          = 1, 2
)

// message is an encoded protocol buffer. Its fields are found when they are asked for, so
// reading allocates nothing for those that are not.
type message []byte

type field struct {
	kind    protowire.Type
	bits    uint64
	content message
}

// fields yields each occurrence of a field.
func (m message) fields(number protowire.Number) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := m; len(rest) > 0; {
			found, kind, n := protowire.ConsumeTag(rest)
			rest = rest.after(n)
			f := field{kind: kind}
			if kind == protowire.BytesType {
				f.content, n = protowire.ConsumeBytes(rest)
			} else {
				f.bits, n = consumeScalar(rest, kind)
			}
			if rest = rest.after(n); found == number && !yield(f) {
				return
			}
		}
	}
}

func consumeScalar(m message, kind protowire.Type) (bits uint64, n int) {
	switch kind {
	case protowire.VarintType:
		return protowire.ConsumeVarint(m)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(m)
	case protowire.Fixed32Type:
		short, n := protowire.ConsumeFixed32(m)
		return uint64(short), n
	}
	return 0, -1
}

func (m message) after(n int) message {
	if n < 0 {
		graph.Refuse("the ONNX data is damaged or cut short")
	}
	return m[n:]
}

func (m message) find(number protowire.Number) (field, bool) {
	for f := range m.fields(number) {
		return f, true
	}
	return field{}, false
}

func (m message) child(number protowire.Number) message {
	f, _ := m.find(number)
	return f.content
}

func (m message) text(number protowire.Number) string { return string(m.child(number)) }

func (m message) integer(number protowire.Number) int {
	f, _ := m.find(number)
	return clampInt(f.bits)
}

func clampInt(bits uint64) int { return int(min(max(int64(bits), -graph.Endless), graph.Endless)) }

func toFloat(bits uint64) float32 { return math.Float32frombits(uint32(bits)) }

// scalars yields the numbers of a repeated field, whether or not they are packed.
func (m message) scalars(number protowire.Number, kind protowire.Type) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for f := range m.fields(number) {
			if f.kind != protowire.BytesType && !yield(f.bits) {
				return
			}
			for rest := f.content; len(rest) > 0; {
				bits, n := consumeScalar(rest, kind)
				if rest = rest.after(n); !yield(bits) {
					return
				}
			}
		}
	}
}

// collect converts the items of a repeated field, within the graph's allowance of memory.
func collect[From, To any](g *graph.Graph, items iter.Seq[From], bytesEach int, convert func(From) To) []To {
	count := 0
	for range items {
		count++
	}
	g.Spend(count, bytesEach)
	all := make([]To, 0, count)
	for item := range items {
		all = append(all, convert(item))
	}
	return all
}

func (im *importer) children(m message, number protowire.Number) []message {
	return collect(im.Graph, m.fields(number), 64, func(f field) message { return f.content })
}

func (im *importer) texts(m message, number protowire.Number) []string {
	return collect(im.Graph, m.fields(number), 16, func(f field) string {
		im.Spend(len(f.content), 1)
		return string(f.content)
	})
}

func (im *importer) ints(m message, number protowire.Number) []int {
	return collect(im.Graph, m.scalars(number, protowire.VarintType), 8, clampInt)
}

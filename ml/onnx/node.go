package onnx

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/ml/graph"
)

// node is one use of an operator.
type node struct {
	*scope
	name, operator, domain string
	inputs                 []*entry
	inputNames, outputs    []string
	attributes             map[string]message
}

// absent stands for an optional input that is left out.
var absent = &entry{}

func (s *scope) parseNode(m message) *node {
	n := &node{
		scope: s, name: m.text(nodeName), operator: m.text(nodeOperator), domain: m.text(nodeDomain),
		inputNames: s.texts(m, nodeInput), outputs: s.texts(m, nodeOutput), attributes: map[string]message{},
	}
	for _, name := range n.inputNames {
		if name == "" {
			n.inputs = append(n.inputs, absent)
		} else {
			n.inputs = append(n.inputs, s.find(name))
		}
	}
	for _, attribute := range s.children(m, nodeAttribute) {
		name := attribute.text(attributeName)
		if argument := attribute.text(attributeReference); argument != "" {
			attribute = s.arguments[argument]
		}
		if attribute != nil {
			n.attributes[name] = attribute
		}
	}
	return n
}

func (n *node) String() string {
	if n.name == "" || n.name == n.operator {
		return "operator " + n.operator
	}
	return fmt.Sprintf("operator %s (%q)", n.operator, n.name)
}

func (n *node) given(i int) bool { return i < len(n.inputs) && n.inputs[i] != absent }

func (n *node) entry(i int) *entry {
	if !n.given(i) {
		graph.Refuse("its input %d is missing", i)
	}
	return n.inputs[i]
}

func (n *node) in(i int) value { return n.entry(i).tensor() }

// inOr returns an optional input.
func (n *node) inOr(i int, fallback value) value {
	if n.given(i) {
		return n.in(i)
	}
	return fallback
}

func (n *node) all() []value {
	values := make([]value, len(n.inputs))
	for i := range values {
		values[i] = n.in(i)
	}
	return values
}

func (n *node) has(name string) bool { return n.attributes[name] != nil }

func (n *node) integer(name string, fallback int) int {
	if !n.has(name) {
		return fallback
	}
	return n.attributes[name].integer(attributeInt)
}

func (n *node) flag(name string) bool { return n.integer(name, 0) != 0 }

func (n *node) float(name string, fallback float64) float64 {
	if !n.has(name) {
		return fallback
	}
	f, _ := n.attributes[name].find(attributeFloat)
	return float64(toFloat(f.bits))
}

func (n *node) text(name, fallback string) string {
	if !n.has(name) {
		return fallback
	}
	return n.attributes[name].text(attributeText)
}

func (n *node) intList(name string) []int { return n.ints(n.attributes[name], attributeInts) }

func (n *node) textList(name string) []string { return n.texts(n.attributes[name], attributeTexts) }

// floatList reads a list of numbers, which newer operators may keep as a tensor.
func (n *node) floatList(name string) []float32 {
	if v := n.constant(name, name+"_as_tensor"); v != nil {
		return v.Floats()
	}
	return nil
}

// intsFrom reads a list that is an attribute in old opsets and an input in new ones.
func (n *node) intsFrom(name string, input int) []int {
	if n.given(input) {
		return n.in(input).Ints()
	}
	return n.intList(name)
}

// constant returns the first of some attributes that holds anything, whatever its type, or nil.
func (n *node) constant(names ...string) value {
	for _, name := range names {
		m := n.attributes[name]
		if tensor, ok := m.find(attributeTensor); ok {
			return n.tensor(tensor.content)
		}
		for _, kind := range []struct {
			one, several protowire.Number
			element
		}{{attributeFloat, attributeFloats, elements[float32Code]}, {attributeInt, attributeInts, elements[int64Code]}} {
			if f, ok := m.find(kind.one); ok {
				return n.Constant(kind.Type, []float32{kind.format.FromBits(f.bits)})
			}
			if data := collect(n.Graph, m.scalars(kind.several, kind.encoding), 4, kind.format.FromBits); len(data) > 0 {
				return n.Constant(kind.Type, data, len(data))
			}
		}
		if f, ok := m.find(attributeText); ok {
			return n.Texts([]string{string(f.content)})
		}
		if texts := n.textList(name); len(texts) > 0 {
			return n.Texts(texts, len(texts))
		}
	}
	return nil
}

// required is constant for attributes of which one must be there.
func (n *node) required(names ...string) value {
	v := n.constant(names...)
	if v == nil {
		graph.Refuse("its attribute %s is missing", names[0])
	}
	return v
}

// refuseUnless turns down an attribute or input that changes the result in a way that is not built.
func refuseUnless(supported bool, what string) {
	if !supported {
		graph.Refuse("%s is not supported: export the model in evaluation mode, and without that option", what)
	}
}

// at returns an item of a list whose length the file chose.
func at[T any](list []T, i int, fallback T) T {
	if i < len(list) {
		return list[i]
	}
	return fallback
}

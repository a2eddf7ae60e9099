// Package draft works on the text of a configuration: it changes single
// settings while the rest stays as written, and takes secrets out and puts them back.
package draft

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"gateway/internal/spec"
)

const deepestValue = 32

// Value is a piece of a configuration as JSON. Mappings keep their order, and
// scalars are the text that is written, with variables not filled in.
type Value struct {
	node *spec.Node
}

// Outline returns a text as a Value, which is null if the text is not YAML.
func Outline(text string) Value { return Value{parse(text)} }

func parse(text string) *spec.Node {
	root, _ := spec.Parse([]byte(text), nil)
	return root
}

// MarshalJSON writes the value.
func (v Value) MarshalJSON() ([]byte, error) { return appendJSON(nil, v.node), nil }

func appendJSON(out []byte, node *spec.Node) []byte {
	switch {
	case node == nil || node.Shape == spec.Empty:
		return append(out, "null"...)
	case node.Shape == spec.Scalar:
		return append(out, quote(node.Written)...)
	}
	brackets := "[]"
	if node.Shape == spec.Mapping {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range node.Children {
		if i > 0 {
			out = append(out, ',')
		}
		if node.Shape == spec.Mapping {
			out = append(append(out, quote(child.Key.Written)...), ':')
		}
		out = appendJSON(out, child)
	}
	return append(out, brackets[1])
}

// quote spells a text in JSON, which YAML reads too.
func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a text can always be encoded
	return strings.TrimSuffix(out.String(), "\n")
}

// UnmarshalJSON reads a value.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if v.node, err = readJSON(decoder, 0); err == nil && v.node.Shape == spec.Empty {
		v.node = nil
	}
	return err
}

func readJSON(decoder *json.Decoder, depth int) (*spec.Node, error) {
	token, err := decoder.Token()
	switch {
	case err != nil:
		return nil, err
	case depth > deepestValue:
		return nil, errors.New("the value is nested too deeply")
	case token == nil:
		return &spec.Node{}, nil
	case token != json.Delim('{') && token != json.Delim('['):
		return scalar(fmt.Sprint(token)), nil
	}
	node := &spec.Node{Shape: spec.Sequence}
	if token == json.Delim('{') {
		node.Shape = spec.Mapping
	}
	for decoder.More() {
		var key *spec.Node
		if node.Shape == spec.Mapping {
			if key, err = readJSON(decoder, depth); err != nil {
				return nil, err
			}
		}
		child, err := readJSON(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		child.Key, node.Children = key, append(node.Children, child)
	}
	_, err = decoder.Token()
	return node, err
}

func scalar(text string) *spec.Node { return &spec.Node{Shape: spec.Scalar, Text: text, Written: text} }

// child finds a mapping's value by its key as written. The node may be nil.
func child(node *spec.Node, key string) *spec.Node {
	if node == nil || node.Shape != spec.Mapping {
		return nil
	}
	for _, c := range node.Children {
		if c.Key.Written == key {
			return c
		}
	}
	return nil
}

// equal ignores the order of a mapping, and whether a single value is written as a list of one.
func equal(a, b *spec.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	if a, b = single(a), single(b); a.Shape != b.Shape || a.Written != b.Written || len(a.Children) != len(b.Children) {
		return a.Shape != spec.Scalar && b.Shape != spec.Scalar && len(a.Children)+len(b.Children) == 0
	}
	for i, c := range a.Children {
		other := b.Children[i]
		if a.Shape == spec.Mapping && other.Key.Written != c.Key.Written {
			other = child(b, c.Key.Written)
		}
		if !equal(c, other) {
			return false
		}
	}
	return true
}

func single(node *spec.Node) *spec.Node {
	if node.Shape == spec.Sequence && len(node.Children) == 1 && node.Children[0].Shape == spec.Scalar {
		return node.Children[0]
	}
	return node
}

// walk yields every node below root with its path, parents first.
func walk(root *spec.Node) iter.Seq2[[]string, *spec.Node] {
	return func(yield func([]string, *spec.Node) bool) {
		var visit func(path []string, node *spec.Node) bool
		visit = func(path []string, node *spec.Node) bool {
			for i, c := range node.Children {
				name := strconv.Itoa(i)
				if node.Shape == spec.Mapping {
					name = c.Key.Written
				}
				if below := append(slices.Clip(path), name); !yield(below, c) || !visit(below, c) {
					return false
				}
			}
			return true
		}
		if root != nil {
			visit(nil, root)
		}
	}
}

// Place is a line and a column.
type Place struct {
	Line, Column int
}

func placeOf(node *spec.Node) Place { return Place{node.Line, node.Column} }

// Paths says which setting stands at each place of a text. Items of a list count from 0.
func Paths(text string) map[Place][]string {
	paths := map[Place][]string{}
	for path, node := range walk(parse(text)) {
		if paths[placeOf(node)] = path; node.Key != nil {
			paths[placeOf(node.Key)] = path
		}
	}
	return paths
}

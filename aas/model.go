// Package aas is the Asset Administration Shell: the part of its model that
// holds values, a client for the servers' many dialects, and a server for the Part 2 API.
package aas

import (
	"encoding/base64"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Shell is an asset's twin.
type Shell struct {
	ID, IDShort string
	Submodels   []*Submodel
}

// Submodel is one aspect of an asset, as a tree of elements.
type Submodel struct {
	ID, IDShort string
	Elements    []Element
}

// Kind is an element's modelType.
type Kind string

// The kinds of element that hold values. Others, such as operations, are left out when read.
const (
	KindProperty      Kind = "Property"
	KindCollection    Kind = "SubmodelElementCollection"
	KindList          Kind = "SubmodelElementList"
	KindEntity        Kind = "Entity"
	KindRange         Kind = "Range"
	KindMultiLanguage Kind = "MultiLanguageProperty"
	// KindPart is the min or max of a range, or one language of a multi-language property.
	KindPart Kind = "part"
)

// Element is a value or a group of elements.
type Element struct {
	IDShort string `json:",omitempty"`
	Kind    Kind
	Type    Type `json:",omitempty"`
	// Text is the value as XML Schema spells it, if Set.
	Text     string
	Set      bool
	Children []Element `json:",omitempty"`
}

// Property makes a property. An empty text leaves it unset.
func Property(idShort string, valueType Type, text string) Element {
	return Element{IDShort: idShort, Kind: KindProperty, Type: valueType, Text: text, Set: text != ""}
}

// Collection makes a collection.
func Collection(idShort string, children ...Element) Element {
	return Element{IDShort: idShort, Kind: KindCollection, Children: children}
}

// IsValue reports whether the element holds one value, and no other elements.
func (e *Element) IsValue() bool { return e.Kind == KindProperty || e.Kind == KindPart }

// IsValueList reports whether the element is a list of properties.
func (e *Element) IsValueList() bool {
	return e.Kind == KindList && len(e.Children) > 0 && !slices.ContainsFunc(e.Children, func(item Element) bool { return !item.IsValue() })
}

// ChildPath returns the path of a child, such as Motor.Speed or Zones[1], given the element's own.
func (e *Element) ChildPath(path string, index int) string {
	switch {
	case e.Kind == KindList:
		return path + "[" + strconv.Itoa(index) + "]"
	case path == "":
		return e.Children[index].IDShort
	}
	return path + "." + e.Children[index].IDShort
}

// Root returns the submodel as a collection, which shares its elements.
func (s *Submodel) Root() *Element {
	return &Element{IDShort: s.IDShort, Kind: KindCollection, Children: s.Elements}
}

// All yields every element with its path, parents first.
func (s *Submodel) All() iter.Seq2[string, *Element] {
	return func(yield func(string, *Element) bool) { s.Root().walk("", yield) }
}

func (e *Element) walk(path string, yield func(string, *Element) bool) bool {
	for i := range e.Children {
		child, childPath := &e.Children[i], e.ChildPath(path, i)
		if !yield(childPath, child) || !child.walk(childPath, yield) {
			return false
		}
	}
	return true
}

// Find returns the element at a path, or nil.
func (s *Submodel) Find(path string) *Element { return s.Root().find(stepsOf(path)) }

func (e *Element) find(steps []step) *Element {
	if len(steps) == 0 {
		return e
	}
	for i := range e.Children {
		if steps[0].leadsTo(i, e.Children[i].IDShort) {
			return e.Children[i].find(steps[1:])
		}
	}
	return nil
}

// EncodeID spells an identifier as it stands in a URL of the Part 2 API.
func EncodeID(id string) string { return base64.RawURLEncoding.EncodeToString([]byte(id)) }

// identifies reports whether a segment of a URL is an identifier's base64, padded or not.
func identifies(segment, id string) bool { return strings.TrimRight(segment, "=") == EncodeID(id) }

// isEncodedID reports whether a segment can be any identifier's base64.
func isEncodedID(segment string) bool {
	id, _ := base64.RawURLEncoding.DecodeString(segment)
	return identifies(segment, string(id)) && utf8.Valid(id) && !strings.ContainsFunc(string(id), unicode.IsControl)
}

package aas

import (
	"encoding/json"
	"time"
)

type object = map[string]any

const entityType = "CoManagedEntity"

func (k Kind) childrenKey() string {
	switch k {
	case KindEntity:
		return "statements"
	case kindSubmodel:
		return "submodelElements"
	}
	return "value"
}

// with adds a member unless it is empty: the schemas forbid empty strings and arrays.
func with[T string | []any](o object, key string, value T) object {
	if len(value) > 0 {
		o[key] = value
	}
	return o
}

func each[T any](items []T, convert func(T) any) []any {
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func key(kind Kind, value string) any { return object{"type": kind, "value": value} }

func reference(keys ...any) any { return object{"type": "ModelReference", "keys": keys} }

func (s *Shell) normal() any {
	o := object{"modelType": kindShell, "id": s.ID, "assetInformation": s.asset()}
	return with(with(o, "idShort", s.IDShort), "submodels", s.references())
}

func (s *Shell) assetID() string { return s.ID + ":asset" }

func (s *Shell) asset() any { return object{"assetKind": "Instance", "globalAssetId": s.assetID()} }

func (s *Shell) references() []any {
	return each(s.Submodels, func(submodel *Submodel) any { return reference(key(kindSubmodel, submodel.ID)) })
}

// as serializes the node, with so many levels below it.
func (n node) as(modifier string, depth int) any {
	switch modifier {
	case asMetadata:
		return n.metadata()
	case asValue:
		return n.valueOnly(depth)
	case asReference:
		return reference(n.keys()...)
	case asPath:
		return n.appendPaths([]string{}, depth)
	}
	return n.normal(depth)
}

// metadata is the node without its values.
func (n node) metadata() object {
	o := with(with(object{"modelType": n.Kind}, "idShort", n.IDShort), "valueType", string(n.Type))
	switch n.Kind {
	case kindSubmodel:
		o["id"] = n.step
	case KindEntity:
		o["entityType"] = entityType
	case KindList:
		o["typeValueListElement"] = "SubmodelElement"
		if len(n.Children) > 0 {
			o["typeValueListElement"] = n.Children[0].Kind
			with(o, "valueTypeListElement", string(n.Children[0].Type))
		}
	}
	return o
}

// normal is the full serialization of version 3.
func (n node) normal(depth int) any {
	o := n.metadata()
	switch {
	case n.Kind == KindProperty && n.Set:
		o["value"] = n.Text
	case n.Kind == KindRange:
		for _, end := range n.Children {
			with(o, end.IDShort, end.Text)
		}
	case n.Kind == KindMultiLanguage:
		with(o, "value", each(n.Children, func(text Element) any { return object{"language": text.IDShort, "text": text.Text} }))
	case depth > 0:
		with(o, n.Kind.childrenKey(), each(n.children(), func(child node) any { return child.normal(depth - 1) }))
	}
	return o
}

// valueOnly leaves an unset value out of a group. Elsewhere it is "", since the schemas allow no null.
func (e *Element) valueOnly(depth int) any {
	children := e.Children
	if depth == 0 && e.Kind != KindRange && e.Kind != KindMultiLanguage {
		children = nil
	}
	switch e.Kind {
	case KindProperty, KindPart:
		if value := e.typedValue(); value != nil {
			return value
		}
		return ""
	case KindList:
		return each(children, func(item Element) any { return item.valueOnly(depth - 1) })
	case KindMultiLanguage:
		return each(children, func(text Element) any { return object{text.IDShort: text.Text} })
	}
	values := object{}
	for _, child := range children {
		if child.Set || !child.IsValue() {
			values[child.IDShort] = child.valueOnly(depth - 1)
		}
	}
	if e.Kind == KindEntity {
		return object{"entityType": entityType, "statements": values}
	}
	return values
}

// typedValue is the value as JSON of its own type, or nil.
func (e *Element) typedValue() any {
	value, err := e.Value(time.UTC)
	switch {
	case err != nil || value.Missing():
		return nil
	case e.Type.isBare() && json.Valid([]byte(value.String())):
		return json.RawMessage(value.String())
	}
	return e.Text
}

package aas

import (
	"encoding/json"
	"time"
)

type object = map[string]any

func (k Kind) childrenKey() string {
	if k == KindEntity {
		return "statements"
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

func each[T any](items []T, convert func(*T) any) []any {
	converted := make([]any, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}

func (s *Shell) normal() any {
	o := object{"modelType": kindShell, "id": s.ID, "assetInformation": s.asset()}
	return with(with(o, "idShort", s.IDShort), "submodels", s.references())
}

func (s *Shell) asset() any {
	return object{"assetKind": "Instance", "globalAssetId": s.ID + ":asset"}
}

func (s *Shell) references() []any {
	return each(s.Submodels, func(submodel **Submodel) any {
		return object{"type": "ModelReference", "keys": []any{object{"type": kindSubmodel, "value": (*submodel).ID}}}
	})
}

func (s *Submodel) metadata() object {
	return with(object{"modelType": kindSubmodel, "id": s.ID}, "idShort", s.IDShort)
}

func (s *Submodel) normal() any {
	return with(s.metadata(), "submodelElements", each(s.Elements, (*Element).normal))
}

// normal is the full serialization of version 3.
func (e *Element) normal() any {
	o := with(with(object{"modelType": e.Kind}, "idShort", e.IDShort), "valueType", string(e.Type))
	switch e.Kind {
	case KindProperty:
		if e.Set {
			o["value"] = e.Text
		}
		return o
	case KindRange:
		for _, end := range e.Children {
			with(o, end.IDShort, end.Text)
		}
		return o
	case KindPart:
		return object{"language": e.IDShort, "text": e.Text}
	case KindEntity:
		o["entityType"] = "CoManagedEntity"
	case KindList:
		o["typeValueListElement"] = "SubmodelElement"
		if len(e.Children) > 0 {
			o["typeValueListElement"] = e.Children[0].Kind
			with(o, "valueTypeListElement", string(e.Children[0].Type))
		}
	}
	return with(o, e.Kind.childrenKey(), each(e.Children, (*Element).normal))
}

// valueOnly is the serialization at $value.
func (e *Element) valueOnly() any {
	switch e.Kind {
	case KindProperty, KindPart:
		return e.typedValue()
	case KindList:
		return each(e.Children, (*Element).valueOnly)
	case KindMultiLanguage:
		return each(e.Children, func(text *Element) any { return object{text.IDShort: text.Text} })
	}
	values := object{}
	for i := range e.Children {
		if value := e.Children[i].valueOnly(); value != nil {
			values[e.Children[i].IDShort] = value
		}
	}
	if e.Kind == KindEntity {
		return object{"entityType": "CoManagedEntity", "statements": values}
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

package spec

import (
	"reflect"
	"strconv"
	"strings"
)

// Description is one setting, for people.
type Description struct {
	// Name is dotted for a setting within another; NAME stands for a key of the user's choice.
	Name     string
	Type     string
	Required bool
	Default  string
	Doc      string
}

// Descriptions lists the settings of a type, each followed by those within it.
func Descriptions(t reflect.Type) []Description { return describe(t, "") }

func describe(t reflect.Type, prefix string) []Description {
	switch formOf(t) {
	case formOptional, formList:
		return describe(t.Elem(), prefix)
	case formMap:
		return describe(t.Elem().Field(1).Type, prefix+"NAME.")
	case formStruct:
		var all []Description
		for _, s := range settingsOf(t) {
			all = append(all, Description{Name: prefix + s.name, Type: s.typeName(), Required: s.required, Default: s.fallback, Doc: s.doc})
			all = append(all, describe(s.goType, prefix+s.name+".")...)
		}
		return all
	}
	return nil
}

func (s setting) typeName() string {
	name := TypeName(s.goType)
	if s.choices != nil {
		name = strings.Replace(name, "text", "`"+strings.Join(s.choices, "`, `")+"`", 1)
	}
	switch {
	case s.least != "" && s.most != "":
		return name + ", " + s.least + " to " + s.most
	case s.least != "":
		return name + ", from " + s.least
	case s.most != "":
		return name + ", up to " + s.most
	}
	return name
}

var formNames = map[form]string{
	formText: "text", formCustom: "text", formBool: "true or false", formInt: "whole number", formFloat: "number",
	formDuration: "duration", formLiteral: "value", formPath: "path", formFile: "file", formNode: "settings", formStruct: "settings",
}

// TypeName says in words how a type is written.
func TypeName(t reflect.Type) string {
	switch form := formOf(t); {
	case t == reflect.TypeFor[Secret]():
		return "secret"
	case t == reflect.TypeFor[Expr]():
		return "expression"
	case form == formOptional:
		return TypeName(t.Elem())
	case form == formList:
		return "list of " + TypeName(t.Elem())
	case form == formMap:
		return "name: " + TypeName(t.Elem().Field(1).Type)
	default:
		return formNames[form]
	}
}

// Object is a piece of JSON.
type Object = map[string]any

// Schema returns the JSON Schema of a type.
func Schema(t reflect.Type) Object { return setting{goType: t}.schema(t) }

func (s setting) schema(t reflect.Type) Object {
	switch formOf(t) {
	case formOptional:
		return s.schema(t.Elem())
	case formList:
		item := s.schema(t.Elem())
		return Object{"anyOf": []Object{{"type": "array", "items": item}, item}}
	case formMap:
		return Object{"type": "object", "additionalProperties": s.schema(t.Elem().Field(1).Type)}
	case formStruct:
		return structSchema(t)
	case formNode:
		return Object{}
	case formBool:
		return orVariable(Object{"type": "boolean"})
	case formInt:
		return orVariable(s.bounded("integer"))
	case formFloat:
		return orVariable(s.bounded("number"))
	}
	if s.choices == nil {
		// Whatever YAML makes of a scalar, its text is what counts.
		return Object{"type": []string{"string", "number", "boolean"}}
	}
	var choices []any
	for _, choice := range s.choices {
		if number, err := strconv.Atoi(choice); err == nil {
			choices = append(choices, number)
		}
		choices = append(choices, choice)
	}
	return orVariable(Object{"enum": choices})
}

func (s setting) bounded(kind string) Object {
	schema := Object{"type": kind}
	for keyword, bound := range map[string]string{"minimum": s.least, "maximum": s.most} {
		if number, err := strconv.ParseFloat(bound, 64); err == nil {
			schema[keyword] = number
		}
	}
	return schema
}

func orVariable(schema Object) Object {
	return Object{"anyOf": []Object{schema, {"type": "string", "pattern": `\$\{.+\}`}}}
}

func structSchema(t reflect.Type) Object {
	properties, required := Object{}, []string{}
	for _, s := range settingsOf(t) {
		property := s.schema(s.goType)
		if property["description"] = s.doc; s.fallback != "" {
			property["default"] = s.fallback
		}
		if properties[s.name] = property; s.required {
			required = append(required, s.name)
		}
	}
	return Object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

package reference

import (
	"reflect"

	"gateway/config"
	"gateway/internal/spec"
)

// Schema returns the JSON Schema of a configuration file, for editors.
func Schema(catalog config.Catalog) spec.Object {
	steps := spec.Object{}
	for _, kind := range catalog.Steps {
		step := spec.Schema(kind.Settings)
		step["description"], steps[kind.Name] = kind.Doc, step
	}
	pipeline := spec.Schema(reflect.TypeFor[config.PipelineSettings]())
	delete(property(pipeline, "steps"), "anyOf")
	property(pipeline, "steps")["items"] = spec.Object{
		"type": "object", "properties": steps, "additionalProperties": false, "minProperties": 1, "maxProperties": 1,
	}
	document := spec.Schema(reflect.TypeFor[config.Document]())
	document["$schema"] = "http://json-schema.org/draft-07/schema#"
	property(document, "sources")["additionalProperties"] = byType(catalog.Sources)
	property(document, "pipelines")["additionalProperties"] = pipeline
	property(document, "sinks")["additionalProperties"] = byType(catalog.Sinks)
	return document
}

func property(schema spec.Object, name string) spec.Object {
	return schema["properties"].(spec.Object)[name].(spec.Object)
}

func byType[E, T any](kinds []spec.Kind[E, T]) spec.Object {
	var choices []spec.Object
	for _, kind := range kinds {
		choice := spec.Schema(kind.Settings)
		choice["properties"].(spec.Object)["type"] = spec.Object{"const": kind.Name, "description": kind.Doc}
		choice["required"] = append(choice["required"].([]string), "type")
		choices = append(choices, choice)
	}
	return spec.Object{"oneOf": choices}
}

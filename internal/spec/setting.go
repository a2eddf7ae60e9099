package spec

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"

	"gateway/internal/event"
)

// setting is what the tags of one struct field say.
type setting struct {
	name              string
	index             []int
	goType            reflect.Type
	required, neutral bool
	doc, fallback     string
	least, most       string
	choices           []string
}

func settingsOf(t reflect.Type) []setting {
	var settings []setting
	for field := range t.Fields() {
		tag, tagged := field.Tag.Lookup("setting")
		if !tagged && field.Anonymous && field.Type.Kind() == reflect.Struct {
			for _, inner := range settingsOf(field.Type) {
				inner.index = slices.Concat(field.Index, inner.index)
				settings = append(settings, inner)
			}
		}
		if !tagged {
			continue
		}
		options := strings.Split(tag, ",")
		s := setting{
			name: options[0], index: field.Index, goType: field.Type,
			required: slices.Contains(options[1:], "required"), neutral: slices.Contains(options[1:], "neutral"),
			doc: field.Tag.Get("doc"), fallback: field.Tag.Get("default"),
			least: field.Tag.Get("min"), most: field.Tag.Get("max"),
		}
		if choices := field.Tag.Get("choices"); choices != "" {
			s.choices = strings.Split(choices, ",")
		}
		settings = append(settings, s)
	}
	return settings
}

// form is how a Go type is written in a configuration.
type form int

const (
	formText form = iota
	formBool
	formInt
	formFloat
	formDuration
	formLiteral
	formPath
	formFile
	formCustom
	formNode
	formOptional
	formList
	formMap
	formStruct
)

func formOf(t reflect.Type) form {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return formDuration
	case reflect.TypeFor[event.Value]():
		return formLiteral
	case reflect.TypeFor[Path]():
		return formPath
	case reflect.TypeFor[File]():
		return formFile
	case reflect.TypeFor[*Node]():
		return formNode
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return formOptional
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return formCustom
	case t.Implements(reflect.TypeFor[interface{ isMap() }]()):
		return formMap
	case kind == reflect.Slice:
		return formList
	case kind == reflect.Struct:
		return formStruct
	case kind == reflect.Bool:
		return formBool
	case kind == reflect.Int || kind == reflect.Int64:
		return formInt
	case kind == reflect.Float64:
		return formFloat
	case kind == reflect.String:
		return formText
	}
	panic("spec: a setting cannot be a " + t.String())
}

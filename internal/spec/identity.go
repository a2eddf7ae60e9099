package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gateway/internal/event"
)

// Identity spells out what stored state depends on: the settings that differ
// from their defaults, less secrets, paths and neutral ones, with files by
// their content. So neither reformatting a configuration nor a release that
// adds a setting changes it. A TextUnmarshaler counts by its MarshalText or String.
func Identity(settings any) string { return identity(reflect.ValueOf(settings)) }

func identity(v reflect.Value) string {
	var parts []string
	switch formOf(v.Type()) {
	case formOptional:
		if v.IsNil() {
			return ""
		}
		return identity(v.Elem())
	case formList:
		for i := range v.Len() {
			parts = append(parts, identity(v.Index(i)))
		}
	case formMap:
		for i := range v.Len() {
			parts = append(parts, fmt.Sprintf("%q:%s", v.Index(i).Field(0), identity(v.Index(i).Field(1))))
		}
	case formStruct:
		parts = changedSettings(v)
	case formFile:
		return fmt.Sprintf("%x", sha256.Sum256(v.Interface().(File).Data))
	case formLiteral:
		return string(v.Interface().(event.Value).AppendJSON(nil))
	case formPath, formNode:
		return ""
	default:
		if marshaler, ok := v.Interface().(encoding.TextMarshaler); ok {
			text, _ := marshaler.MarshalText()
			return fmt.Sprintf("%q", text)
		}
		return fmt.Sprintf("%q", fmt.Sprint(v.Interface()))
	}
	return "(" + strings.Join(parts, ",") + ")"
}

func changedSettings(v reflect.Value) []string {
	settings := settingsOf(v.Type())
	slices.SortFunc(settings, func(a, b setting) int { return cmp.Compare(a.name, b.name) })
	var parts []string
	for _, s := range settings {
		if s.neutral || s.goType == reflect.TypeFor[Secret]() {
			continue
		}
		fallback := reflect.New(s.goType).Elem()
		new(decoder).fallback(fallback, s)
		if given := identity(v.FieldByIndex(s.index)); given != identity(fallback) {
			parts = append(parts, s.name+":"+given)
		}
	}
	return parts
}

// Secrets lists the secrets among settings.
func Secrets(settings any) []string { return secrets(reflect.ValueOf(settings)) }

func secrets(v reflect.Value) []string {
	if secret, ok := v.Interface().(Secret); ok {
		return []string{string(secret)}
	}
	var found []string
	switch formOf(v.Type()) {
	case formOptional:
		if !v.IsNil() {
			return secrets(v.Elem())
		}
	case formList:
		for i := range v.Len() {
			found = append(found, secrets(v.Index(i))...)
		}
	case formMap:
		for i := range v.Len() {
			found = append(found, secrets(v.Index(i).Field(1))...)
		}
	case formStruct:
		for _, s := range settingsOf(v.Type()) {
			found = append(found, secrets(v.FieldByIndex(s.index))...)
		}
	}
	return found
}

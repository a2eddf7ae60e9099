package spec

import (
	"reflect"
	"slices"
	"strings"

	"gateway/internal/suggest"
)

// Decode fills the settings that into points to from node, and returns every mistake.
func Decode(node *Node, dir string, into any) []Mistake {
	d := decoder{dir: dir}
	s := setting{name: "the value"}
	if node.Key != nil {
		s.name = node.Key.Text
	}
	d.value(node, reflect.ValueOf(into).Elem(), s)
	return d.mistakes
}

type decoder struct {
	dir      string
	mistakes []Mistake
}

func (d *decoder) fail(node *Node, format string, args ...any) {
	d.mistakes = append(d.mistakes, node.Mistakef(format, args...))
}

func (d *decoder) value(node *Node, into reflect.Value, s setting) {
	switch form := formOf(into.Type()); form {
	case formNode:
		into.Set(reflect.ValueOf(node))
	case formOptional:
		into.Set(reflect.New(into.Type().Elem()))
		d.value(node, into.Elem(), s)
	case formList:
		d.list(node, into, s)
	case formMap:
		d.entries(node, into, s)
	case formStruct:
		d.fields(node, into, s)
	default:
		switch {
		case node.Shape == Empty:
			d.fail(node, "%s needs a value", s.name)
		case node.Shape == Sequence:
			d.fail(node, "%s takes one value, not a list; put it in quotes if it is text", s.name)
		case node.Shape == Mapping:
			d.fail(node, "%s takes one value, not a mapping; put it in quotes if it holds { or a colon", s.name)
		case node.Unresolved != nil:
			d.mistakes = append(d.mistakes, Mistake{node.Line, node.Column, node.Unresolved.Error()})
		default:
			if err := d.scalar(node, into, form, s); err != nil {
				d.fail(node, "%s: %v", s.name, err)
			}
		}
	}
}

func (d *decoder) list(node *Node, into reflect.Value, s setting) {
	items := node.Children
	if node.Shape != Sequence {
		items = []*Node{node}
	}
	if len(items) == 0 && s.required {
		d.fail(node, "%s needs at least one item", s.name)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	if slices.ContainsFunc(items[:max(0, len(items)-1)], cutAtComma) && into.Type().Elem() == reflect.TypeFor[Expr]() {
		d.fail(node, "YAML splits an expression in this list at its comma; put it in quotes")
		return
	}
	for i, item := range items {
		d.value(item, into.Index(i), s)
	}
}

func (d *decoder) entries(node *Node, into reflect.Value, s setting) {
	if !d.isMapping(node, s, "name: value") {
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Children), len(node.Children)))
	for i, child := range node.Children {
		if child.Key.Text == "" {
			d.fail(child, "%s holds a value without a name", s.name)
		}
		entry := s
		entry.name = child.Key.Written
		into.Index(i).Field(0).SetString(child.Key.Text)
		d.value(child, into.Index(i).Field(1), entry)
	}
}

func (d *decoder) fields(node *Node, into reflect.Value, parent setting) {
	settings := settingsOf(into.Type())
	names := make([]string, len(settings))
	for i, s := range settings {
		names[i] = s.name
	}
	if !d.isMapping(node, parent, names[0]+": …") {
		return
	}
	mistyped := map[string]bool{}
	for _, child := range node.Children {
		if name := child.Key.Text; !slices.Contains(names, name) {
			d.fail(child.Key, "unknown setting %s", unknown(child, names))
			meant, _ := suggest.Nearest(name, names)
			mistyped[meant] = true
		}
	}
	for _, s := range settings {
		field := into.FieldByIndex(s.index)
		switch child := node.Child(s.name); {
		case child != nil && (child.Shape != Empty || s.required):
			d.value(child, field, s)
		case s.required && !mistyped[s.name]:
			d.fail(node, "%s needs %q: %s", parent.name, s.name, strings.TrimSuffix(s.doc, "."))
		default:
			d.fallback(field, s)
		}
	}
}

// fallback gives an absent setting its default.
func (d *decoder) fallback(field reflect.Value, s setting) {
	switch {
	case s.fallback != "":
		d.value(&Node{Shape: Scalar, Text: s.fallback, Written: s.fallback}, field, s)
	case formOf(field.Type()) == formStruct:
		for _, inner := range settingsOf(field.Type()) {
			d.fallback(field.FieldByIndex(inner.index), inner)
		}
	}
}

func unknown(child *Node, names []string) string {
	name := child.Key.Written
	if base, ok := strings.CutSuffix(name, "_file"); ok && slices.Contains(names, base) {
		return `"` + name + `"; write ` + base + ": ${file:PATH}"
	}
	return `"` + name + `"` + suggest.Hint(name, names)
}

func (d *decoder) isMapping(node *Node, s setting, example string) bool {
	if node.Shape != Mapping && node.Shape != Empty {
		d.fail(node, "%s takes a mapping, such as {%s}", s.name, example)
		return false
	}
	for i, child := range node.Children {
		if node.inBraces && cutAtComma(child) && i+1 < len(node.Children) {
			d.fail(child, "inside braces YAML ends the value of %s at the comma; put the whole value in quotes", child.Key.Written)
			return false
		}
	}
	return true
}

// cutAtComma reports whether an unquoted value stops with a bracket still open.
func cutAtComma(node *Node) bool {
	return node.Shape == Scalar && !node.Quoted && strings.Count(node.Written, "(") > strings.Count(node.Written, ")")
}

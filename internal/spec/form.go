package spec

import "reflect"

// Field is a setting as a form shows it.
type Field struct {
	Name string `json:"name,omitempty"`
	// Type is one of the values of fieldTypes, or "secret" or "expression".
	Type     string   `json:"type"`
	Required bool     `json:"required,omitempty"`
	Default  string   `json:"default,omitempty"`
	Doc      string   `json:"doc,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	// Item is what a list or a map holds, and Fields what a group does.
	Item   *Field  `json:"item,omitempty"`
	Fields []Field `json:"fields,omitempty"`
}

var fieldTypes = map[form]string{
	formText: "text", formCustom: "text", formBool: "bool", formInt: "integer", formFloat: "number", formDuration: "duration",
	formLiteral: "value", formPath: "path", formFile: "file", formNode: "value", formList: "list", formMap: "map", formStruct: "group",
}

// Form describes the settings of a type.
func Form(t reflect.Type) Field { return setting{}.field(t) }

func (s setting) field(t reflect.Type) Field {
	form := formOf(t)
	f := Field{Name: s.name, Type: fieldTypes[form], Required: s.required, Default: s.fallback, Doc: s.doc}
	within := setting{choices: s.choices}
	switch {
	case form == formOptional:
		return s.field(t.Elem())
	case form == formList:
		f.Item = new(within.field(t.Elem()))
	case form == formMap:
		f.Item = new(within.field(t.Elem().Field(1).Type))
	case form == formStruct:
		for _, inner := range settingsOf(t) {
			f.Fields = append(f.Fields, inner.field(inner.goType))
		}
	case t == reflect.TypeFor[Secret](), t == reflect.TypeFor[Expr]():
		f.Type = TypeName(t)
	default:
		f.Choices = s.choices
	}
	return f
}

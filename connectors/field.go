package connectors

import (
	"slices"

	"gateway/internal/spec"
)

const timeField = "time"

// FieldName is what a server's value is called in an event, whose own time has the name "time".
func FieldName(name string) string {
	if name == timeField {
		return name + "_"
	}
	return name
}

// CheckFieldNames checks the names that a user has chosen in a source's `fields`.
func CheckFieldNames(names ...string) error {
	if slices.Contains(names, timeField) {
		return spec.Errorf("fields."+timeField, "%q is the time of each event; give this field another name", timeField)
	}
	return nil
}

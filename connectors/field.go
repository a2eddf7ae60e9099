package connectors

import (
	"slices"
	"strconv"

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

// Widen goes by way of the shortest decimal, so that a device's 0.1 does not become 0.10000000149.
func Widen(f float32) float64 {
	var digits [32]byte
	widened, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], float64(f), 'e', -1, 32)), 64)
	return widened
}

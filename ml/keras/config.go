package keras

import (
	"encoding/json"
	"regexp"

	"gateway/ml/graph"
)

const maxConfigSize = 4 << 20

// config is an object from a model's JSON description.
type config map[string]any

// pythonNumbers finds the words that Python writes and JSON lacks, and steps over strings.
var pythonNumbers = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|Infinity|NaN`)

func parseConfig(text []byte) config {
	if len(text) > maxConfigSize {
		graph.Refuse("%w: its description has more than %d MB", graph.ErrTooLarge, maxConfigSize>>20)
	}
	text = pythonNumbers.ReplaceAllFunc(text, func(match []byte) []byte {
		switch string(match) {
		case "Infinity":
			return []byte("1e300")
		case "NaN":
			return []byte("null")
		}
		return match
	})
	var c config
	if err := json.Unmarshal(text, &c); err != nil {
		graph.Refuse("the model's description is damaged: %w", err)
	}
	return c
}

func asConfig(v any) config {
	object, _ := v.(map[string]any)
	return object
}

// unwrap returns the content of a tuple or array that Keras 3 has wrapped in an object.
func unwrap(v any) any {
	switch c := asConfig(v); c.text("class_name") {
	case "__tuple__", "__numpy__", "__tensor__":
		return c.object("config")["value"]
	}
	return v
}

func (c config) object(key string) config { return asConfig(c[key]) }

func (c config) list(key string) []any {
	list, _ := unwrap(c[key]).([]any)
	return list
}

func (c config) text(key string) string {
	text, _ := c[key].(string)
	return text
}

func (c config) flag(key string, fallback bool) bool {
	if flag, ok := c[key].(bool); ok {
		return flag
	}
	return fallback
}

func (c config) number(key string, fallback float64) float64 {
	if number, ok := unwrap(c[key]).(float64); ok {
		return number
	}
	return fallback
}

// ints reads one whole number or any nesting of lists of them.
func (c config) ints(key string) []int {
	values, _ := array(c[key])
	ints := make([]int, len(values))
	for i, v := range values {
		if !(v >= -graph.MaxSize && v <= graph.MaxSize) {
			graph.Refuse("%s cannot be %v", key, v)
		}
		ints[i] = int(v)
	}
	return ints
}

func (c config) integer(key string, fallback int) int {
	if ints := c.ints(key); len(ints) > 0 {
		return ints[0]
	}
	return fallback
}

// array flattens a number or nested lists of numbers.
func array(v any) (values []float32, shape []int) {
	switch v := unwrap(v).(type) {
	case float64:
		return []float32{float32(v)}, nil
	case []any:
		for _, item := range v {
			var inner []float32
			inner, shape = array(item)
			values = append(values, inner...)
		}
		return values, append([]int{len(v)}, shape...)
	}
	return nil, nil
}

func constant(g *graph.Graph, v any) *graph.Value {
	values, shape := array(v)
	return g.Constant(graph.Float, values, shape...)
}

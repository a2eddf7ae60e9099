package ml

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"gateway/internal/spec"
)

// inputFields returns the fields that feed a model, in its order.
func (s *settings) inputFields(m *Model) ([]string, error) {
	fields, setting := s.Inputs, "inputs"
	if s.Order != nil {
		if fields != nil {
			return nil, spec.Errorf("order", "give either `inputs` or `order`, not both")
		}
		var err error
		if fields, err = readOrder(s.Order.Data); err != nil {
			return nil, spec.Errorf("order", `the file must look like {"order": ["temperature", "mass_flow"]}: %w`, err)
		}
		setting = "order"
	}
	names := m.featureNames()
	switch count := len(fields); {
	case count == 0 && names != nil:
		return names, nil
	case count == 0:
		return nil, spec.Errorf(setting, "name the model's inputs with `inputs` or `order`: it takes %s", m.Takes())
	case count == len(names):
		return matchNames(setting, fields, names)
	case count == m.Features(), count == m.layout.width(), count < m.layout.width() && s.Lists:
		return fields, nil
	case count < m.layout.width():
		return nil, spec.Errorf(setting, "the model takes %s, but `%s` names %d; if some of them are lists, add `lists: true`", m.Takes(), setting, count)
	}
	return nil, spec.Errorf(setting, "the model takes %s, but `%s` names %d", m.Takes(), setting, len(fields))
}

// Takes says in words what the model reads.
func (m *Model) Takes() string {
	takes := fmt.Sprintf("%d inputs", m.Features())
	if m.Features() == 1 {
		takes = "1 input"
	}
	if names := m.featureNames(); names != nil {
		takes += " (" + abridge(names) + ")"
	}
	if m.Steps() > 1 {
		takes += fmt.Sprintf(" from each of the latest %d events", m.Steps())
	}
	return takes
}

func readOrder(data []byte) ([]string, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	var file struct{ Order []string }
	if bytes.HasPrefix(data, []byte("[")) {
		err := json.Unmarshal(data, &file.Order)
		return file.Order, err
	}
	err := json.Unmarshal(data, &file)
	return file.Order, err
}

// featureNames returns the names of a model that has an input of its own for each feature.
func (m *Model) featureNames() []string {
	if len(m.Inputs) < 2 || len(m.Inputs) != m.Features() {
		return nil
	}
	names := make([]string, len(m.Inputs))
	for i, in := range m.Inputs {
		names[i] = in.Name
	}
	return names
}

// punctuation is what exporters replace by underscores in the names of columns.
var punctuation = regexp.MustCompile(`[^\pL\pN]`)

// matchNames puts fields that are called like the model's inputs into its order. Fields with
// other names count by position, unless that would feed one input from another's namesake.
func matchNames(setting string, fields, names []string) ([]string, error) {
	places := map[string]int{}
	for i, name := range names {
		places[punctuation.ReplaceAllString(name, "_")] = i
	}
	ordered, misplaced := make([]string, len(names)), -1
	for i, field := range fields {
		if place, ok := places[punctuation.ReplaceAllString(field, "_")]; ok {
			if ordered[place] = field; place != i {
				misplaced = i
			}
		}
	}
	switch {
	case !slices.Contains(ordered, ""):
		return ordered, nil
	case misplaced >= 0:
		return nil, spec.Errorf(setting, "%q stands where the model has its input %q; list the fields in its order: %s",
			fields[misplaced], names[misplaced], abridge(names))
	}
	return fields, nil
}

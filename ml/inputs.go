package ml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gateway/internal/spec"
)

// namedFields returns the input fields, and the setting that names them.
func (s *settings) namedFields() (fields []string, setting string, err error) {
	if s.Order == nil {
		return s.Inputs, "inputs", nil
	}
	if s.Inputs != nil {
		return nil, "", spec.Errorf("order", "give either `inputs` or `order`, not both")
	}
	if fields, err = readOrder(s.Order.Data); err != nil {
		return nil, "", spec.Errorf("order", `the file must look like {"order": ["temperature", "mass_flow"]}: %w`, err)
	}
	return fields, "order", nil
}

// matchFields checks that some fields can feed the model, and returns them in its order.
func (m *Model) matchFields(fields []string, lists bool) ([]string, error) {
	names, advice := m.featureNames(), ""
	switch count := len(fields); {
	case count == 0 && names != nil:
		return names, nil
	case count == 0:
		return nil, fmt.Errorf("name the fields that the model reads with `inputs` or `order`: it takes %s", m.takes())
	case count == len(names):
		return matchNames(fields, names)
	case count == m.Features(), count == m.layout.width(), count < m.layout.width() && lists:
		return fields, nil
	case count == m.Steps() && count > 1:
		advice = "; if its steps and features are the other way round, set `channels_first`"
	case count < m.Features():
		advice = "; if some of them are lists, add `lists: true`"
	}
	return nil, fmt.Errorf("the model takes %s, but is given %d%s", m.takes(), len(fields), advice)
}

// takes says in words what the model reads.
func (m *Model) takes() string {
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
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("save it as UTF-8: %w", err)
	}
	var file struct{ Order []string }
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		err = json.Unmarshal(data, &file.Order)
	} else {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && len(file.Order) == 0 {
		return nil, errors.New(`it names no fields under "order"`)
	}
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
func matchNames(fields, names []string) ([]string, error) {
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
		return nil, fmt.Errorf("%q stands where the model has its input %q; list the fields in its order: %s",
			fields[misplaced], names[misplaced], abridge(names))
	}
	return fields, nil
}

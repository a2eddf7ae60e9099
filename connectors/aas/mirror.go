package aas

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/internal/event"
)

// Bounds of the served shell.
const (
	maxSubmodels = 2_000
	maxElements  = 100_000
	maxIDShort   = 120
)

// mirror keeps a shell's submodels like the newest events.
type mirror struct {
	shell    *aas.Shell
	views    map[string]*view
	names    names
	elements int
}

// view is the submodel of one pipeline and key.
type view struct {
	*aas.Submodel
	places map[event.Name]int
	names  names
}

// names are the idShorts in use among siblings.
type names map[string]bool

var notInIDShort = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// idShort makes a name that versions 3.0 and 3.1 both allow.
func idShort(text string) string {
	name := notInIDShort.ReplaceAllString(text, "_")
	if name == "" || name[0] < 'A' || name[0] == '_' {
		name = "x" + name
	}
	if len(name) == 1 {
		name += "_"
	}
	return name[:min(len(name), maxIDShort)]
}

func (n names) add(text string) string {
	name := idShort(text)
	for number := 2; n[name]; number++ {
		name = idShort(text) + "_" + strconv.Itoa(number)
	}
	n[name] = true
	return name
}

func newMirror(shell *aas.Shell) *mirror {
	return &mirror{shell: shell, views: map[string]*view{}, names: names{}}
}

func (m *mirror) show(output *connectors.Output, p *plan) {
	v := m.view(output)
	if v == nil {
		p.fault("too many keys", fmt.Errorf("the shell has %d submodels already, one for each pipeline and key", maxSubmodels))
		return
	}
	p.written = true
	m.set(v, timeField, event.Time(output.Time), p)
	for _, field := range output.Fields {
		m.set(v, field.Name, field.Value, p)
	}
}

func (m *mirror) view(output *connectors.Output) *view {
	var tags []event.Field
	for _, field := range output.Fields {
		if field.Tag {
			tags = append(tags, field)
		}
	}
	slices.SortFunc(tags, func(a, b event.Field) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	id, name := m.shell.ID+":"+url.QueryEscape(output.Pipeline), output.Pipeline
	for _, tag := range tags {
		id, name = id+":"+url.QueryEscape(tag.Value.String()), name+"_"+tag.Value.String()
	}
	if m.views[id] == nil && len(m.views) < maxSubmodels {
		submodel := &aas.Submodel{ID: id, IDShort: m.names.add(name)}
		m.views[id] = &view{submodel, map[event.Name]int{}, names{}}
		m.shell.Submodels = append(m.shell.Submodels, submodel)
	}
	return m.views[id]
}

func (m *mirror) set(v *view, name event.Name, value event.Value, p *plan) {
	element, err := elementOf(value)
	if err != nil {
		p.fault("wrong type", fmt.Errorf("field %s: %w", name, err))
		return
	}
	i, known := v.places[name]
	if !known {
		if m.elements >= maxElements {
			p.fault("too many fields", fmt.Errorf("the shell has %d elements already", maxElements))
			return
		}
		i, v.places[name] = len(v.Elements), len(v.Elements)
		v.Elements = append(v.Elements, aas.Element{IDShort: v.names.add(name.String())})
		m.elements++
	}
	element.IDShort = v.Elements[i].IDShort
	v.Elements[i] = element
}

// elementOf makes a property, or a list of them. A list has one type, which is text if its items differ.
func elementOf(value event.Value) (aas.Element, error) {
	if value.Kind() != event.KindList {
		property := aas.Element{Kind: aas.KindProperty}
		err := property.Assign(value, time.UTC)
		return property, err
	}
	var itemType aas.Type
	for _, item := range value.List() {
		if itemType == "" && !item.Missing() {
			itemType = aas.TypeOf(item)
		} else if !item.Missing() && aas.TypeOf(item) != itemType {
			itemType = aas.String
		}
	}
	list := aas.Element{Kind: aas.KindList}
	for _, item := range value.List() {
		property := aas.Property("", cmp.Or(itemType, aas.String), "")
		if !item.Missing() {
			if err := property.Assign(item, time.UTC); err != nil {
				return list, err
			}
		}
		list.Children = append(list.Children, property)
	}
	return list, nil
}

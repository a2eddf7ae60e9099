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
	// shown counts the events, and displaced the views that had to make room.
	shown, displaced int
}

// view is the submodel of one pipeline and key.
type view struct {
	*aas.Submodel
	// Fields are the names of the elements' fields, and Shown the number of the last event.
	Fields []string
	Shown  int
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
	m.shown++
	v.Shown, p.written = m.shown, true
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
	if m.views[id] == nil {
		m.add(&view{Submodel: &aas.Submodel{ID: id, IDShort: m.names.add(name)}})
	}
	return m.views[id]
}

// add takes a new view, or one that was stored.
func (m *mirror) add(v *view) {
	if len(m.views) >= maxSubmodels {
		m.displaceOldest()
	}
	v.places, v.names = map[event.Name]int{}, names{}
	for i, field := range v.Fields {
		v.places[event.NewName(field)], v.names[v.Elements[i].IDShort] = i, true
	}
	m.views[v.ID], m.names[v.IDShort], m.shell.Submodels = v, true, append(m.shell.Submodels, v.Submodel)
	m.elements, m.shown = m.elements+len(v.Elements), max(m.shown, v.Shown)
}

func (m *mirror) displaceOldest() {
	var oldest *view
	for _, v := range m.views {
		if oldest == nil || v.Shown < oldest.Shown {
			oldest = v
		}
	}
	delete(m.views, oldest.ID)
	delete(m.names, oldest.IDShort)
	m.shell.Submodels = slices.DeleteFunc(m.shell.Submodels, func(s *aas.Submodel) bool { return s == oldest.Submodel })
	m.elements, m.displaced = m.elements-len(oldest.Elements), m.displaced+1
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
		v.Elements, v.Fields = append(v.Elements, aas.Element{IDShort: v.names.add(name.String())}), append(v.Fields, name.String())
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

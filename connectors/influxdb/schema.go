package influxdb

import (
	"cmp"
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gateway/connectors"
	"gateway/internal/event"
)

// Bounds on what is remembered of fields. Past them the server's answers teach the types again.
const (
	maxColumns = 20_000
	maxNotes   = 5_000
	noteCount  = "types noted"
)

// fieldType is a type of InfluxDB's. When the first values of a new field differ, the later type here wins.
type fieldType uint8

const (
	typeUnknown fieldType = iota
	typeString
	typeBoolean
	typeUnsigned
	typeInteger
	typeFloat
)

// typeNames are InfluxDB's own, and are stored in the notes.
var typeNames = []string{"", "string", "boolean", "unsigned", "integer", "float"}

func parseType(name string) fieldType {
	if name == "uinteger" {
		return typeUnsigned
	}
	return fieldType(max(0, slices.Index(typeNames, name)))
}

func typeOf(value event.Value) fieldType {
	switch value.Kind() {
	case event.KindFloat:
		return typeFloat
	case event.KindInt:
		return typeInteger
	case event.KindBool:
		return typeBoolean
	}
	return typeString
}

// column is a field or tag of one measurement.
type column struct {
	name event.Name
	// key is the name as line protocol, with its equals sign.
	key string
	// id sets the column apart from its neighbours in the measurement.
	id uint64
	// listed says that the `tags` setting names it.
	listed bool
	holds  fieldType
	// settled says that the server has the type, so that it cannot change.
	settled bool
	// items are the columns of a list's items.
	items []*column
	of    *measurement
}

type measurement struct {
	name, key string
	columns   map[event.Name]*column
	// recent is the columns of the last event, which the next is likely to have too.
	recent []*column
}

// schema is what is known of the measurements and their fields' types.
type schema struct {
	settings *settings
	notes    *connectors.Notes
	seed     maphash.Seed

	measurements map[string]*measurement
	columns      int
	// unsettled are the columns whose type the batch under way proposes.
	unsettled []*column
}

func newSchema(s *settings, notes *connectors.Notes) *schema {
	return &schema{settings: s, notes: notes, seed: maphash.MakeSeed(), measurements: map[string]*measurement{}}
}

// begin forgets the proposals of a batch that did not arrive.
func (s *schema) begin() {
	s.withdraw(0)
	if s.columns > maxColumns {
		clear(s.measurements)
		s.columns = 0
	}
}

func (s *schema) measurement(pipeline string) *measurement {
	name := cmp.Or(s.settings.Measurement, pipeline)
	m := s.measurements[name]
	if m == nil {
		m = &measurement{name: name, key: measurementKey(name), columns: map[event.Name]*column{}}
		s.measurements[name] = m
	}
	return m
}

// columnsOf returns the column of each field, valid until the next call.
func (s *schema) columnsOf(m *measurement, fields []event.Field) []*column {
	for i := range fields {
		if i == len(m.recent) {
			m.recent = append(m.recent, s.column(m, fields[i].Name))
		} else if m.recent[i].name != fields[i].Name {
			m.recent[i] = s.column(m, fields[i].Name)
		}
	}
	return m.recent[:len(fields)]
}

func (s *schema) column(m *measurement, name event.Name) *column {
	c := m.columns[name]
	if c == nil {
		c = &column{
			name: name, key: columnKey(name.String()), id: uint64(len(m.columns)), of: m,
			listed: slices.Contains(s.settings.Tags, name.String()),
		}
		c.holds = parseType(s.notes.Get(s.noteKey(c)))
		c.settled = c.holds != typeUnknown
		m.columns[name] = c
		s.columns++
	}
	return c
}

func (s *schema) item(list *column, index int) *column {
	for len(list.items) <= index {
		name := event.NewName(list.name.String() + "." + strconv.Itoa(len(list.items)))
		list.items = append(list.items, s.column(list.of, name))
	}
	return list.items[index]
}

func (s *schema) isTag(c *column, field *event.Field) bool {
	return c.listed || field.Tag && s.settings.Tags == nil
}

func (s *schema) propose(c *column, holds fieldType) {
	if c.holds == typeUnknown {
		s.unsettled = append(s.unsettled, c)
	}
	c.holds = holds
}

// withdraw takes back all proposals but the first few.
func (s *schema) withdraw(keep int) {
	for _, c := range s.unsettled[keep:] {
		if !c.settled {
			c.holds = typeUnknown
		}
	}
	s.unsettled = s.unsettled[:keep]
}

// settle keeps the types of a batch that has arrived.
func (s *schema) settle() {
	for _, c := range s.unsettled {
		s.fix(c, c.holds)
	}
}

func (s *schema) fix(c *column, holds fieldType) {
	c.holds, c.settled = holds, true
	key := s.noteKey(c)
	if s.notes.Get(key) == "" {
		count, _ := strconv.Atoi(s.notes.Get(noteCount))
		if count >= maxNotes {
			return
		}
		s.notes.Set(noteCount, strconv.Itoa(count+1))
	}
	s.notes.Set(key, typeNames[holds])
}

func (s *schema) noteKey(c *column) string {
	return strings.Join([]string{"type", s.settings.Database + s.settings.Bucket, c.of.key, c.key}, " ")
}

// The ways in which servers name a field's type: 1.x and 2.x, then 3.
var conflicts = []*regexp.Regexp{
	regexp.MustCompile(`input field "(?P<field>.*?)" on measurement "(?P<measurement>.*?)" is type \w+, already exists as type (?P<type>\w+)`),
	regexp.MustCompile(`for column '(?P<field>.*?)', expected iox::column_type::field::(?P<type>\w+)(?P<measurement>)`),
}

// learn takes the types out of a refusal, and reports whether any was news.
func (s *schema) learn(message string) (learned bool) {
	for _, conflict := range conflicts {
		for _, match := range conflict.FindAllStringSubmatch(message, -1) {
			part := func(name string) string { return match[conflict.SubexpIndex(name)] }
			c, holds := s.find(part("measurement"), part("field")), parseType(part("type"))
			if c != nil && holds != typeUnknown && holds != c.holds {
				s.fix(c, holds)
				learned = true
			}
		}
	}
	return learned
}

// find returns the column that a server means, unless that is in doubt. The
// measurement may be unnamed; then a column with a new type is the likelier one.
func (s *schema) find(measurement, field string) *column {
	var found []*column
	for _, m := range s.measurements {
		if c := m.columns[event.NewName(field)]; c != nil && (measurement == "" || m.name == measurement) {
			found = append(found, c)
		}
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(c *column) bool { return c.settled || c.holds == typeUnknown })
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

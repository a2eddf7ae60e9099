package influxdb

import (
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"gateway/connectors"
	"gateway/internal/event"
)

// maxSpread is the longest list whose items become fields of their own. A longer one is stored as JSON.
const maxSpread = 100

// marker is the field of an event that has only tags, since a point needs one.
var marker = event.NewName("event")

// line is one event as line protocol.
type line struct {
	event      int
	time       int64
	start, end int
	// cellsEnd is where its cells end. They start where the previous line's end.
	cellsEnd int
	// fault is set once the server has refused the line.
	fault *connectors.Fault
}

// batch is the body of a request, and what is in it. Its memory is reused.
type batch struct {
	body  []byte
	lines []line
	cells []cell
	// events is how many outputs it covers: its lines, and those rejected.
	events             int
	rejected, setAside []connectors.Refusal

	schema *schema
	// retyped says that a proposed type has changed, so that earlier lines are wrong.
	retyped bool
	// point identifies the series and time of the line under way.
	point   uint64
	tags    []int
	scratch []byte
}

// encode takes outputs until the body would be larger than size, but at least one.
func (b *batch) encode(schema *schema, outputs []connectors.Output, size int) {
	schema.begin()
	b.schema = schema
	for b.retyped = true; b.retyped; {
		b.body, b.lines, b.cells = b.body[:0], b.lines[:0], b.cells[:0]
		b.rejected, b.setAside, b.retyped = nil, nil, false
		b.fill(outputs, size)
	}
}

func (b *batch) fill(outputs []connectors.Output, size int) {
	var m *measurement
	for b.events = 0; b.events < len(outputs); b.events++ {
		output := &outputs[b.events]
		if m == nil || output.Pipeline != outputs[b.events-1].Pipeline {
			m = b.schema.measurement(output.Pipeline)
		}
		start, cells, setAside, proposed := len(b.body), len(b.cells), len(b.setAside), len(b.schema.unsettled)
		stored := b.appendLine(m, &output.Event)
		if stored && (len(b.body) <= size || len(b.lines) == 0) {
			b.lines = append(b.lines, line{event: b.events, time: output.Time, start: start, end: len(b.body), cellsEnd: len(b.cells)})
			continue
		}
		if !stored {
			b.rejected = append(b.rejected, b.setAside[setAside])
		}
		b.body, b.cells, b.setAside = b.body[:start], b.cells[:cells], b.setAside[:setAside]
		if stored {
			b.schema.withdraw(proposed)
			return
		}
	}
}

// appendLine reports false if every value of the event was set aside.
func (b *batch) appendLine(m *measurement, e *event.Event) bool {
	columns := b.schema.columnsOf(m, e.Fields)
	start, setAside := len(b.body), len(b.setAside)
	b.body = append(b.body, m.key...)
	b.appendTags(columns, e.Fields)
	b.point = pointID(maphash.Bytes(b.schema.seed, b.body[start:]), e.Time)
	fields := len(b.body)
	for i, c := range columns {
		if field := &e.Fields[i]; !b.schema.isTag(c, field) {
			b.appendField(c, field.Value)
		}
	}
	if len(b.body) == fields && len(b.setAside) == setAside {
		b.appendField(b.schema.column(m, marker), event.Bool(true))
	}
	if len(b.body) == fields {
		return false
	}
	b.body[fields] = ' '
	b.body = append(strconv.AppendInt(append(b.body, ' '), e.Time, 10), '\n')
	return true
}

// appendTags writes them in order, which spares the server a sort and gives a series one spelling.
func (b *batch) appendTags(columns []*column, fields []event.Field) {
	b.tags = b.tags[:0]
	for i, c := range columns {
		if b.schema.isTag(c, &fields[i]) {
			b.tags = append(b.tags, i)
		}
	}
	if len(b.tags) > 1 {
		slices.SortFunc(b.tags, func(i, j int) int { return strings.Compare(columns[i].key, columns[j].key) })
	}
	for _, i := range b.tags {
		if text := b.textOf(fields[i].Value); text != "" {
			b.body = appendEscaped(append(append(b.body, ','), columns[i].key...), text, true)
		}
	}
}

// textOf spells out a value. The result is valid until the next call.
func (b *batch) textOf(value event.Value) string {
	if value.Kind() == event.KindText {
		return value.Text()
	}
	b.scratch = value.AppendText(b.scratch[:0])
	return unsafe.String(unsafe.SliceData(b.scratch), len(b.scratch))
}

func (b *batch) appendField(c *column, value event.Value) {
	if items := value.List(); value.Missing() || value.Kind() == event.KindList && len(items) <= maxSpread {
		for i, item := range items {
			b.appendField(b.schema.item(c, i), item)
		}
		return
	}
	if !c.settled && (c.holds == typeUnknown || typeOf(value) > c.holds && !fits(value, c.holds)) {
		b.retyped = b.retyped || c.holds != typeUnknown
		b.schema.propose(c, typeOf(value))
	}
	if typeOf(value) != c.holds && !fits(value, c.holds) {
		b.setAside = append(b.setAside, connectors.Refusal{Index: b.events, Fault: misfit(c, value)})
		return
	}
	b.body = append(append(b.body, ','), c.key...)
	var content uint64
	switch c.holds {
	case typeString:
		text := b.textOf(value)
		b.body, content = appendQuoted(b.body, text), maphash.String(b.schema.seed, text)
	case typeInteger, typeUnsigned:
		whole, _ := value.Integer()
		b.body, content = append(strconv.AppendInt(b.body, whole, 10), typeNames[c.holds][0]), uint64(whole)
	default:
		number, _ := value.Number()
		b.body, content = value.AppendText(b.body), math.Float64bits(number)
	}
	b.cells = append(b.cells, cell{reading{b.point + c.id, content}, c})
}

// fits reports whether a value converts to another type with nothing lost.
func fits(value event.Value, into fieldType) bool {
	if value.Kind() != event.KindFloat && value.Kind() != event.KindInt {
		return false
	}
	whole, isWhole := value.Integer()
	switch into {
	case typeFloat:
		back, exact := event.Float(float64(whole)).Integer()
		return exact && back == whole
	case typeUnsigned:
		return isWhole && whole >= 0
	}
	return into == typeInteger && isWhole
}

func misfit(c *column, value event.Value) connectors.Fault {
	return connectors.Fault{Reason: "wrong type", Detail: fmt.Sprintf(
		"field %q of measurement %q has the type %s in InfluxDB, which cannot hold the %s %.80s; "+
			"fix its type with the source's `types`, or give it another name with `rename`",
		c.name, c.of.name, typeNames[c.holds], value.Kind(), value.AppendJSON(nil))}
}

func (b *batch) outcome() connectors.Outcome {
	outcome := connectors.Outcome{Done: b.events, Rejected: b.rejected, SetAside: b.setAside}
	var refused map[int]bool
	for i := range b.lines {
		if l := &b.lines[i]; l.fault != nil {
			if refused == nil {
				refused = map[int]bool{}
			}
			refused[l.event] = true
			outcome.Rejected = append(outcome.Rejected, connectors.Refusal{Index: l.event, Fault: *l.fault})
		}
	}
	outcome.SetAside = slices.DeleteFunc(outcome.SetAside, func(r connectors.Refusal) bool { return refused[r.Index] })
	return outcome
}

package decode

import (
	"errors"
	"strings"
	"unicode/utf8"

	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/wildcard"
)

// The caches are emptied at these sizes, so that senders cannot make them grow without end.
const (
	maxColumnBytes = 8 << 20
	columnOverhead = 160
	maxTexts       = 50_000
	maxCachedText  = 48
)

// maxAsides is how many of an event's left-out values are described one by one.
const maxAsides = 1000

// renamedTime is the name of a field called `time` that is not the event's time.
const renamedTime = "source_time"

// role is what becomes of a field's values.
type role uint8

const (
	asItComes role = iota
	asInt
	asFloat
	asBool
	asText
	asTime
	asList
	asEventTime
	asEventDate
)

var roles = map[string]role{
	"int": asInt, "float": asFloat, "bool": asBool, "text": asText, "string": asText, "time": asTime, "list": asList,
}

// column is all that is known of one name.
type column struct {
	path string
	name event.Name
	role role
	// next followed this column last time. Messages mostly keep their order, which saves a look-up.
	next *column
	// The event numbered stamp holds the field at index.
	stamp uint64
	index int
	// advised is set once a warning has spoken of the column.
	advised bool
	// escaped says that JSON cannot spell the name as it is.
	escaped bool
}

// builder puts events together, for every format.
type builder struct {
	settings Settings
	health   health.Reporter
	times    timeReader
	watch    clockWatch
	// inFile is set for the records of a file, which have no time of arrival.
	inFile bool

	columns     map[string]*column
	columnBytes int
	first       column // its next is a message's first column
	previous    *column
	texts       map[string]string
	advice      int

	out            Output
	topic          *topic
	events, values int // of this message so far

	event event.Event
	order fieldOrder
	// stamp numbers the events. Fields stamped shared belong to the envelope of several.
	stamp, shared      uint64
	timeText, dateText []byte
	asides             []*fault
}

// column returns the column of a flattened name.
func (b *builder) column(path []byte) *column {
	c := b.previous.next
	if c == nil || c.path != string(path) {
		if c = b.columns[string(path)]; c == nil {
			c = b.named(string(path))
		}
		b.previous.next = c
	}
	b.previous = c
	return c
}

// named is column for a name that is a string.
func (b *builder) named(path string) *column {
	if c := b.columns[path]; c != nil {
		return c
	}
	var c *column
	switch role := b.roleOf(path); {
	case path == "":
		c = b.named("_")
	case !utf8.ValidString(path):
		c = b.named(strings.ToValidUTF8(path, "\uFFFD"))
	case path == "time" && role != asEventTime && role != asEventDate:
		c = b.named(renamedTime)
	default:
		c = &column{path: path, name: event.NewName(path), role: role, escaped: strings.ContainsFunc(path, needsEscape)}
	}
	b.columns[path] = c
	b.columnBytes += columnOverhead + 2*len(path)
	return c
}

func (b *builder) roleOf(path string) role {
	is := func(name string) bool {
		return name != "" && (path == name || b.inFile && strings.EqualFold(path, name))
	}
	switch {
	case is(b.settings.Time):
		return asEventTime
	case is(b.settings.Date):
		return asEventDate
	}
	found := asItComes
	for _, entry := range b.settings.Types {
		if is(entry.Name) {
			return roles[entry.Value]
		}
		if found == asItComes && wildcard.Match(entry.Name, path) {
			found = roles[entry.Value]
		}
	}
	return found
}

// intern returns text as a string, without allocating for one that keeps coming.
func (b *builder) intern(text []byte) string {
	if known, ok := b.texts[string(text)]; ok {
		return known
	}
	made := string(text)
	if !utf8.ValidString(made) {
		return strings.ToValidUTF8(made, "\uFFFD")
	}
	if len(made) <= maxCachedText {
		if len(b.texts) >= maxTexts {
			clear(b.texts)
		}
		b.texts[made] = made
	}
	return made
}

// begin starts an event, with the topic's fields.
func (b *builder) begin() {
	b.stamp++
	b.shared = b.stamp
	b.event.Reset(event.NoTime)
	b.order.present = b.order.present[:0]
	b.previous, b.timeText, b.dateText, b.asides = &b.first, b.timeText[:0], b.dateText[:0], b.asides[:0]
	for _, field := range b.topic.fields {
		b.tag(field.column, field.text)
	}
}

// put adds a field. Of two with one name the later wins, but a tag gives way to none.
func (b *builder) put(c *column, value event.Value) {
	switch {
	case value.Missing():
	case c.stamp != b.stamp && c.stamp != b.shared:
		c.stamp, c.index = b.stamp, len(b.event.Fields)
		b.order.present = append(b.order.present, c)
		// Filling it in place saves a copy for each field.
		b.event.Fields = append(b.event.Fields, event.Field{})
		field := &b.event.Fields[c.index]
		field.Name, field.Value = c.name, value
	case !b.event.Fields[c.index].Tag:
		b.event.Fields[c.index].Value = value
	case b.event.Fields[c.index].Value.String() != value.String():
		b.put(b.named("payload."+c.path), value)
	}
}

// tag adds a text that tells series apart.
func (b *builder) tag(c *column, text string) {
	count := len(b.event.Fields)
	if c.role == asItComes {
		b.put(c, event.Text(text))
	} else {
		b.convert(c, []byte(text))
	}
	if len(b.event.Fields) > count {
		b.event.Fields[count].Tag = true
	}
}

func (b *builder) setAside(reason, format string, args ...any) {
	if len(b.asides) < maxAsides {
		b.asides = append(b.asides, faultf(reason, format, args...))
	} else {
		b.asides = append(b.asides, &fault{reason, "one of many in its message"})
	}
}

func (b *builder) reportAsides() {
	for _, aside := range b.asides {
		b.out.SetAside(aside.reason, aside.detail)
	}
	b.asides = b.asides[:0]
}

// advise warns once of a column that is probably not read as its owner expects.
func (b *builder) advise(c *column, format string, args ...any) {
	const mostAdvice = 5
	c.advised = true
	if b.advice++; b.advice <= mostAdvice {
		b.health.Warn("type of "+c.path, format, args...)
	}
}

var (
	errTooManyFields = faultf(reasonTooLarge, "an event has more than the limit of %d fields; keep a long array whole with `types: {NAME: list}`, or split it with `each`", maxFields)
	errTooManyValues = faultf(reasonTooLarge, "the message has more than the limit of %d events or %d values; the rest of it is left out", maxEvents, maxValues)
)

// emit finishes the event. An event with a bad time is rejected; an error ends the whole message.
func (b *builder) emit() error {
	b.events++
	b.values += len(b.event.Fields) + len(b.asides)
	if err := b.withinLimits(); err != nil {
		return err
	}
	if err := b.settleTime(); err != nil {
		b.out.Reject(reasonBadTime, err.Error())
		return nil // the message's other events go on
	}
	b.reportAsides()
	b.out.Event(&b.event)
	return nil
}

func (b *builder) withinLimits() error {
	switch {
	case len(b.event.Fields) > maxFields:
		return errTooManyFields
	case b.events > maxEvents || b.values > maxValues:
		return errTooManyValues
	}
	return nil
}

func (b *builder) reject(err error) {
	if known, ok := errors.AsType[*fault](err); ok {
		b.out.Reject(known.reason, known.detail)
	} else {
		b.out.Reject(reasonMalformed, err.Error())
	}
}

// settleTime reads the event's time from the text that was noted for it.
func (b *builder) settleTime() error {
	b.times.zoneless = false
	if len(b.timeText) > 0 {
		text := b.timeText
		if len(b.dateText) > 0 {
			b.dateText = append(append(b.dateText, ' '), text...)
			text = b.dateText
		}
		var err error
		if b.event.Time, err = b.times.read(text); err != nil {
			return err
		}
	}
	switch timed := b.event.Time != event.NoTime; {
	case !b.inFile:
		b.watchClock()
	case timed:
		b.times.follow(b.event.Time)
	case b.settings.Time != "":
		return faultf(reasonBadTime, "it has no time in %q%s", b.settings.Time, b.timeHint())
	}
	return nil
}

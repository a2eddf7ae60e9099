// Package decode turns the payloads of devices and the files of people into events.
package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/health"
)

// MaxMessageSize is the largest message, or record of a file, in bytes.
const MaxMessageSize = 4 << 20

// Further limits on one message or record.
const (
	maxDepth    = 32
	maxName     = 512
	maxFields   = 20_000
	maxEvents   = 50_000
	maxValues   = 500_000
	maxBareText = 4096
)

// The reasons under which messages and values are counted.
const (
	reasonMalformed    = "cannot be decoded"
	reasonTooLarge     = "too large"
	reasonBadTime      = "bad time"
	reasonInvalid      = "invalid value"
	reasonWrongType    = "wrong type"
	reasonBadStatus    = "bad status"
	reasonUnknownAlias = "unknown alias"
)

// Options are a decoder's surroundings.
type Options struct {
	// Zone is for times without one, unless the settings name another. Nil is UTC.
	Zone *time.Location
	// Topics are patterns such as plant/{machine}/+/#.
	Topics []string
	Health health.Reporter
}

// Output takes what comes of a message.
type Output interface {
	// Event takes an event, which it may change but not keep.
	Event(e *event.Event)
	// Reject says that the message, or one of its events, is unusable.
	Reject(reason, detail string)
	// SetAside says that one value was left out of the next event.
	SetAside(reason, detail string)
	// Reply asks for a message to be published.
	Reply(topic string, payload []byte)
}

// fault is why something cannot be used.
type fault struct {
	reason, detail string
}

func (f *fault) Error() string { return f.detail }

func faultf(reason, format string, args ...any) *fault {
	return &fault{reason, fmt.Sprintf(format, args...)}
}

// excerpt quotes the start of what could not be read.
func excerpt(text []byte) string {
	const shown = 60
	if len(text) > shown {
		return fmt.Sprintf("%q…", text[:shown])
	}
	return fmt.Sprintf("%q", text)
}

// Decoder decodes the messages of one source. It belongs to one goroutine.
type Decoder struct {
	builder
	format    string
	topics    topics
	json      jx.Decoder
	path      []byte // the flattened name of the JSON value being read
	leaves    int    // the JSON values of this event so far
	array     array
	around    event.Event // the fields of the envelope around array
	table     table
	sparkplug *sparkplug
}

// New makes a decoder. It reports mistakes in the settings through spec.Errorf.
func New(s *Settings, o Options) (*Decoder, error) {
	d := &Decoder{format: cmp.Or(s.Format, formatAuto)}
	d.settings, d.health = *s, o.Health
	d.columns, d.texts = map[string]*column{}, map[string]string{}
	if err := errors.Join(s.check(), d.times.configure(s, o.Zone), d.topics.configure(o.Topics)); err != nil {
		return nil, err
	}
	if d.format == formatAuto && (s.Columns != nil || s.Separator != "") {
		d.format = formatCSV
	}
	if d.format == formatSparkplug || d.format == formatAuto && d.topics.mayStartWith(sparkplugNamespace) {
		d.sparkplug = &sparkplug{nodes: map[string]*edgeNode{}}
	}
	return d, nil
}

// Stateful reports whether the decoder has anything to save. The answer never changes.
func (d *Decoder) Stateful() bool { return d.sparkplug != nil }

// Save writes what the decoder has learnt from earlier messages.
func (d *Decoder) Save(w *codec.Writer) {
	if d.Stateful() {
		d.sparkplug.save(w)
	}
}

// Load restores what Save wrote.
func (d *Decoder) Load(r *codec.Reader) {
	if d.Stateful() {
		d.sparkplug.load(r)
	}
}

// Decode hands a message's events to out. A message that holds no readings, such as a command, yields nothing.
func (d *Decoder) Decode(topic string, payload []byte, arrival int64, out Output) {
	d.start(out)
	d.times.near = arrival
	d.topic = d.topics.resolve(topic, &d.builder)
	if err := d.message(payload); err != nil {
		d.reject(err)
	}
}

// start prepares for a message, or for a record of a file.
func (d *Decoder) start(out Output) {
	d.out, d.events, d.values = out, 0, 0
	if d.columnBytes > maxColumnBytes {
		clear(d.columns)
		clear(d.topics.known)
		d.columnBytes, d.first.next = 0, nil
		d.nameColumns()
	}
}

var byteOrderMark = []byte("\uFEFF")

func (d *Decoder) message(payload []byte) error {
	if len(payload) > MaxMessageSize {
		return errTooLong
	}
	if d.sparkplug != nil && d.topic.address != nil {
		return d.sparkplugMessage(payload)
	}
	// Firmware written in C often sends a string's closing zero too, or all of its buffer.
	for len(payload) > 0 && payload[len(payload)-1] == 0 {
		payload = payload[:len(payload)-1]
	}
	payload = bytes.TrimPrefix(payload, byteOrderMark)
	text := bytes.TrimSpace(payload)
	switch {
	case len(text) == 0:
		return nil
	case d.format == formatCSV && text[0] != '{':
		return d.csvMessage(payload)
	case d.format == formatLine && text[0] != '{':
		return d.lineProtocol(text)
	case text[0] == '{' || text[0] == '[' && (d.format != formatAuto || startsArray(text)):
		if d.format != formatAuto && d.format != formatJSON {
			return d.mismatch("JSON", formatJSON)
		}
		return d.jsonMessage(text)
	case d.format == formatAuto && looksLikeLineProtocol(text):
		return d.lineProtocol(text)
	case d.format == formatJSON && !jx.Valid(text):
		return d.mismatch("not JSON", formatAuto)
	}
	return d.bare(text)
}

var errTooLong = faultf(reasonTooLarge, "it is longer than the limit of %d MB", MaxMessageSize>>20)

// startsArray tells JSON from a text such as "[warn] door open".
func startsArray(text []byte) bool {
	rest := bytes.TrimSpace(text[1:])
	return len(rest) == 0 || bytes.IndexByte([]byte(`{["-0123456789`), rest[0]) >= 0 || text[len(text)-1] == ']' && jx.Valid(text)
}

func (d *Decoder) mismatch(found, format string) error {
	return faultf(reasonMalformed, "the message on %s is %s, but the source has `format: %s`; write `format: %s`",
		d.topic.text, found, d.format, format)
}

// bare decodes a payload that is one value, and names it from the topic.
func (d *Decoder) bare(text []byte) error {
	quoted := text[0] == '"' && jx.Valid(text)
	switch {
	case quoted:
		d.json.ResetBytes(text)
		text, _ = d.json.StrBytes()
	case bytes.ContainsAny(text, "\r\n"):
		return faultf(reasonMalformed, "the message on %s has several lines; if it is a table, write `format: csv`", d.topic.text)
	case len(text) > maxBareText:
		return faultf(reasonTooLarge, "the text on %s is longer than %d bytes", d.topic.text, maxBareText)
	case !isReadable(text):
		return faultf(reasonMalformed, "the message on %s is neither JSON nor a number or words: %s", d.topic.text, excerpt(text))
	}
	d.begin()
	// A device marks no thousands: 10,200,300 is a colour, and 10.100.200 a version.
	isText := quoted || bytes.Count(text, []byte(","))+bytes.Count(text, []byte(".")) > 1 && decimalMarks[d.settings.Decimal] == 0
	c := d.named(d.topic.bareName(text, isText))
	if isText || isNoValue(text) {
		d.text(c, text)
	} else {
		d.cell(c, text, cellStyle{decimal: decimalMarks[d.settings.Decimal]})
	}
	if len(d.event.Fields) == len(d.topic.fields) {
		d.reportAsides()
		return nil
	}
	return d.emit()
}

// isReadable tells words and numbers from noise and binary data.
func isReadable(text []byte) bool {
	return utf8.Valid(text) &&
		bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) &&
		!bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' })
}

package decode

import (
	"bytes"
	"math"
	"regexp"
	"strconv"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"gateway/internal/event"
)

// lineStart matches a measurement, its tags, and the start of a first field.
var lineStart = regexp.MustCompile(`^(?:\s*#.*\n)*\s*(?:[^\s\\,]|\\.)+(?:,(?:[^\s\\,=]|\\.)+=(?:[^\s\\,]|\\.)+)* +(?:[^\s\\,=]|\\.)+=(?:"|(?:[-+.\deE]+[iu]?|(?i:t|true|f|false))(?:$|[,\r\n]| +-?\d+\s*(?:$|\n)))`)

func looksLikeLineProtocol(text []byte) bool {
	// Most lines show what they are by parsing, which is quicker than the pattern.
	// In "t=21 h=40" the first reading must not pass for a measurement.
	equals := bytes.IndexByte(text, '=')
	return equals > 0 && bytes.ContainsAny(text[:equals], ", ") && bytes.IndexByte(text, ' ') > 0 &&
		(firstLineParses(text) || lineStart.Match(text[:min(len(text), maxBareText)]))
}

func firstLineParses(text []byte) bool {
	in := lineprotocol.NewDecoderWithBytes(text)
	if !in.Next() {
		return false
	}
	if key, _, err := in.NextField(); key == nil || err != nil {
		return false
	}
	_, err := in.TimeBytes()
	return err == nil
}

// lineProtocol decodes InfluxDB's line protocol. A bad line costs only itself.
func (d *Decoder) lineProtocol(text []byte) error {
	for in := lineprotocol.NewDecoderWithBytes(text); in.Next(); {
		d.begin()
		if err := d.point(in); err != nil {
			d.events++
			d.reject(faultf(reasonMalformed, "broken line protocol: %v", err))
		} else if err := d.emit(); err != nil {
			return err
		}
		if err := d.withinLimits(); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) point(in *lineprotocol.Decoder) error {
	measurement, err := in.Measurement()
	if err != nil {
		return err
	}
	d.tagIfGiven("measurement", measurement)
	for len(d.event.Fields) <= maxFields {
		key, value, err := in.NextTag()
		if err != nil {
			return err
		}
		if key == nil {
			break
		}
		d.tag(d.column(key), d.intern(value))
	}
	for len(d.event.Fields) <= maxFields {
		key, kind, value, err := in.NextFieldBytes()
		if err != nil {
			return err
		}
		if key == nil {
			break
		}
		if err := d.lineField(d.column(key), kind, value); err != nil {
			return err
		}
	}
	timestamp, err := in.TimeBytes()
	if len(d.timeText) == 0 {
		d.noteTime(timestamp)
	}
	return err
}

func (d *Decoder) lineField(c *column, kind lineprotocol.ValueKind, text []byte) error {
	switch kind {
	case lineprotocol.String:
		d.text(c, text)
		return nil
	case lineprotocol.Float:
		if number, ok := parseNumber(text); ok && number.Kind() == event.KindFloat {
			d.typed(c, number)
			return nil
		}
	}
	value, err := lineprotocol.NewValueFromBytes(kind, text)
	switch {
	case err != nil:
	case kind == lineprotocol.Float:
		d.typed(c, event.Float(value.FloatV()))
	case kind == lineprotocol.Int:
		d.typed(c, event.Int(value.IntV()))
	case kind == lineprotocol.Uint:
		d.typed(c, unsigned(value.UintV()))
	default:
		d.typed(c, event.Bool(value.BoolV()))
	}
	return err
}

// unsigned keeps a number exact: as text, if it is too large for an integer.
func unsigned(n uint64) event.Value {
	if n > math.MaxInt64 {
		return event.Text(strconv.FormatUint(n, 10))
	}
	return event.Int(int64(n))
}

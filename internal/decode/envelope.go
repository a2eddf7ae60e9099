package decode

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"

	"gateway/internal/event"
)

// array is a part of a JSON message that holds its readings. It is read after
// the envelope around it, whose fields may come before or behind.
type array struct {
	kind arrayKind
	text []byte
	// afterPayload says that a PubSub payload may have come before the writer that shows it to be one.
	afterPayload bool
}

type arrayKind int

const (
	noArray arrayKind = iota
	chosenArray
	kepwareArray
	pubSubMessage
)

// labels are the keys of a reading such as {"id": "Speed", "v": 12}.
type labels struct {
	name, value, quality, time string
}

var kepwareLabels = labels{name: "id", value: "v", quality: "q", time: "t"}

func (d *Decoder) labels() labels {
	return labels{name: d.settings.NameFrom, value: d.settings.ValueFrom, quality: d.settings.QualityFrom}
}

// takeArray puts the next value by for later, if it holds the message's readings.
func (d *Decoder) takeArray(in *jx.Decoder, depth int) (taken bool, err error) {
	if d.array.kind != noArray || d.stamp != d.shared {
		return false, nil
	}
	var kind arrayKind
	switch path, each := d.path, d.settings.Each; {
	case each != "" && string(path) == each:
		kind = chosenArray
	case each != "" || depth != 1:
	case string(path) == "values" && firstHas(in, "id", "v", "q"):
		kind = kepwareArray
	case string(path) == "Messages" && (firstHas(in, "Payload") || firstHas(in, writerID)):
		kind = pubSubMessage
	case string(path) == "Payload" || string(path) == "MetaData":
		if d.array.afterPayload = true; d.holds(writerID) {
			kind = pubSubMessage
		}
	}
	if kind == noArray {
		return false, nil
	}
	text, err := in.Raw()
	d.array = array{kind: kind, text: text}
	return true, err
}

func (d *Decoder) holds(name string) bool {
	c := d.columns[name]
	return c != nil && c.stamp == d.stamp
}

// firstHas reports whether an array follows whose first element has all the keys. It reads nothing.
func firstHas(in *jx.Decoder, keys ...string) bool {
	ahead := *in
	items, err := ahead.ArrIter()
	if err != nil || !items.Next() {
		return false
	}
	found := 0
	err = ahead.ObjBytes(func(in *jx.Decoder, key []byte) error {
		if slices.Contains(keys, string(key)) {
			found++
		}
		return in.Skip()
	})
	return err == nil && found >= len(keys)
}

// eachObject calls do for each element of an array, or once for anything else.
func eachObject(text []byte, do func(object []byte) error) error {
	var in jx.Decoder
	in.ResetBytes(text)
	if in.Next() != jx.Array {
		return do(text)
	}
	return in.Arr(func(in *jx.Decoder) error {
		element, err := in.Raw()
		if err != nil {
			return err
		}
		return do(bytes.TrimSpace(element))
	})
}

// envelope emits an event for each element of d.array, with the fields around it.
func (d *Decoder) envelope(message []byte) error {
	if d.array.kind == pubSubMessage {
		return d.pubSub(message)
	}
	keys := d.labels()
	if d.array.kind == kepwareArray {
		keys = kepwareLabels
		d.useAsTime("timestamp")
	}
	d.around.CopyFrom(&d.event)
	timeText, dateText := slices.Clone(d.timeText), slices.Clone(d.dateText)
	d.reportAsides()
	return eachObject(d.array.text, func(element []byte) error {
		d.stamp++
		d.event.CopyFrom(&d.around)
		d.timeText, d.dateText = append(d.timeText[:0], timeText...), append(d.dateText[:0], dateText...)
		d.path, d.leaves, d.asides = d.path[:0], 0, d.asides[:0]
		d.json.ResetBytes(element)
		switch {
		case d.json.Next() != jx.Object:
			d.path = append(d.path, d.settings.Each...)
		case keys.name != "":
			return d.reading(element, keys)
		}
		if err := d.value(&d.json, 1); err != nil {
			return err
		}
		return d.emit()
	})
}

// useAsTime turns a field that was just read into the event's time.
func (d *Decoder) useAsTime(name string) {
	if !d.holds(name) {
		return
	}
	c := d.columns[name]
	d.timeText = d.event.Fields[c.index].Value.AppendText(d.timeText[:0])
	last := len(d.event.Fields) - 1
	d.named(d.event.Fields[last].Name.String()).index = c.index
	d.event.Fields[c.index] = d.event.Fields[last]
	d.event.Fields, c.stamp = d.event.Fields[:last], 0
}

// unquote returns the text of a JSON string, or the spelling of any other value. Null has none.
func unquote(raw []byte) []byte {
	raw = bytes.TrimSpace(raw)
	switch {
	case string(raw) == "null":
		return nil
	case len(raw) < 2 || raw[0] != '"':
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	default:
		var in jx.Decoder
		in.ResetBytes(raw)
		raw, _ = in.StrBytes()
	}
	return raw
}

// reading adds a labelled reading to the event under its own name, and emits it.
func (d *Decoder) reading(object []byte, keys labels) error {
	var name, value, quality []byte
	d.leaves, d.array.kind = 0, chosenArray
	d.json.ResetBytes(object)
	err := d.json.ObjBytes(func(in *jx.Decoder, key []byte) (err error) {
		switch {
		case string(key) == keys.name:
			name, err = in.Raw()
		case string(key) == keys.value:
			value, err = in.Raw()
		case len(key) > 0 && string(key) == keys.quality:
			quality, err = in.Raw()
		case len(key) > 0 && string(key) == keys.time:
			var text []byte
			// A tag that was never read has the time 0.
			if text, err = in.Raw(); string(text) != "0" {
				d.noteTime(unquote(text))
			}
		default:
			d.path = append(d.path[:0], key...)
			err = d.value(in, 1)
		}
		return err
	})
	if name = unquote(name); err == nil && len(name) == 0 {
		d.events++
		d.reject(faultf(reasonMalformed, "a reading has no name in %q: %s", keys.name, excerpt(object)))
		return d.withinLimits()
	}
	if d.settings.DropBad && isBadQuality(unquote(quality)) {
		d.setAside(reasonBadStatus, "%s has the quality %s", name, unquote(quality))
		value = nil
	}
	if err == nil {
		err = d.rawValue(append(d.path[:0], name...), value)
	}
	if err == nil {
		err = d.rawValue(append(append(d.path[:0], name...), ".quality"...), quality)
	}
	if err != nil {
		return err
	}
	return d.emit()
}

// noteTime makes text the event's time, unless it is empty.
func (b *builder) noteTime(text []byte) {
	if len(text) > 0 {
		b.timeText, b.event.Time = append(b.timeText[:0], text...), event.NoTime
	}
}

// rawValue adds a piece of JSON under a name.
func (d *Decoder) rawValue(path, raw []byte) error {
	if raw == nil {
		return nil
	}
	d.json.ResetBytes(raw)
	d.path = path
	return d.value(&d.json, 2)
}

func isBadQuality(text []byte) bool {
	return string(text) == "false" || string(text) == "0" || len(text) >= 3 && bytes.EqualFold(text[:3], []byte("bad"))
}

package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-faster/jx"

	"gateway/internal/event"
)

var (
	errTooDeep     = faultf(reasonTooLarge, "it is nested deeper than the limit of %d levels", maxDepth)
	errNameTooLong = faultf(reasonTooLarge, "a field's name is longer than the limit of %d bytes", maxName)
	errNotJSON     = errors.New("not JSON")
)

// jsonMessage decodes an object, an array of them, or several objects in a row.
func (d *Decoder) jsonMessage(text []byte) error {
	err := d.jsonValue(text)
	if err == nil {
		return nil
	}
	if _, known := errors.AsType[*fault](err); known {
		return err
	}
	if repaired := quoteNonNumbers(text); len(repaired) != len(text) && d.events == 0 {
		return d.jsonMessage(repaired)
	}
	// The standard library's messages are written for people.
	var whole json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &whole)); ok {
		err = fmt.Errorf("%w, after %d bytes", syntax, syntax.Offset)
	}
	return faultf(reasonMalformed, "broken JSON: %v", err)
}

var textOrNonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?|-?(?i:nan|infinity|inf)\b`)

// quoteNonNumbers mends the bare NaN and Infinity that Python and many devices write.
func quoteNonNumbers(text []byte) []byte {
	if lower := bytes.ToLower(text); !bytes.Contains(lower, []byte("nan")) && !bytes.Contains(lower, []byte("inf")) {
		return text
	}
	return textOrNonNumber.ReplaceAllFunc(text, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return fmt.Appendf(nil, `"%s"`, found)
	})
}

// jsonValue emits nothing unless all of text is JSON.
func (d *Decoder) jsonValue(text []byte) error {
	if text[0] == '{' && d.settings.NameFrom == "" {
		if d.readFlat(text) {
			d.order.steady(&d.event)
			return d.emit()
		}
		d.json.ResetBytes(text)
		if err := d.readObject(&d.json); err != nil {
			return err
		}
		if endsHere(&d.json) {
			return d.finishObject(text)
		}
	}
	objects, err := splitObjects(text)
	switch {
	case err != nil:
		return err
	case objects == nil:
		return d.bareArray(text)
	}
	for _, object := range objects {
		if err := d.wholeObject(object); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) wholeObject(object []byte) error {
	if d.settings.NameFrom != "" && d.settings.Each == "" {
		d.begin()
		return d.reading(object, d.labels())
	}
	d.json.ResetBytes(object)
	if err := d.readObject(&d.json); err != nil {
		return err
	}
	return d.finishObject(object)
}

func (d *Decoder) readObject(in *jx.Decoder) error {
	d.begin()
	d.path, d.array, d.leaves = d.path[:0], array{}, 0
	return d.object(in, 0)
}

// finishObject emits the object that was read, or the events of the array inside it.
func (d *Decoder) finishObject(text []byte) error {
	switch {
	case d.array.afterPayload && d.holds(writerID):
		return d.pubSub(text)
	case d.array.kind != noArray:
		return d.envelope(text)
	case d.leaves == 0:
		return nil
	}
	d.order.steady(&d.event)
	return d.emit()
}

// splitObjects returns the objects of an array or of a run, or nil for an array of anything else.
func splitObjects(text []byte) ([][]byte, error) {
	in := jx.DecodeBytes(text)
	objects, plain := [][]byte{}, false
	take := func(in *jx.Decoder) error {
		if in.Next() != jx.Object {
			plain = true
			return in.Skip()
		}
		if len(objects) == maxEvents {
			return faultf(reasonTooLarge, "the message has more than the limit of %d events", maxEvents)
		}
		raw, err := in.Raw()
		objects = append(objects, raw)
		return err
	}
	var err error
	if text[0] == '[' {
		err = in.Arr(take)
	}
	for text[0] == '{' && err == nil && in.Next() == jx.Object {
		err = take(in)
	}
	switch {
	case err == nil && !endsHere(in):
		return nil, errNotJSON
	case plain:
		return nil, err
	}
	return objects, err
}

// bareArray decodes an array of values, named from the topic.
func (d *Decoder) bareArray(text []byte) error {
	d.begin()
	d.path, d.leaves = append(d.path[:0], d.topic.bareName(nil, false)...), 0
	d.json.ResetBytes(text)
	if err := d.items(&d.json, 1); err != nil {
		return err
	}
	return d.emit()
}

// object adds an object's values under d.path.
func (d *Decoder) object(in *jx.Decoder, depth int) error {
	members, err := in.ObjIter()
	if err != nil {
		return err
	}
	base := len(d.path)
	for members.Next() {
		d.path = d.path[:base]
		if base > 0 {
			d.path = append(d.path, '.')
		}
		d.path = append(d.path, members.Key()...)
		if err := d.value(in, depth+1); err != nil {
			return err
		}
	}
	return members.Err()
}

// value adds the next value as d.path.
func (d *Decoder) value(in *jx.Decoder, depth int) error {
	switch d.leaves++; {
	case depth > maxDepth:
		return errTooDeep
	case len(d.path) > maxName:
		return errNameTooLong
	case d.leaves > 2*maxFields:
		return errTooManyFields
	}
	switch in.Next() {
	case jx.Number:
		text, err := in.Num()
		if err == nil {
			d.number(d.column(d.path), text)
		}
		return err
	case jx.String:
		text, err := in.StrBytes()
		if err == nil {
			d.text(d.column(d.path), text)
		}
		return err
	case jx.Bool:
		truth, err := in.Bool()
		d.typed(d.column(d.path), event.Bool(truth))
		return err
	case jx.Null:
		return in.Null()
	case jx.Object, jx.Array:
		return d.nested(in, depth)
	}
	return errNotJSON
}

func (d *Decoder) nested(in *jx.Decoder, depth int) error {
	if taken, err := d.takeArray(in, depth); taken || err != nil {
		return err
	}
	if in.Next() == jx.Object {
		return d.object(in, depth)
	}
	return d.items(in, depth)
}

// items adds an array's items as d.path.0, d.path.1 and so on, unless it is to stay a list.
func (d *Decoder) items(in *jx.Decoder, depth int) error {
	if c := d.column(d.path); c.role == asList {
		list, err := readList(in, depth)
		d.values += len(list.List())
		d.put(c, list)
		return err
	}
	items, err := in.ArrIter()
	if err != nil {
		return err
	}
	base := len(d.path)
	for i := int64(0); items.Next(); i++ {
		d.path = strconv.AppendInt(append(d.path[:base], '.'), i, 10)
		if err := d.value(in, depth+1); err != nil {
			return err
		}
	}
	return items.Err()
}

// parseList reads a JSON array that is written in a cell or a text.
func parseList(text []byte) event.Value {
	in := jx.DecodeBytes(bytes.Clone(text))
	if list, err := readList(in, 0); err == nil && endsHere(in) {
		return list
	}
	return event.Value{}
}

// readList reads an array as one value. Missing items keep their places.
func readList(in *jx.Decoder, depth int) (event.Value, error) {
	if depth > maxDepth {
		return event.Value{}, errTooDeep
	}
	var items []event.Value
	err := in.Arr(func(in *jx.Decoder) error {
		if len(items) == maxValues {
			return errTooManyValues
		}
		item, err := readItem(in, depth)
		items = append(items, item)
		return err
	})
	return event.List(items), err
}

func readItem(in *jx.Decoder, depth int) (item event.Value, err error) {
	var text []byte
	switch in.Next() {
	case jx.Array:
		return readList(in, depth+1)
	case jx.Number:
		text, err = in.Num()
		item, _ = parseNumber(text)
	case jx.Bool:
		truth, err := in.Bool()
		return event.Bool(truth), err
	case jx.String:
		if text, err = in.StrBytes(); !isNoValue(text) {
			item = event.Text(string(bytes.ToValidUTF8(text, []byte("\uFFFD"))))
		}
	case jx.Object:
		err = faultf(reasonMalformed, "an array of objects cannot be a list; take it out of `types`, or split it with `each`")
	default:
		err = in.Null()
	}
	return item, err
}

// endsHere reports whether nothing but white space is left.
func endsHere(in *jx.Decoder) bool { return in.Next() == jx.Invalid && errors.Is(in.Skip(), io.EOF) }

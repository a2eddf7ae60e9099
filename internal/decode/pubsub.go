package decode

import (
	"bytes"
	"strconv"

	"github.com/go-faster/jx"
)

// pubSub decodes the JSON mapping of OPC UA PubSub: a NetworkMessage, or a DataSetMessage on its own.
func (d *Decoder) pubSub(message []byte) error {
	var publisher, messages []byte
	err := members(message, func(key, value []byte) error {
		switch string(key) {
		case "PublisherId":
			publisher = unquote(value)
		case "Messages":
			messages = value
		}
		return nil
	})
	if err != nil {
		return err
	}
	if messages == nil {
		messages = message
	}
	return eachObject(messages, func(dataSet []byte) error { return d.dataSet(publisher, dataSet) })
}

// members calls do with each key of an object and the JSON of its value. Anything else has no members.
func members(object []byte, do func(key, value []byte) error) error {
	in := jx.GetDecoder()
	defer jx.PutDecoder(in)
	in.ResetBytes(object)
	if in.Next() != jx.Object {
		return nil
	}
	return in.ObjBytes(func(in *jx.Decoder, key []byte) error {
		value, err := in.Raw()
		if err != nil {
			return err
		}
		return do(key, value)
	})
}

func (d *Decoder) dataSet(publisher, message []byte) error {
	var writer, writerName, timestamp, status, payload []byte
	err := members(message, func(key, value []byte) error {
		switch string(key) {
		case writerID:
			writer = unquote(value)
		case "DataSetWriterName":
			writerName = unquote(value)
		case "Timestamp":
			timestamp = unquote(value)
		case "Status":
			status = value
		case "Payload":
			payload = value
		}
		return nil
	})
	if err != nil || payload == nil {
		return err // keep-alives and metadata have no payload
	}
	d.begin()
	d.leaves = 0
	d.tagIfGiven("PublisherId", publisher)
	d.tagIfGiven(writerID, writer)
	d.tagIfGiven("DataSetWriterName", writerName)
	if err := members(payload, func(name, value []byte) error { return d.dataValue(name, value, status) }); err != nil {
		return err
	}
	if d.settings.Time != sourceTimestamp {
		d.noteTime(timestamp)
	}
	return d.emit()
}

func (b *builder) tagIfGiven(name string, text []byte) {
	if len(text) > 0 {
		b.tag(b.named(name), b.intern(text))
	}
}

const (
	writerID        = "DataSetWriterId"
	sourceTimestamp = "SourceTimestamp"
)

// dataValue adds one field of a data set. It may be a plain value, a Variant, or a DataValue around either.
func (d *Decoder) dataValue(name, value, status []byte) error {
	for range 2 {
		var inner, own, timestamp []byte
		wrapper := value != nil && value[0] == '{'
		err := members(value, func(key, member []byte) error {
			switch string(key) {
			case "Value", "Body":
				inner = member
			case "Status", "StatusCode":
				own = member
			case sourceTimestamp:
				timestamp = unquote(member)
			case "Type", "UaType", "Dimensions", "ServerTimestamp", "SourcePicoseconds", "ServerPicoseconds":
			default:
				wrapper = false // a structure of the user's
			}
			return nil
		})
		if err != nil {
			return err
		}
		if !wrapper {
			break
		}
		if value = inner; own != nil && !isBadStatus(status) {
			status = own
		}
		d.keepLatestTime(timestamp)
	}
	if isBadStatus(status) {
		d.setAside(reasonBadStatus, "%s has the status %s", name, excerpt(status))
		return nil
	}
	return d.rawValue(append(d.path[:0], name...), value)
}

// keepLatestTime lets a data set without a time of its own take that of its newest field.
func (d *Decoder) keepLatestTime(text []byte) {
	if len(text) == 0 {
		return
	}
	if instant, err := d.times.read(text); err == nil {
		d.event.Time = max(d.event.Time, instant)
	}
}

// isBadStatus reads a StatusCode, which is a number, a name, or an object with either.
func isBadStatus(status []byte) bool {
	if status == nil {
		return false
	}
	bad := false
	_ = members(status, func(_, member []byte) error { // it has been read as JSON before
		bad = bad || member[0] != '{' && isBadStatus(member)
		return nil
	})
	text := unquote(status)
	code, err := strconv.ParseUint(string(text), 10, 32)
	return bad || bytes.HasPrefix(text, []byte("Bad")) || err == nil && code>>31 == 1
}

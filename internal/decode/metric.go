package decode

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/internal/event"
)

// The numbers of the fields of Sparkplug B's messages.
const (
	payloadTimestamp = 1
	payloadMetric    = 2 // also of a template
	payloadSeq       = 3
	payloadUUID      = 4
	payloadBody      = 5

	metricName       = 1
	metricAlias      = 2
	metricTimestamp  = 3
	metricType       = 4
	metricIsNull     = 7
	metricProperties = 9
	metricInt        = 10
	metricLong       = 11
	metricFloat      = 12
	metricDouble     = 13
	metricBoolean    = 14
	metricString     = 15
	metricBytes      = 16
	metricTemplate   = 18
	metricExtension  = 19

	templateIsDefinition = 5
	propertyKey          = 1
	propertyValue        = 2
	propertyInt          = 3
)

// Sparkplug B's data types.
const (
	typeInt8          = 1
	typeInt64         = 4
	typeBoolean       = 11
	typeDateTime      = 13
	typeInt8Array     = 22
	typeUint64Array   = 29
	typeFloatArray    = 30
	typeDoubleArray   = 31
	typeBooleanArray  = 32
	typeStringArray   = 33
	typeDateTimeArray = 34
)

const goodQuality = 192

type metric struct {
	name, properties []byte
	alias, timestamp uint64
	dataType         uint64
	hasAlias, isNull bool
	// holder is the field that holds the value, in bits or bytes.
	holder protowire.Number
	bits   uint64
	bytes  []byte
}

func parseMetric(message []byte) (m metric, ok bool) {
	w := wire{rest: message}
	for w.next() {
		switch w.number {
		case metricName:
			m.name = w.bytes
		case metricAlias:
			m.alias, m.hasAlias = w.bits, true
		case metricTimestamp:
			m.timestamp = w.bits
		case metricType:
			m.dataType = w.bits
		case metricIsNull:
			m.isNull = w.bits != 0
		case metricProperties:
			m.properties = w.bytes
		default:
			if metricInt <= w.number && w.number <= metricExtension {
				m.holder, m.bits, m.bytes = w.number, w.bits, w.bytes
			}
		}
	}
	return m, !w.broken
}

// quality returns the Quality property, which is good if there is none.
func (m *metric) quality() uint64 {
	wanted, keys, values := -1, 0, 0
	for w := (wire{rest: m.properties}); w.next(); {
		switch w.number {
		case propertyKey:
			if string(w.bytes) == "Quality" {
				wanted = keys
			}
			keys++
		case propertyValue:
			for value := (wire{rest: w.bytes}); values == wanted && value.next(); {
				if value.number == propertyInt {
					return value.bits
				}
			}
			values++
		}
	}
	return goodQuality
}

// isDefinition reports whether the metric describes a type of template, and so holds no readings.
func (m *metric) isDefinition() bool {
	for w := (wire{rest: m.bytes}); m.holder == metricTemplate && w.next(); {
		if w.number == templateIsDefinition && w.bits != 0 {
			return true
		}
	}
	return false
}

// scalar returns a value that is held in bits.
func (m *metric) scalar() event.Value {
	switch m.holder {
	case metricFloat:
		return shortFloat(uint32(m.bits))
	case metricDouble:
		return event.Float(math.Float64frombits(m.bits))
	case metricBoolean:
		return event.Bool(m.bits != 0)
	}
	return integer(m.bits, m.dataType)
}

// integer reads the bits of a whole number, which are sent without a sign.
func integer(bits, dataType uint64) event.Value {
	switch {
	case typeInt8 <= dataType && dataType <= typeInt64:
		unused := 64 - 8<<(dataType-typeInt8)
		return event.Int(int64(bits) << unused >> unused)
	case dataType == typeDateTime && bits < latestNanosecond/1e6:
		return event.Time(int64(bits) * 1e6)
	}
	return unsigned(bits)
}

// shortFloat widens a float by its decimal spelling, so that 0.1 stays 0.1.
func shortFloat(bits uint32) event.Value {
	var spelling [24]byte
	value, _ := parseNumber(strconv.AppendFloat(spelling[:0], float64(math.Float32frombits(bits)), 'g', -1, 32))
	return value
}

// unpack reads an array, which is packed with its least significant bytes first.
func unpack(data []byte, dataType uint64) (items []event.Value, ok bool) {
	size, item := 8, func(bits uint64) event.Value { return integer(bits, typeDateTime) }
	switch {
	case len(data) > maxValues:
		return nil, false
	case dataType == typeBooleanArray:
		return unpackBooleans(data)
	case dataType == typeStringArray:
		for ; len(data) > 0; _, data, _ = bytes.Cut(data, []byte{0}) {
			text, _, _ := bytes.Cut(data, []byte{0})
			items = append(items, event.Text(string(bytes.ToValidUTF8(text, []byte("\uFFFD")))))
		}
		return items, true
	case typeInt8Array <= dataType && dataType <= typeUint64Array:
		size = 1 << ((dataType - typeInt8Array) % 4)
		item = func(bits uint64) event.Value { return integer(bits, dataType-typeInt8Array+typeInt8) }
	case dataType == typeFloatArray:
		size, item = 4, func(bits uint64) event.Value { return shortFloat(uint32(bits)) }
	case dataType == typeDoubleArray:
		item = func(bits uint64) event.Value { return event.Float(math.Float64frombits(bits)) }
	case dataType != typeDateTimeArray:
		return nil, false
	}
	for ; len(data) >= size; data = data[size:] {
		var word [8]byte
		copy(word[:], data[:size])
		items = append(items, item(binary.LittleEndian.Uint64(word[:])))
	}
	return items, len(data) == 0
}

// unpackBooleans reads a count, and then as many bits, the highest of each byte first.
func unpackBooleans(data []byte) (items []event.Value, ok bool) {
	if len(data) < 4 {
		return nil, false
	}
	count, bits := binary.LittleEndian.Uint32(data), data[4:]
	if count > maxValues || int(count) > 8*len(bits) {
		return nil, false
	}
	for i := range count {
		items = append(items, event.Bool(bits[i/8]<<(i%8)&0x80 != 0))
	}
	return items, true
}

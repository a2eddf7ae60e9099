package opcua

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/internal/event"
)

// The parts of a status code.
const (
	badBit       = 1 << 31
	codeBits     = 0xffff0000
	overflowBits = 0x480
)

func isBad(status ua.StatusCode) bool { return status&badBit != 0 }

// statusName is a status as the specification calls it, such as BadNodeIDUnknown.
func statusName(status ua.StatusCode) string {
	if status&codeBits == 0 {
		return "Good"
	}
	if known, ok := ua.StatusCodes[status&codeBits]; ok {
		return strings.TrimPrefix(known.Name, "Status")
	}
	return fmt.Sprintf("0x%08X", uint32(status))
}

func describe(status ua.StatusCode) string {
	if known := ua.StatusCodes[status&codeBits]; known.Text != "" {
		return statusName(status) + " (" + strings.TrimSuffix(known.Text, ".") + ")"
	}
	return statusName(status)
}

// valueOf converts what a server has read, or says why it is missing.
func valueOf(data *ua.DataValue) (event.Value, *connectors.Fault) {
	switch {
	case isBad(data.Status):
		return event.Value{}, &connectors.Fault{Reason: "bad status", Detail: describe(data.Status)}
	case data.Value == nil:
		return event.Value{}, nil
	}
	return convert(data.Value.Value())
}

// wholeOf is a reading as a whole number, or zero.
func wholeOf(data *ua.DataValue) int64 {
	value, _ := valueOf(data)
	whole, _ := value.Integer()
	return whole
}

func convert(native any) (event.Value, *connectors.Fault) {
	switch v := native.(type) {
	case nil:
		return event.Value{}, nil
	case float64:
		return number(v)
	case float32:
		return number(connectors.Widen(v))
	case bool:
		return event.Bool(v), nil
	case string:
		return event.Text(v), nil
	case []byte:
		return event.Text(base64.StdEncoding.EncodeToString(v)), nil
	case time.Time:
		if !isInstant(v) {
			return event.Value{}, nil
		}
		return event.Time(v.UnixNano()), nil
	case ua.StatusCode:
		return event.Text(statusName(v)), nil
	case *ua.LocalizedText:
		return event.Text(v.Text), nil
	case *ua.QualifiedName:
		return event.Text(v.Name), nil
	case *ua.Variant:
		return convert(v.Value())
	case *ua.GUID, *ua.NodeID, *ua.ExpandedNodeID, *ua.XMLElement:
		return event.Text(fmt.Sprint(v)), nil
	}
	return convertByKind(reflect.ValueOf(native))
}

func convertByKind(v reflect.Value) (value event.Value, fault *connectors.Fault) {
	switch {
	case v.CanInt():
		return event.Int(v.Int()), nil
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return event.Int(int64(v.Uint())), nil
	case v.CanUint():
		return event.Text(strconv.FormatUint(v.Uint(), 10)), nil
	case v.Kind() == reflect.String:
		return event.Text(v.String()), nil
	case v.Kind() != reflect.Slice:
		return value, &connectors.Fault{Reason: "unsupported type", Detail: "it is a structure; read the nodes of its members"}
	}
	items := make([]event.Value, v.Len())
	for i := range items {
		var itemFault *connectors.Fault
		items[i], itemFault = convert(v.Index(i).Interface())
		fault = cmp.Or(fault, itemFault)
	}
	return event.List(items), fault
}

func number(f float64) (event.Value, *connectors.Fault) {
	value := event.Float(f)
	if value.Missing() {
		return value, &connectors.Fault{Reason: "invalid value", Detail: fmt.Sprint("it reads ", f)}
	}
	return value, nil
}

// isInstant is false of the dates that stand for "never", and that nanoseconds cannot hold.
func isInstant(t time.Time) bool { return t.Year() > 1678 && t.Year() < 2262 }

// nativeTypes are the types that can be written.
var nativeTypes = map[ua.TypeID]reflect.Type{
	ua.TypeIDBoolean: reflect.TypeFor[bool](), ua.TypeIDString: reflect.TypeFor[string](), ua.TypeIDDateTime: reflect.TypeFor[time.Time](),
	ua.TypeIDSByte: reflect.TypeFor[int8](), ua.TypeIDInt16: reflect.TypeFor[int16](), ua.TypeIDInt32: reflect.TypeFor[int32](),
	ua.TypeIDInt64: reflect.TypeFor[int64](), ua.TypeIDByte: reflect.TypeFor[uint8](), ua.TypeIDUint16: reflect.TypeFor[uint16](),
	ua.TypeIDUint32: reflect.TypeFor[uint32](), ua.TypeIDUint64: reflect.TypeFor[uint64](),
	ua.TypeIDFloat: reflect.TypeFor[float32](), ua.TypeIDDouble: reflect.TypeFor[float64](),
	ua.TypeIDLocalizedText: reflect.TypeFor[*ua.LocalizedText](),
}

func typeName(t ua.TypeID) string { return strings.TrimPrefix(t.String(), "TypeID") }

// variantOf gives a value a node's type. It never rounds to a whole number, and never wraps.
func variantOf(value event.Value, t ua.TypeID) (*ua.Variant, error) {
	native, fits := reflect.New(nativeTypes[t]).Elem(), true
	if items := value.List(); value.Kind() == event.KindList {
		native = reflect.MakeSlice(reflect.SliceOf(nativeTypes[t]), len(items), len(items))
		for i, item := range items {
			fits = fits && assign(native.Index(i), item)
		}
		if t == ua.TypeIDByte {
			native = native.Convert(reflect.TypeFor[ua.ByteArray]())
		}
	} else {
		fits = assign(native, value)
	}
	if !fits {
		return nil, fmt.Errorf("its type %s cannot hold the %s %.80s", typeName(t), value.Kind(), value.AppendJSON(nil))
	}
	return ua.NewVariant(native.Interface())
}

func assign(into reflect.Value, value event.Value) (fits bool) {
	whole, isWhole := value.Integer()
	number, isNumber := value.Number()
	switch isTime := value.Kind() == event.KindTime; {
	case value.Missing():
		return false
	case into.CanInt() && isWhole && !into.OverflowInt(whole):
		into.SetInt(whole)
	case into.CanUint() && isWhole && whole >= 0 && !into.OverflowUint(uint64(whole)):
		into.SetUint(uint64(whole))
	case into.CanFloat() && isNumber && !isTime && !into.OverflowFloat(number):
		into.SetFloat(number)
	case into.Kind() == reflect.Bool && isWhole && (whole == 0 || whole == 1):
		into.SetBool(whole == 1)
	case into.Kind() == reflect.String:
		into.SetString(value.String())
	case into.Type() == nativeTypes[ua.TypeIDLocalizedText]:
		into.Set(reflect.ValueOf(ua.NewLocalizedText(value.String())))
	case into.Type() == nativeTypes[ua.TypeIDDateTime] && isTime:
		into.Set(reflect.ValueOf(time.Unix(0, value.Time())))
	default:
		return false
	}
	return true
}

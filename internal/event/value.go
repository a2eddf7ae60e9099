package event

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// Kind is the type of a Value. The numbers are stored on disk.
type Kind uint8

// The kinds of value.
const (
	KindMissing Kind = iota
	KindFloat
	KindInt
	KindBool
	KindText
	KindTime
	KindList
)

// String names the kind for people.
func (k Kind) String() string {
	return [...]string{"missing", "number", "integer", "boolean", "text", "time", "list"}[k]
}

// MaxExactFloat is the size up to which a float holds every integer.
const MaxExactFloat = 1 << 53

// Value is one immutable reading. The zero Value is missing.
type Value struct {
	_    [0]func()      // == would compare addresses; use Equal
	data unsafe.Pointer // a text's bytes or a list's items
	bits uint64         // a scalar, or the length of data
	kind Kind
}

// Float makes a number. NaN and the infinities are missing.
func Float(f float64) Value {
	if f-f != 0 { // true only for NaN and the infinities
		return Value{}
	}
	return Value{kind: KindFloat, bits: math.Float64bits(f)}
}

// Int makes an integer. Numbers from untyped formats use Whole instead.
func Int(n int64) Value { return Value{kind: KindInt, bits: uint64(n)} }

// Whole makes a float where that is exact, and an integer otherwise.
func Whole(n int64) Value {
	if -MaxExactFloat <= n && n <= MaxExactFloat {
		return Float(float64(n))
	}
	return Int(n)
}

// Bool makes a truth value.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Text makes a text.
func Text(s string) Value {
	return Value{kind: KindText, data: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(len(s))}
}

// Time makes an instant from nanoseconds since the epoch.
func Time(nanoseconds int64) Value { return Value{kind: KindTime, bits: uint64(nanoseconds)} }

// List makes a list. The caller must not change items afterwards.
func List(items []Value) Value {
	return Value{kind: KindList, data: unsafe.Pointer(unsafe.SliceData(items)), bits: uint64(len(items))}
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.kind }

// Missing reports whether there is no value.
func (v Value) Missing() bool { return v.kind == KindMissing }

// Number returns the value as calculations see it: booleans are 0 and 1, and
// times are seconds since the epoch. Texts, lists and missing values have none.
func (v Value) Number() (float64, bool) {
	switch v.kind {
	case KindFloat:
		return math.Float64frombits(v.bits), true
	case KindInt, KindBool:
		return float64(int64(v.bits)), true
	case KindTime:
		return float64(int64(v.bits)) / 1e9, true
	}
	return 0, false
}

// Integer returns the value exactly, if it is a whole number or a boolean.
func (v Value) Integer() (int64, bool) {
	switch v.kind {
	case KindInt, KindBool:
		return int64(v.bits), true
	case KindFloat:
		if f := math.Float64frombits(v.bits); f == math.Trunc(f) && f >= -1<<63 && f < 1<<63 {
			return int64(f), true
		}
	}
	return 0, false
}

// True reports whether the value is true or a number other than zero.
func (v Value) True() bool {
	n, _ := v.Number()
	return n != 0
}

// Text returns a text's content, and "" for any other kind. String spells out every kind.
func (v Value) Text() string {
	if v.kind != KindText {
		return ""
	}
	return unsafe.String((*byte)(v.data), int(v.bits))
}

// Time returns an instant's nanoseconds since the epoch, and 0 for any other kind.
func (v Value) Time() int64 {
	if v.kind != KindTime {
		return 0
	}
	return int64(v.bits)
}

// List returns a list's items, which must not be changed, and nil for any other kind.
func (v Value) List() []Value {
	if v.kind != KindList {
		return nil
	}
	return unsafe.Slice((*Value)(v.data), int(v.bits))
}

// Compare orders two numbers, two times or two texts. Other pairs have no order.
func Compare(a, b Value) (order int, ok bool) {
	switch {
	case a.kind == KindText && b.kind == KindText:
		return strings.Compare(a.Text(), b.Text()), true
	case a.kind == KindTime && b.kind == KindTime:
		return cmp.Compare(a.Time(), b.Time()), true
	case a.kind == KindInt || b.kind == KindInt:
		x, xWhole := a.Integer()
		if y, yWhole := b.Integer(); xWhole && yWhole {
			return cmp.Compare(x, y), true
		}
	}
	x, xOK := a.Number()
	y, yOK := b.Number()
	return cmp.Compare(x, y), xOK && yOK
}

// Equal reports whether two values are the same. Here missing equals missing.
func Equal(a, b Value) bool {
	if a.kind == KindList && b.kind == KindList {
		return slices.EqualFunc(a.List(), b.List(), Equal)
	}
	order, ok := Compare(a, b)
	return ok && order == 0 || a.Missing() && b.Missing()
}

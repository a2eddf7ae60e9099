package aas

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"gateway/internal/event"
)

// Type is a valueType of XML Schema. It is empty where a server names none.
type Type string

// The types that the gateway's own values have.
const (
	Double   Type = "xs:double"
	Long     Type = "xs:long"
	Boolean  Type = "xs:boolean"
	String   Type = "xs:string"
	DateTime Type = "xs:dateTime"
)

const (
	float   Type = "xs:float"
	decimal Type = "xs:decimal"
	date    Type = "xs:date"
	clock   Type = "xs:time"
)

// bounds are an integer type's ends. Nil means that there is none.
type bounds struct{ least, most *big.Int }

func signed(bits uint) bounds {
	return bounds{new(big.Int).Lsh(big.NewInt(-1), bits-1), unsigned(bits - 1).most}
}

func unsigned(bits uint) bounds {
	return bounds{new(big.Int), new(big.Int).SetUint64(math.MaxUint64 >> (64 - bits))}
}

var integers = map[Type]bounds{
	"xs:byte": signed(8), "xs:short": signed(16), "xs:int": signed(32), Long: signed(64), "xs:integer": {},
	"xs:unsignedByte": unsigned(8), "xs:unsignedShort": unsigned(16), "xs:unsignedInt": unsigned(32), "xs:unsignedLong": unsigned(64),
	"xs:positiveInteger": {least: big.NewInt(1)}, "xs:nonNegativeInteger": {least: new(big.Int)},
	"xs:negativeInteger": {most: big.NewInt(-1)}, "xs:nonPositiveInteger": {most: new(big.Int)},
}

const (
	yearShape  = `-?\d{4,}`
	monthShape = `(0[1-9]|1[0-2])`
	dayShape   = `(0[1-9]|[12]\d|3[01])`
	zoneShape  = `(Z|[-+](0\d|1[0-4]):[0-5]\d)?`
)

// shape compiles its pattern at first use, since most are never needed.
func shape(parts ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + strings.Join(parts, "") + ")$") })
}

// shapes are the spellings of the types that are read as text.
var shapes = map[Type]func() *regexp.Regexp{
	date:              shape(yearShape, "-", monthShape, "-", dayShape, zoneShape),
	clock:             shape(`([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?`, zoneShape),
	"xs:gYear":        shape(yearShape, zoneShape),
	"xs:gYearMonth":   shape(yearShape, "-", monthShape, zoneShape),
	"xs:gMonth":       shape("--", monthShape, zoneShape),
	"xs:gMonthDay":    shape("--", monthShape, "-", dayShape, zoneShape),
	"xs:gDay":         shape("---", dayShape, zoneShape),
	"xs:duration":     shape(`-?P(\d+[YMD]){1,3}|-?P(\d+[YMD]){0,3}T(\d+[HM]|\d+(\.\d+)?S){1,3}`),
	"xs:hexBinary":    shape(`([[:xdigit:]]{2})*`),
	"xs:base64Binary": shape(`([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?`),
	"xs:anyURI":       shape(`[^[:cntrl:] ]*`),
}

// typesByName also knows the spellings of older servers, in lower case and without a prefix.
var typesByName = func() map[string]Type {
	byName := map[string]Type{"bool": Boolean, "datetimestamp": DateTime, "langstring": String}
	add := func(t Type) { byName[strings.ToLower(string(t[len("xs:"):]))] = t }
	for _, t := range []Type{Double, float, decimal, Boolean, String, DateTime} {
		add(t)
	}
	for t := range integers {
		add(t)
	}
	for t := range shapes {
		add(t)
	}
	return byName
}()

func typeNamed(name string) Type {
	return typesByName[strings.ToLower(name[strings.LastIndexAny(name, ":#")+1:])]
}

// TypeOf returns the type that holds a value as it is.
func TypeOf(value event.Value) Type {
	switch value.Kind() {
	case event.KindFloat:
		return Double
	case event.KindInt:
		return Long
	case event.KindBool:
		return Boolean
	case event.KindTime:
		return DateTime
	}
	return String
}

func (t Type) isReal() bool { return t == Double || t == float || t == decimal }

func (t Type) isInteger() bool {
	_, is := integers[t]
	return is
}

// isBare reports whether typed JSON has the type's values without quotes.
func (t Type) isBare() bool { return t.isReal() || t.isInteger() || t == Boolean }

// Value returns the element's value. An unset one is missing, and a time without a zone is in the given one.
func (e *Element) Value(zone *time.Location) (event.Value, error) {
	if !e.Set {
		return event.Value{}, nil
	}
	return e.Type.parse(e.Text, zone)
}

func (t Type) parse(text string, zone *time.Location) (value event.Value, err error) {
	trimmed := strings.TrimSpace(text)
	switch {
	case !t.isBare() && t != DateTime:
		return event.Text(text), nil
	case trimmed == "":
		return value, nil
	case t == Boolean:
		if truth, err := strconv.ParseBool(trimmed); err == nil {
			value = event.Bool(truth)
		}
	case t == DateTime:
		value = parseDateTime(trimmed, zone)
	case t.isInteger():
		value = parseInteger(trimmed)
	default:
		if number, err := strconv.ParseFloat(trimmed, 64); err == nil {
			value = event.Float(number)
		}
	}
	if value.Missing() {
		return value, fmt.Errorf("%.80q is no usable %s", text, t)
	}
	return value, nil
}

var (
	wholeShape   = shape(`[-+]?\d{1,100}`)
	earliestTime = time.Unix(0, math.MinInt64+1)
	latestTime   = time.Unix(0, math.MaxInt64)
)

// parseInteger keeps a number beyond 64 bits as text, so that it stays exact.
func parseInteger(text string) event.Value {
	text = strings.TrimSuffix(text, ".0")
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return event.Int(whole)
	}
	if wholeShape().MatchString(text) {
		return event.Text(text)
	}
	return event.Value{}
}

func parseDateTime(text string, zone *time.Location) event.Value {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil && at.After(earliestTime) && at.Before(latestTime) {
			return event.Time(at.UnixNano())
		}
	}
	return event.Value{}
}

// Assign gives the element a value, or says why it cannot hold it. Servers
// can't be left to check: some store anything, and some answer 500.
func (e *Element) Assign(value event.Value, zone *time.Location) error {
	if !e.IsValue() {
		return fmt.Errorf("a %s cannot hold the %s %.80s", e.Kind, value.Kind(), value.AppendJSON(nil))
	}
	t := cmp.Or(e.Type, TypeOf(value))
	text, err := t.format(value, zone)
	if err != nil {
		return fmt.Errorf("%s cannot hold the %s %.80s%w", t, value.Kind(), value.AppendJSON(nil), err)
	}
	e.Type, e.Text, e.Set = t, text, true
	return nil
}

// These end the message of Assign.
var (
	errMisfit   = errors.New("")
	errFraction = errors.New("; round it first")
	errRange    = errors.New(", which is out of its range")
	errControl  = errors.New(", which has control characters")
)

func (t Type) format(value event.Value, zone *time.Location) (string, error) {
	if value.Kind() == event.KindText {
		value, _ = t.parse(value.Text(), zone)
	}
	whole, isWhole := value.Integer()
	switch isTime := value.Kind() == event.KindTime; {
	case value.Missing(), isTime && t.isBare():
		return "", errMisfit
	case t.isReal():
		return t.formatReal(value)
	case t.isInteger():
		return t.formatInteger(value)
	case t == Boolean && isWhole && (whole == 0 || whole == 1):
		return strconv.FormatBool(whole == 1), nil
	case t == Boolean, t == DateTime && !isTime:
		return "", errMisfit
	case isTime && t == date:
		return time.Unix(0, value.Time()).In(zone).Format(time.DateOnly), nil
	case isTime && t == clock:
		return time.Unix(0, value.Time()).In(zone).Format("15:04:05.999999999Z07:00"), nil
	}
	text := value.String()
	if pattern := shapes[t]; pattern != nil && !pattern().MatchString(text) {
		return "", errMisfit
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isForbidden) {
		return "", errControl
	}
	return text, nil
}

// isForbidden is true of what XML, and so the AAS, has no place for.
func isForbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff
}

func (t Type) formatReal(value event.Value) (string, error) {
	number, isNumber := value.Number()
	whole, isWhole := value.Integer()
	switch {
	case !isNumber:
		return "", errMisfit
	case t == float && math.Abs(number) > math.MaxFloat32:
		return "", errRange
	case isWhole:
		return strconv.FormatInt(whole, 10), nil
	case t == decimal:
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	}
	return value.String(), nil
}

func (t Type) formatInteger(value event.Value) (string, error) {
	number, isNumber := value.Number()
	whole := new(big.Int)
	if small, isWhole := value.Integer(); isWhole {
		whole.SetInt64(small)
	} else if isNumber && number != math.Trunc(number) {
		return "", errFraction
	} else if isNumber {
		big.NewFloat(number).Int(whole)
	} else if _, isDigits := whole.SetString(value.Text(), 10); !isDigits {
		return "", errMisfit
	}
	if b := integers[t]; b.least != nil && whole.Cmp(b.least) < 0 || b.most != nil && whole.Cmp(b.most) > 0 {
		return "", errRange
	}
	return whole.String(), nil
}

// same reports whether two texts spell one value, as a server may respell what it is given.
func (t Type) same(a, b string) bool {
	x, errX := t.parse(a, time.UTC)
	y, errY := t.parse(b, time.UTC)
	if t == float {
		m, _ := x.Number()
		n, _ := y.Number()
		return !x.Missing() && !y.Missing() && float32(m) == float32(n)
	}
	return errX == nil && errY == nil && event.Equal(x, y)
}

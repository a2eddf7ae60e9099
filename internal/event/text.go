package event

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// String spells the value out for people.
func (v Value) String() string {
	if v.kind == KindText {
		return v.Text()
	}
	return string(v.AppendText(nil))
}

// AppendText appends the value as plain text: a text unquoted, a time in
// RFC 3339, a list as JSON, and nothing for a missing value.
func (v Value) AppendText(out []byte) []byte {
	switch v.kind {
	case KindFloat:
		return appendFloat(out, math.Float64frombits(v.bits))
	case KindInt:
		return strconv.AppendInt(out, int64(v.bits), 10)
	case KindBool:
		return strconv.AppendBool(out, v.bits != 0)
	case KindText:
		return append(out, v.Text()...)
	case KindTime:
		return time.Unix(0, v.Time()).UTC().AppendFormat(out, time.RFC3339Nano)
	case KindList:
		return v.AppendJSON(out)
	}
	return out
}

// AppendJSON appends the value as JSON.
func (v Value) AppendJSON(out []byte) []byte {
	switch v.kind {
	case KindMissing:
		return append(out, "null"...)
	case KindText:
		return appendQuoted(out, v.Text())
	case KindTime:
		return append(v.AppendText(append(out, '"')), '"')
	case KindList:
		out = append(out, '[')
		for i, item := range v.List() {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.AppendJSON(out)
		}
		return append(out, ']')
	}
	return v.AppendText(out)
}

// AppendJSON appends the event as one flat JSON object, with `time` first.
func (e *Event) AppendJSON(out []byte) []byte {
	out = Time(e.Time).AppendJSON(append(out, `{"time":`...))
	for i := range e.Fields {
		field := &e.Fields[i]
		out = appendQuoted(append(out, ','), field.Name.String())
		out = field.Value.AppendJSON(append(out, ':'))
	}
	return append(out, '}')
}

// String returns the event as JSON.
func (e *Event) String() string { return string(e.AppendJSON(nil)) }

func appendQuoted(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			// The writer costs an allocation, which most names and values can do without.
			w := jx.Writer{Buf: out}
			w.Str(strings.ToValidUTF8(text, "\uFFFD"))
			return w.Buf
		}
	}
	return append(append(append(out, '"'), text...), '"')
}

// appendFloat writes the shortest spelling that reads back exactly, with an exponent only at the extremes.
func appendFloat(out []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case size < MaxExactFloat && f == math.Trunc(f):
		return strconv.AppendInt(out, int64(f), 10)
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(out, f, 'e', -1, 64)
	}
	if millionths, exact := scaled(size, 1e6); exact {
		if f < 0 {
			out = append(out, '-')
		}
		return appendMillionths(out, uint64(millionths))
	}
	return strconv.AppendFloat(out, f, 'f', -1, 64)
}

// appendMillionths spells the short decimals that sensors send, without the general search for digits.
func appendMillionths(out []byte, n uint64) []byte {
	const pairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899"
	a, b, c := n%1e6/1e4*2, n%1e4/100*2, n%100*2
	out = append(strconv.AppendUint(out, n/1e6, 10), '.', pairs[a], pairs[a+1], pairs[b], pairs[b+1], pairs[c], pairs[c+1])
	for out[len(out)-1] == '0' {
		out = out[:len(out)-1]
	}
	return out
}

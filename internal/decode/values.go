package decode

import (
	"bytes"
	"math"
	"strconv"

	"gateway/internal/event"
)

// number adds a value that its format marks as a number.
func (b *builder) number(c *column, text []byte) {
	if c.role != asItComes {
		b.convert(c, text)
	} else if value, ok := parseNumber(text); ok {
		b.put(c, value)
	} else {
		b.invalid(c, text)
	}
}

// text adds a value that its format marks as text.
func (b *builder) text(c *column, text []byte) {
	switch {
	case c.role != asItComes:
		b.convert(c, text)
	case isNoValue(text):
		b.invalid(c, text)
	default:
		if !c.advised && len(text) > 0 && text[0] <= '9' && bytes.IndexByte(text, '.') > 0 {
			if _, isNumber := parseNumber(text); isNumber {
				b.advise(c, "%[1]s is a number in quotes (%[2]q), and so is text; add `types: {%[1]q: float}`, or `text` if that is meant", c.path, text)
			}
		}
		b.put(c, event.Text(b.intern(text)))
	}
}

// typed adds a value of a format that has types.
func (b *builder) typed(c *column, value event.Value) {
	switch {
	case value.Missing():
		b.invalid(c, []byte("NaN"))
	case c.role == asItComes:
		b.put(c, value)
	default:
		var spelling [40]byte
		b.convert(c, value.AppendText(spelling[:0]))
	}
}

func (b *builder) invalid(c *column, text []byte) {
	b.setAside(reasonInvalid, "%s is %s, which counts as missing", c.path, excerpt(text))
}

// convert adds a value to a column whose role the settings have chosen.
func (b *builder) convert(c *column, text []byte) {
	if c.role == asText {
		b.put(c, event.Text(b.intern(text)))
		return
	}
	switch text = bytes.TrimSpace(text); {
	case len(text) == 0:
	case c.role == asEventTime:
		b.timeText = append(b.timeText[:0], text...)
	case c.role == asEventDate:
		b.dateText = append(b.dateText[:0], text...)
	case isNoValue(text):
		b.invalid(c, text)
	case c.role == asTime:
		if instant, err := b.times.read(text); err != nil {
			b.setAside(reasonWrongType, "%s: %v", c.path, err)
		} else {
			b.put(c, event.Time(instant))
		}
	default:
		value, wanted := asRole(c.role, text, decimalMarks[b.settings.Decimal])
		if value.Missing() {
			b.setAside(reasonWrongType, "%s is %s, but `types` asks for %s", c.path, excerpt(text), wanted)
		}
		b.put(c, value)
	}
}

// asRole reads text as a number, truth value or list. It returns a missing value if it is none.
func asRole(r role, text []byte, decimal byte) (value event.Value, wanted string) {
	number, isNumber := parseLocalNumber(text, decimal)
	if truth, ok := parseBool(text, true); ok {
		number, isNumber = event.Bool(truth), true
	}
	switch r {
	case asInt:
		if whole, ok := number.Integer(); ok {
			value = event.Int(whole)
		}
		return value, "a whole number of 64 bits"
	case asBool:
		if isNumber {
			value = event.Bool(number.True())
		}
		return value, "true or false"
	case asList:
		return parseList(text), "a list"
	}
	if f, ok := number.Number(); ok {
		value = event.Float(f)
	} else if f, err := strconv.ParseFloat(number.Text(), 64); err == nil {
		value = event.Float(f)
	}
	return value, "a number"
}

// parseBool reads true and false in any letter case, and if loose also on, off, yes and no.
func parseBool(text []byte, loose bool) (truth, ok bool) {
	var buffer [longestWord]byte
	switch string(lowerWord(&buffer, text)) {
	case "true", "wahr", "vrai": // as a German or French spreadsheet saves it
		return true, true
	case "false", "falsch", "faux":
		return false, true
	case "on", "yes":
		return true, loose
	case "off", "no":
		return false, loose
	}
	return false, false
}

// isNoValue recognises what devices send in place of a number that they lack.
func isNoValue(text []byte) bool {
	var buffer [longestWord]byte
	switch string(lowerWord(&buffer, text)) {
	case "n/a", "#n/a", "nan", "-nan", "null", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity",
		"1.#inf", "-1.#inf", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan", "nan(ind)", "-nan(ind)": // as C prints them on Windows
		return true
	}
	return false
}

const longestWord = 10

// lowerWord returns a short text in lower case, and nil for one too long to be a keyword.
func lowerWord(buffer *[longestWord]byte, text []byte) []byte {
	if len(text) > len(buffer) {
		return nil
	}
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		buffer[i] = c
	}
	return buffer[:len(text)]
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// exactDigits is how many digits always fit a float.
const exactDigits = 15

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parseNumber reads a decimal number. An integer that a float cannot hold stays exact: beyond 64 bits, as text.
func parseNumber(text []byte) (event.Value, bool) {
	unsigned, sign := text, 1.0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		unsigned, sign = text[1:], float64(','-int(text[0]))
	}
	var mantissa int64
	point := -1
	for i, c := range unsigned {
		switch {
		case isDigit(c):
			mantissa = mantissa*10 + int64(c-'0')
		case c == '.' && point < 0:
			point = i
		case (c == 'e' || c == 'E') && i > 0 && bytes.IndexByte(unsigned, '_') < 0:
			return parseFloat(text)
		default:
			return event.Value{}, false
		}
	}
	digits, decimals := len(unsigned), 0
	if point >= 0 {
		digits--
		decimals = digits - point
	}
	switch {
	case digits == 0:
		return event.Value{}, false
	case digits <= exactDigits:
		// Both are exact, so their quotient is rounded correctly.
		return event.Float(sign * float64(mantissa) / powersOfTen[decimals]), true
	case point >= 0:
		return parseFloat(text)
	}
	return parseLongInteger(text)
}

func parseFloat(text []byte) (event.Value, bool) {
	f, err := strconv.ParseFloat(string(text), 64)
	return event.Float(f), err == nil
}

func parseLongInteger(text []byte) (event.Value, bool) {
	if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return event.Whole(whole), true
	}
	if f, _ := strconv.ParseFloat(string(text), 64); !math.IsInf(f, 0) && strconv.FormatFloat(f, 'f', 0, 64) == string(text) {
		return event.Float(f), true
	}
	return event.Text(string(text)), true
}

package decode

import (
	"bytes"

	"gateway/internal/event"
)

// readFlat reads the commonest message at about twice the tokenizer's speed: one
// object of numbers, booleans and texts without escapes. It gives up at anything else.
func (d *Decoder) readFlat(text []byte) bool {
	d.begin()
	for at := 0; len(d.event.Fields)+len(d.asides) <= maxFields; {
		key, next := quotedAt(text, afterSpace(text, at+1))
		if next >= len(text) || text[next] != ':' || len(key) > maxName {
			return false
		}
		c := d.column(key)
		if at = afterSpace(text, next+1); c.escaped || at >= len(text) {
			return false
		}
		switch length := d.flatValue(c, text[at:]); {
		case length == 0 || at+length >= len(text):
			return false
		case text[at+length] == ',':
			at += length
		default:
			return string(text[at+length:]) == "}"
		}
	}
	return false
}

func afterSpace(text []byte, at int) int {
	if at < len(text) && text[at] == ' ' {
		return at + 1
	}
	return at
}

// quotedAt returns what lies between the quote at a place and the next one, and the place
// behind that. Without such quotes, that is the end of the text.
func quotedAt(text []byte, at int) (content []byte, next int) {
	if at < len(text) && text[at] == '"' {
		if length := bytes.IndexByte(text[at+1:], '"'); length >= 0 {
			return text[at+1 : at+1+length], at + length + 2
		}
	}
	return nil, len(text)
}

func needsEscape(r rune) bool { return r < ' ' || r == '\\' }

// flatValue adds the value with which text starts, and returns its length, or 0.
func (d *Decoder) flatValue(c *column, text []byte) int {
	switch text[0] {
	case '"':
		content, length := quotedAt(text, 0)
		if length == len(text) || bytes.ContainsFunc(content, needsEscape) {
			return 0
		}
		d.text(c, content)
		return length
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if len(text) > len(word) && string(text[:len(word)]) == word {
				if word != "null" {
					d.typed(c, event.Bool(word == "true"))
				}
				return len(word)
			}
		}
		return 0
	}
	length := decimalLength(text)
	if length > 0 {
		d.number(c, text[:length])
	}
	return length
}

// decimalLength measures a JSON number up to its exponent. It returns 0 for anything else.
func decimalLength(text []byte) int {
	start := 0
	if text[0] == '-' {
		start = 1
	}
	end := start + countDigits(text[start:])
	switch {
	case end == start || text[start] == '0' && end > start+1:
		return 0
	case end+1 < len(text) && text[end] == '.' && isDigit(text[end+1]):
		return end + 1 + countDigits(text[end+1:])
	}
	return end
}

package influxdb

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// wideBackslash stands in for a backslash that would escape the delimiter after
// it. Line protocol has no spelling for that on which its versions agree.
const wideBackslash = "＼"

// reservedNames are ignored or refused by some version of InfluxDB.
var reservedNames = []string{"time", "_measurement", "_field"}

func measurementKey(name string) string {
	if strings.HasPrefix(name, "#") {
		name = "_" + name
	}
	return string(appendEscaped(nil, name, false))
}

func columnKey(name string) string {
	if name == "" || slices.Contains(reservedNames, name) {
		name += "_"
	}
	return string(appendEscaped(nil, name, true)) + "="
}

// appendEscaped appends a name or a tag's value.
func appendEscaped(out []byte, text string, escapeEquals bool) []byte {
	text = validText(text)
	for i := range len(text) {
		switch c := text[i]; {
		case c == ',', c == ' ', c == '=' && escapeEquals:
			out = append(out, '\\', c)
		case c == '\\' && (i+1 == len(text) || strings.IndexByte(`, ="`, text[i+1]) >= 0):
			out = append(out, wideBackslash...)
		case c >= ' ':
			out = append(out, c)
		default:
			out = appendControl(out, c)
		}
	}
	return out
}

// appendControl spells out a character that would end the line or the name.
func appendControl(out []byte, c byte) []byte {
	if i := strings.IndexByte("\n\r\t", c); i >= 0 {
		return append(out, '\\', "nrt"[i])
	}
	const digits = "0123456789abcdef"
	return append(out, '\\', 'x', digits[c>>4], digits[c&15])
}

// appendQuoted appends a string field. Line ends stay as they are, which is how they come back.
func appendQuoted(out []byte, text string) []byte {
	text = validText(text)
	out = append(out, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			out = append(out, '\\')
		}
		out = append(out, text[i])
	}
	return append(out, '"')
}

func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

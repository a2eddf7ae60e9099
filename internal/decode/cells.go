package decode

import (
	"bytes"
	"regexp"

	"gateway/internal/event"
)

// decimalMarks are the values of Settings.Decimal. Zero is a mark that is not known.
var decimalMarks = map[string]byte{"point": '.', "comma": ','}

// cellStyle is how the cells of one column are written.
type cellStyle struct {
	decimal byte
	// pointInDoubt says that 1.234 could be a thousand, for as long as no number shows the decimal mark.
	pointInDoubt bool
	holds        content
}

// content is what most cells of a column are.
type content uint8

const (
	anything content = iota
	// A column of numbers may still have a stray word.
	numbers
	// Words, codes, and amounts with their units are text throughout.
	words
	amounts
)

func (s cellStyle) isText() bool { return s.holds == words || s.holds == amounts }

// cell adds a value that is only known by its spelling: a cell of a table, or a bare payload.
func (b *builder) cell(c *column, text []byte, style cellStyle) {
	switch wantsNumber := c.role == asInt || c.role == asFloat; {
	case style.pointInDoubt && (wantsNumber || c.role == asItComes && !style.isText()) && bytes.IndexByte(text, '.') > 0 && markOf(text) == ambiguousMark:
		b.ambiguous(c, text, "point")
	case wantsNumber:
		if value, ok := parseLocalNumber(text, style.decimal); ok {
			b.typed(c, value)
		} else if !isBlank(text, false) {
			b.convert(c, text)
		}
	case len(text) == 0:
	case c.role != asItComes:
		b.convert(c, text)
	case style.isText():
		if style.holds == amounts && !c.advised {
			b.advise(c, "%s has units in its cells, as in %s, and so is text; export it without formatting", c.path, excerpt(text))
		}
		if !isBlank(text, true) {
			b.put(c, event.Text(b.intern(text)))
		}
	default:
		if value, ok := parseLocalNumber(text, style.decimal); ok && !isCode(text) {
			b.put(c, value)
		} else {
			b.word(c, text, style)
		}
	}
}

// word adds a cell that is no number.
func (b *builder) word(c *column, text []byte, style cellStyle) {
	if truth, ok := parseBool(text, false); ok {
		b.put(c, event.Bool(truth))
		return
	}
	switch {
	case isBlank(text, false):
	case isNoValue(text) || spreadsheetError.Match(text):
		b.invalid(c, text)
	case style.decimal == 0 && markOf(text) == ambiguousMark:
		b.ambiguous(c, text, "comma")
	default:
		if style.holds == numbers && !c.advised {
			b.advise(c, "%[1]s holds numbers, but also the text %[2]s; add `types: {%[1]q: float}` to set such cells aside, or `text` for codes", c.path, excerpt(text))
		}
		b.put(c, event.Text(b.intern(text)))
	}
}

func (b *builder) ambiguous(c *column, text []byte, mark string) {
	b.setAside(reasonWrongType, "%s is %s, where the %s could mark decimals or thousands; set `decimal: comma` or `decimal: point`", c.path, excerpt(text), mark)
}

var spreadsheetError = regexp.MustCompile(`^#([A-Z/0]+[!?]|NV|#+)$`)

// isBlank recognises how people leave a cell out. Among words, NA or None may be meant.
func isBlank(text []byte, amongWords bool) bool {
	var buffer [longestWord]byte
	switch string(lowerWord(&buffer, text)) {
	case "":
		return len(text) == 0
	case "n/a", "#n/a", "n.a.", "null", "nan", `\n`:
		return true
	case "na", "<na>", "none", "-", "--", "---", "–", "?":
		return !amongWords
	}
	return false
}

// isCode reports whether text is digits with a leading zero, which a number would lose.
func isCode(text []byte) bool {
	return len(text) > 1 && text[0] == '0' && isDigit(text[1]) && !bytes.ContainsAny(text, ".,")
}

// commaIfAny stands for a decimal mark under which 1,234 and 1.234 both have decimals.
const commaIfAny = ';'

// parseLocalNumber reads a number as people write it. The decimal mark settles only what is ambiguous.
func parseLocalNumber(text []byte, decimal byte) (event.Value, bool) {
	if decimal != ',' || bytes.IndexByte(text, '.') < 0 {
		if value, ok := parseNumber(text); ok {
			return value, true
		}
	}
	first, second := byte('.'), byte(',')
	switch {
	case decimal == ',' || decimal == commaIfAny:
		first, second = second, first
	case decimal == 0 && markOf(text) == ambiguousMark:
		return event.Value{}, false
	}
	var buffer [48]byte
	plain, ok := plainNumber(buffer[:0], text, first)
	if !ok {
		plain, ok = plainNumber(buffer[:0], text, second)
	}
	if !ok {
		return event.Value{}, false
	}
	return parseNumber(plain)
}

// ambiguousMark is what markOf says of 1,234 and 1.234.
const ambiguousMark = '?'

// markOf returns the decimal mark that a number betrays, or 0 if it has none or is no number.
func markOf(text []byte) byte {
	if !bytes.ContainsAny(text, ".,") {
		return 0
	}
	var buffer [48]byte
	_, point := plainNumber(buffer[:0], text, '.')
	_, comma := plainNumber(buffer[:0], text, ',')
	switch {
	case point && comma:
		return ambiguousMark
	case point:
		return '.'
	case comma:
		return ','
	}
	return 0
}

var (
	minusSign  = []byte("−")
	groupMarks = [][]byte{[]byte("."), []byte(","), []byte("'"), []byte("\u00a0"), []byte("\u202f"), []byte("’"), []byte(" ")}
)

// plainNumber respells a number that has the given decimal mark with a point, and without marks between thousands.
func plainNumber(out, text []byte, decimal byte) ([]byte, bool) {
	if rest, found := bytes.CutPrefix(text, minusSign); found {
		out, text = append(out, '-'), rest
	} else if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		out, text = append(out, text[0]), bytes.TrimLeft(text[1:], " ") // loggers pad behind the sign
	} else if rest, found := bytes.CutSuffix(text, []byte("-")); found { // as SAP exports it
		out, text = append(out, '-'), rest
	}
	digits := countDigits(text)
	mayGroup := 1 <= digits && digits <= 3 && text[0] != '0'
	out, text = append(out, text[:digits]...), text[digits:]
	groups, spaced := 0, len(text) > 0 && text[0] == ' '
	for _, mark := range groupMarks {
		for mayGroup && mark[0] != decimal && bytes.HasPrefix(text, mark) && countDigits(text[len(mark):]) == 3 {
			out, text = append(out, text[len(mark):len(mark)+3]...), text[len(mark)+3:]
			groups++
		}
		if groups > 0 {
			break
		}
	}
	if len(text) > 0 && text[0] == decimal {
		decimals := countDigits(text[1:])
		out, text = append(append(out, '.'), text[1:1+decimals]...), text[1+decimals:]
		digits += decimals
	} else if groups == 3 && decimal == ',' || spaced {
		return nil, false // more likely an address such as 192.168.100.200, or several numbers
	}
	isExponent := len(text) > 1 && text[0]|0x20 == 'e' && len(bytes.Trim(text[1:], "+-0123456789")) == 0
	return append(out, text...), digits > 0 && (len(text) == 0 || isExponent)
}

func countDigits(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
	}
	return len(text)
}

// ParseCell returns the number or truth value that a cell spells, or else its text.
func ParseCell(text string) event.Value {
	if number, ok := parseLocalNumber([]byte(text), commaIfAny); ok && !isCode([]byte(text)) {
		return number
	}
	if truth, ok := parseBool([]byte(text), false); ok {
		return event.Bool(truth)
	}
	return event.Text(text)
}

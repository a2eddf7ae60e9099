package decode

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"
)

// maxCellLines is how many lines a quoted cell may span before its quote counts as a stray one.
const maxCellLines = 100

// splitter cuts CSV into rows. Unlike encoding/csv it works on text that is
// still being written, allocates nothing, and loses only one line to a stray quote.
type splitter struct {
	separator byte
	cells     [][]byte
	unescaped []byte
}

var (
	errIncomplete = errors.New("the record is not complete yet")
	errOpenQuote  = faultf(reasonMalformed, "a quote is not closed")
)

// lineEnd returns the length of the first line without its ending, which is LF, CRLF or CR.
func lineEnd(text []byte) (end int, ended bool) {
	const stride = 512 // bounds the search for an LF where lines end in CR
	for start := 0; start < len(text); start += stride {
		part := text[start:min(start+stride, len(text))]
		if i := bytes.IndexByte(part, '\n'); i >= 0 {
			part, ended = part[:i], true
		}
		if i := bytes.IndexByte(part, '\r'); i >= 0 {
			return start + i, true
		}
		if ended {
			return start + len(part), true
		}
	}
	return len(text), false
}

// row splits the first row of text into s.cells, and returns its length without the line ending.
// Unless text is final, a row is complete only once its line has ended.
func (s *splitter) row(text []byte, final bool) (end int, err error) {
	s.cells, s.unescaped = s.cells[:0], s.unescaped[:0]
	end, ended := lineEnd(text)
	firstEnd := end
	for at := 0; at <= end; at++ {
		for at < end && text[at] == ' ' {
			at++
		}
		start, quoted := at, at < end && text[at] == '"'
		if quoted {
			cell, next, err := s.quoted(text, at+1, final)
			if err != nil {
				return firstEnd, err
			}
			if at = next; at > end {
				end, ended = lineEnd(text[at:])
				end += at
			}
			s.cells = append(s.cells, bytes.TrimSpace(cell))
		}
		closed := at
		for at < end && text[at] != s.separator {
			at++
		}
		switch {
		case !quoted:
			s.cells = append(s.cells, withoutFormula(bytes.TrimSpace(text[start:at])))
		case len(bytes.TrimSpace(text[closed:at])) == 0:
		case end > firstEnd:
			return firstEnd, errOpenQuote
		default: // the quotes are part of the text, as in "A" side
			s.cells[len(s.cells)-1] = bytes.TrimSpace(text[start:at])
		}
		if len(s.cells) > maxFields {
			return end, errTooManyFields
		}
	}
	if !ended && !final {
		return end, errIncomplete
	}
	return end, nil
}

// withoutFormula unwraps ="01067", with which an export keeps a spreadsheet from dropping the zero.
func withoutFormula(cell []byte) []byte {
	if n := len(cell); n > 2 && cell[0] == '=' && cell[1] == '"' && cell[n-1] == '"' {
		return cell[2 : n-1]
	}
	return cell
}

// quoted reads a cell from behind its opening quote, and returns where it ends.
func (s *splitter) quoted(text []byte, start int, final bool) (cell []byte, next int, err error) {
	escaped, lines := false, 0
	for at := start; at < len(text); at++ {
		switch {
		case text[at] == '\n':
			if lines++; lines == maxCellLines {
				return nil, 0, errOpenQuote
			}
		case text[at] != '"':
		case at+1 < len(text) && text[at+1] == '"':
			escaped = true
			at++
		case escaped:
			return s.unescape(text[start:at]), at + 1, nil
		default:
			return text[start:at], at + 1, nil
		}
	}
	if final {
		return nil, 0, errOpenQuote
	}
	return nil, 0, errIncomplete
}

func (s *splitter) unescape(cell []byte) []byte {
	start := len(s.unescaped)
	for i := 0; i < len(cell); i++ {
		s.unescaped = append(s.unescaped, cell[i])
		if cell[i] == '"' {
			i++
		}
	}
	return s.unescaped[start:]
}

// table is the layout of a CSV file or message.
type table struct {
	splitter
	header  [][]byte
	columns []*column
	styles  []cellStyle
	// markUnknown says that no number of a file has shown its decimal mark yet.
	markUnknown bool
}

func filled(cells [][]byte) (count int) {
	for _, cell := range cells {
		if len(cell) > 0 {
			count++
		}
	}
	return count
}

var (
	errEncoding = faultf(reasonMalformed, "the text is not UTF-8; save it as \"CSV UTF-8\", or set `encoding: windows-1252`")
	errCutOff   = faultf(reasonMalformed, "the row is cut off by zero bytes, as a loss of power leaves them")
)

// csvRow emits the row that the table has just split.
func (d *Decoder) csvRow(text []byte) error {
	t := &d.table
	cells := t.cells
	for len(cells) > 0 && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	alone := len(t.cells) == 1 && len(t.columns) > 1
	switch {
	case len(cells) == 0, alone && text[0] == '#', isAnnotation(cells[0]), slices.EqualFunc(t.cells, t.header, bytes.Equal):
		return nil
	case !utf8.Valid(text):
		return errEncoding
	case d.inFile && bytes.IndexByte(text, 0) >= 0 && (len(t.cells) != len(t.columns) || text[len(text)-1] == 0):
		return errCutOff
	case d.settings.Columns == nil && resembles(cells, t.header):
		d.changeHeader()
		return nil
	case alone:
		return faultf(reasonMalformed, "the row has no %q, which separates the %d columns", t.separator, len(t.columns))
	case len(cells) > len(t.columns):
		return faultf(reasonMalformed, "the row has %d cells, but there are %d columns separated by %q", len(cells), len(t.columns), t.separator)
	}
	if t.markUnknown {
		t.learnMark(cells)
	}
	d.begin()
	for i, cell := range cells {
		d.cell(t.columns[i], cell, t.styles[i])
	}
	if len(d.event.Fields) == len(d.topic.fields) && len(d.timeText)+len(d.asides) == 0 {
		return nil
	}
	return d.emit()
}

// splitLoneRow prepares the table for a message that is one row with a cell for each
// of the `columns`, which leaves little of the layout to find.
func (d *Decoder) splitLoneRow(text []byte) bool {
	t, given := &d.table, d.settings.Columns
	fits := func(separator byte) bool {
		if len(given) < 2 || bytes.IndexByte(text, separator) < 0 {
			return false
		}
		t.separator = separator
		end, err := t.row(text, true)
		return err == nil && end == len(text) && len(t.cells) == len(given)
	}
	if chosen, _ := d.settings.separator(); chosen != 0 && !fits(chosen) || chosen == 0 && !slices.ContainsFunc(separators, fits) {
		return false
	}
	if len(t.columns) == 0 {
		d.nameGivenColumns()
	}
	if t.separator == ';' || slices.ContainsFunc(t.cells, func(cell []byte) bool { return bytes.IndexByte(cell, ',') >= 0 }) {
		d.findStyles([]sampledRow{{cells: t.cells}})
		return true
	}
	style := cellStyle{decimal: decimalMarks[d.settings.Decimal]}
	t.styles = t.styles[:0]
	for range given {
		t.styles = append(t.styles, style)
	}
	return true
}

// csvMessage decodes a message of rows, under a header of its own or the `columns` setting.
func (d *Decoder) csvMessage(text []byte) error {
	if row := bytes.TrimRight(text, "\r\n"); d.splitLoneRow(row) {
		return d.csvRow(row)
	}
	start, err := d.findTable(text, nil)
	if err != nil {
		return err
	}
	for text = text[start:]; len(text) > 0; {
		end, err := d.table.row(text, true)
		if err == nil {
			err = d.csvRow(text[:end])
		}
		if limit := d.withinLimits(); limit != nil {
			return limit
		}
		if err != nil {
			d.events++
			d.reject(err)
		}
		text = text[min(end+1, len(text)):]
	}
	return nil
}

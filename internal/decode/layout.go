package decode

import (
	"bytes"
	"regexp"
	"slices"
	"unicode/utf8"
)

const (
	// A table's header is among its first layoutRows rows, and styleRows show how its columns are written.
	layoutRows = 60
	styleRows  = 2000
	// unitRows of units and the like may follow the header.
	unitRows = 2
)

// separators are tried in this order: a comma may also be a decimal mark, and so proves least.
var separators = []byte{'\t', ';', '|', ','}

// sampledRow is a row near the top of a table, and the place where the next one starts.
type sampledRow struct {
	cells [][]byte
	next  int
}

// sampleRows splits the first rows that are not empty.
func sampleRows(text []byte, separator byte, most int) (rows []sampledRow) {
	s := splitter{separator: separator}
	for at := 0; at < len(text) && len(rows) < most; {
		end, err := s.row(text[at:], true)
		at = min(at+end+1, len(text))
		if err == nil && filled(s.cells) > 0 {
			rows = append(rows, sampledRow{slices.Clone(s.cells), at})
			s.unescaped = nil
		}
	}
	return rows
}

// usualWidth returns the most common number of cells above one, and how many rows have it.
func usualWidth(rows []sampledRow) (width, count int) {
	counts := map[int]int{}
	width = 1
	for _, row := range rows {
		if n := len(row.cells); n > 1 {
			if counts[n]++; counts[n] > count || counts[n] == count && n > width {
				width, count = n, counts[n]
			}
		}
	}
	return width, count
}

// layout is one reading of a table's top.
type layout struct {
	separator byte
	rows      []sampledRow
	width     int
	// agreeing counts the rows of that width. header is a place in rows, or -1.
	agreeing, header int
}

func newLayout(text []byte, separator byte, expected []string) layout {
	l := layout{separator: separator, rows: sampleRows(text, separator, layoutRows)}
	l.width, l.agreeing = usualWidth(l.rows)
	if l.agreeing*4 < len(l.rows) {
		l.width, l.agreeing = 1, 0
	}
	if l.header = l.findHeader(expected); l.header > 0 {
		// A header that has gained columns must not hide the rows under its older form.
		if older := slices.IndexFunc(l.rows[:l.header], func(row sampledRow) bool { return resembles(row.cells, l.rows[l.header].cells) }); older >= 0 {
			l.header = older
		}
	}
	return l
}

// findHeader passes over titles and notes: the header is the first row with the most names.
func (l layout) findHeader(expected []string) int {
	used := 0
	for column := range l.width {
		if slices.ContainsFunc(l.rows, func(row sampledRow) bool { return column < len(row.cells) && len(row.cells[column]) > 0 }) {
			used++
		}
	}
	header, most := -1, 0
	for i, row := range l.rows {
		if holdsAll(row.cells, expected) && len(row.cells) >= used {
			return i
		}
		// An export may leave its index column without a name.
		full := filled(row.cells)*2 > used || len(row.cells) == 2 && len(row.cells[0]) == 0
		note := bytes.HasPrefix(row.cells[0], []byte("#")) && len(row.cells) != l.width || isAnnotation(row.cells[0]) || l.isWideTitle(i)
		if names := countNames(row.cells); full && !note && len(row.cells) >= used && names > most {
			header, most = i, names
		}
	}
	if header < 0 || most == filled(l.rows[header].cells) {
		return header
	}
	if header+1 == len(l.rows) || countNames(l.rows[header+1].cells) >= most || header > 0 && len(l.rows[header-1].cells) == l.width && filled(l.rows[header-1].cells) > 1 {
		return -1 // it has numbers, and is like its neighbours
	}
	return header
}

// isAnnotation recognises the first cell of the rows that InfluxDB exports above a header.
func isAnnotation(cell []byte) bool {
	return string(cell) == "#group" || string(cell) == "#datatype" || string(cell) == "#default"
}

// isWideTitle recognises the line in which a logger describes itself, in more cells than the header below it has.
func (l layout) isWideTitle(i int) bool {
	last := l.rows[len(l.rows)-1].cells
	return i+2 < len(l.rows) && filled(l.rows[i].cells) > l.width && countNames(l.rows[i+1].cells) == l.width && countNames(last) < filled(last)
}

func holdsAll(cells [][]byte, names []string) bool {
	for _, name := range names {
		if !slices.ContainsFunc(cells, func(cell []byte) bool { return bytes.EqualFold(cell, []byte(name)) }) {
			return false
		}
	}
	return len(names) > 0
}

func countNames(cells [][]byte) (count int) {
	for _, cell := range cells {
		if isName(cell) {
			count++
		}
	}
	return count
}

func isName(cell []byte) bool {
	_, isNumber := parseLocalNumber(cell, '.')
	isDate := len(cell) > 0 && isDigit(cell[0]) && len(bytes.Trim(cell, "0123456789-+/.:, TZAPM")) == 0
	return !isNumber && !isDate && !isBlank(cell, false)
}

// holdsUnits reports whether a row has words only, and only where the rows below it have numbers and dates.
func holdsUnits(cells [][]byte, below []sampledRow) bool {
	units := 0
	for i, cell := range cells {
		if isBlank(cell, false) {
			continue
		}
		names, values := 0, 0
		for _, row := range below[:min(len(below), layoutRows)] {
			if i < len(row.cells) && isName(row.cells[i]) {
				names++
			} else if i < len(row.cells) && !isBlank(row.cells[i], false) {
				values++
			}
		}
		if !isName(cell) || isNoValue(cell) || values == 0 || values < names {
			return false
		}
		units++
	}
	return units > 0 && len(cells) > 1
}

// chooseLayout finds the separator under which the rows agree with a header.
func chooseLayout(text []byte, candidates []byte, expected []string, headed bool) layout {
	var best layout
	score := func(l layout) int {
		if headed && l.header < 0 {
			return min(l.agreeing, 1)
		}
		return 2 * l.agreeing
	}
	for i, separator := range candidates {
		if i > 0 && bytes.IndexByte(text, separator) < 0 {
			continue
		}
		l := newLayout(text, separator, expected)
		// One column of decimal commas is no table of two.
		oneColumn := headed && l.header < 0 && best.width == 1 && best.header == 0 && len(l.rows) > 0 && len(l.rows[0].cells) == 1
		if i == 0 || score(l)*4 > score(best)*5 && !oneColumn || score(l) > score(best) && best.header != 0 && l.header == 0 {
			best = l
		}
	}
	// Spaces also stand inside cells, so they separate only a table of nothing but values.
	if best.width == 1 && headed && len(candidates) > 1 {
		l := newLayout(text, ' ', expected)
		if l.width > 1 && l.header >= 0 && l.header+1 < len(l.rows) && len(l.rows[l.header+1].cells) == l.width && countNames(l.rows[l.header+1].cells) == 0 {
			return l
		}
	}
	return best
}

var (
	errNoHeader  = faultf(reasonMalformed, "the table has no header; name its columns with `columns: [first, second, …]`")
	errPrefixed  = faultf(reasonMalformed, "its lines have text before their JSON, such as a topic; cut that off, as with `cut -d' ' -f2-`")
	prefixedJSON = regexp.MustCompile(`^[^\r\n,;"]+\s\{\s*"`)
)

// findTable works out a table's layout from its top, and returns where its data starts.
// The header is known for sure if it has all the expected names.
func (d *Decoder) findTable(text []byte, expected []string) (start int, err error) {
	candidates := separators
	if chosen, _ := d.settings.separator(); chosen != 0 {
		candidates = []byte{chosen}
	}
	if end, ended := lineEnd(text); ended && end == len("sep=;") && bytes.EqualFold(text[:end-1], []byte("sep=")) {
		candidates, start = []byte{text[end-1]}, end+1
	}
	if d.settings.Time != "" {
		expected = []string{d.settings.Time}
	}
	t, given := &d.table, d.settings.Columns
	l := chooseLayout(text[start:], candidates, expected, given == nil)
	t.separator = l.separator
	switch {
	case given != nil:
		d.nameGivenColumns()
	case d.inFile && prefixedJSON.Match(text[:min(len(text), maxName)]):
		return 0, errPrefixed
	case l.header < 0:
		return 0, errNoHeader
	case slices.ContainsFunc(l.rows[l.header].cells, func(cell []byte) bool { return !utf8.Valid(cell) }):
		return 0, errEncoding
	default:
		d.useHeader(l.rows[l.header].cells)
		start += l.rows[l.header].next
	}
	rows := sampleRows(text[start:], t.separator, styleRows)
	for top, units := start, 0; units < unitRows && given == nil && len(rows) > 1 && holdsUnits(rows[0].cells, rows[1:]); units++ {
		start, rows = top+rows[0].next, rows[1:]
	}
	rows = slices.DeleteFunc(rows, func(row sampledRow) bool { return slices.EqualFunc(row.cells, t.header, bytes.Equal) })
	if changed := slices.IndexFunc(rows, func(row sampledRow) bool { return resembles(row.cells, t.header) }); changed >= 0 {
		rows = rows[:changed]
	}
	d.findStyles(rows)
	return start, nil
}

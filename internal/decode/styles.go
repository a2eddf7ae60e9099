package decode

import (
	"bytes"
	"cmp"
	"regexp"
)

// tally counts the kinds of cell in a column.
type tally struct {
	points, commas, numbers, words, codes int
	// Among the numbers, exponents could be codes such as 12E3. Among the words, amounts are numbers with units.
	exponents, amounts int
	dottedDates        int
}

var (
	bareExponent = regexp.MustCompile(`^\d+[eE]\d+$`)
	amount       = regexp.MustCompile(`^(?:[$€£] ?-?[\d.,]+|-?\d[\d.,]*(?: ?[%€$£]| ?°[CF]?| [^\d\s]{1,4}))$`)
	dottedDate   = regexp.MustCompile(`^\d\d?\.\d\d?\.\d{4}\b`)
)

func (t *tally) add(cell []byte) {
	_, isNumber := parseLocalNumber(cell, '.')
	_, isBool := parseBool(cell, false)
	switch {
	case isNumber && isCode(cell):
		t.codes++
	case isNumber:
		if t.numbers++; (bytes.IndexByte(cell, 'E') > 0 || bytes.IndexByte(cell, 'e') > 0) && bareExponent.Match(cell) {
			t.exponents++
		}
	case !isBool && !isBlank(cell, false) && !isNoValue(cell) && !spreadsheetError.Match(cell):
		// Most cells of text are spared the patterns.
		if t.words++; t.amounts == t.words-1 && amount.Match(cell) {
			t.amounts++
		}
		if t.words == 1 && isDigit(cell[0]) && dottedDate.Match(cell) {
			t.dottedDates++
		}
	}
	switch markOf(cell) {
	case '.':
		t.points++
	case ',':
		t.commas++
	}
}

// decimal returns the mark that most cells show, or 0.
func (t *tally) decimal() byte {
	switch {
	case t.commas > t.points:
		return ','
	case t.points > 0:
		return '.'
	}
	return 0
}

func (t *tally) content() content {
	decimals, mostlyWords := t.points+t.commas, t.words > max(t.numbers, 1)
	switch {
	case mostlyWords && t.amounts == t.words:
		return amounts
	case mostlyWords, t.codes > decimals, t.exponents > 0 && t.words > 0 && decimals == 0:
		return words
	case t.numbers > t.words:
		return numbers
	}
	return anything
}

// findStyles judges each column by its first rows, so that 10115 is text where 01067 is, and 1.234 is read like its neighbours.
func (d *Decoder) findStyles(rows []sampledRow) {
	t, chosen := &d.table, decimalMarks[d.settings.Decimal]
	tallies := make([]tally, len(t.columns))
	var all tally
	for _, row := range rows {
		for i, cell := range row.cells[:min(len(row.cells), len(tallies))] {
			tallies[i].add(cell)
		}
	}
	for _, column := range tallies {
		all.points += column.points
		all.commas += column.commas
		all.dottedDates += column.dottedDates
	}
	var usual byte
	if t.separator == ';' {
		usual = commaIfAny
	}
	// Where spreadsheets write semicolons or such dates, they mark thousands with a point. Devices mark none.
	t.markUnknown = d.inFile && t.separator != ',' && cmp.Or(chosen, all.decimal()) == 0
	pointInDoubt := t.markUnknown && (t.separator == ';' || all.dottedDates > 0)
	t.styles = t.styles[:0]
	for _, column := range tallies {
		t.styles = append(t.styles, cellStyle{cmp.Or(chosen, column.decimal(), all.decimal(), usual), pointInDoubt, column.content()})
	}
}

// learnMark looks for the decimal mark in a row, since a followed file may have had only whole numbers at first.
func (t *table) learnMark(cells [][]byte) {
	for i, cell := range cells {
		if mark := markOf(cell); (mark == '.' || mark == ',') && !t.styles[i].isText() {
			for i := range t.styles {
				t.styles[i].decimal, t.styles[i].pointInDoubt = mark, false
			}
			t.markUnknown = false
			return
		}
	}
}

package filesink

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// maxColumns is as many as spreadsheets show, beside the time.
const maxColumns = 16383

// table is the CSV format.
type table struct {
	separator byte
	// fixed says that the columns are the user's choice.
	fixed   bool
	columns []event.Name
	places  map[event.Name]int
	row     []event.Value
}

func newTable(columns []string, dialect string) (*table, error) {
	t := &table{separator: ',', fixed: len(columns) > 0, places: map[event.Name]int{}}
	if dialect == "semicolon" {
		t.separator = ';'
	}
	if len(columns) > maxColumns {
		return nil, spec.Errorf("columns", "there can be at most %d columns", maxColumns)
	}
	for _, name := range columns {
		if name != "time" {
			t.add(event.NewName(name))
		}
	}
	return t, nil
}

func (t *table) add(name event.Name) {
	if _, known := t.places[name]; !known {
		t.places[name] = len(t.columns)
		t.columns, t.row = append(t.columns, name), append(t.row, event.Value{})
	}
}

func (*table) quote() byte { return '"' }

func (t *table) adopt(first []byte) (header int, fits bool) {
	if len(first) > 0 && !t.fixed {
		reader := csv.NewReader(bytes.NewReader(first))
		reader.Comma = rune(t.separator)
		if cells, err := reader.Read(); err == nil && cells[0] == "time" && len(cells) <= maxColumns+1 {
			t.columns, t.row = nil, nil
			clear(t.places)
			for _, cell := range cells[1:] {
				t.add(event.NewName(strings.TrimPrefix(cell, "'")))
			}
		}
	}
	return len(first), len(first) == 0 || bytes.Equal(first, t.appendHeader(nil))
}

func (t *table) widen(outputs []connectors.Output) bool {
	if t.fixed {
		return false
	}
	before := len(t.columns)
	for i := range outputs {
		var unknown []event.Name
		for j, field := range outputs[i].Fields {
			if t.place(field.Name, j) < 0 {
				unknown = append(unknown, field.Name)
			}
		}
		if len(t.columns)+len(unknown) <= maxColumns {
			for _, name := range unknown {
				t.add(name)
			}
		}
	}
	return len(t.columns) > before
}

// place returns a field's column, or -1. Fields usually come in the columns' order.
func (t *table) place(name event.Name, guess int) int {
	if guess < len(t.columns) && t.columns[guess] == name {
		return guess
	}
	if place, known := t.places[name]; known {
		return place
	}
	return -1
}

func (t *table) appendHeader(out []byte) []byte {
	out = append(out, "time"...)
	for _, name := range t.columns {
		out = append(out, t.separator)
		if text := name.String(); strings.ContainsFunc(text, needsQuotes) {
			out = appendText(out, text)
		} else {
			out = append(out, text...)
		}
	}
	return append(out, '\n')
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.'
}

func (t *table) appendRecord(out []byte, output *connectors.Output) ([]byte, *connectors.Fault) {
	clear(t.row)
	for i, field := range output.Fields {
		if place := t.place(field.Name, i); place >= 0 {
			t.row[place] = field.Value
		} else if !t.fixed {
			return out, &connectors.Fault{Reason: "too many columns",
				Detail: fmt.Sprintf("with %q the file would have over %d columns; choose some with `columns`, or write JSON Lines", field.Name, maxColumns)}
		}
	}
	out = event.Time(output.Time).AppendText(out)
	for _, value := range t.row {
		out = t.appendCell(append(out, t.separator), value)
	}
	return append(out, '\n'), nil
}

func (t *table) appendCell(out []byte, value event.Value) []byte {
	if kind := value.Kind(); kind == event.KindText || kind == event.KindList {
		return appendText(out, value.String())
	}
	start := len(out)
	if out = value.AppendText(out); t.separator == ';' && value.Kind() == event.KindFloat {
		if point := slices.Index(out[start:], '.'); point >= 0 {
			out[start+point] = ','
		}
	}
	return out
}

// appendText quotes a text. An apostrophe goes before one that a spreadsheet
// would run as a formula, and before an apostrophe, so that it can be taken off again.
func appendText(out []byte, text string) []byte {
	out = append(out, '"')
	if strings.IndexAny(strings.TrimLeftFunc(text, unicode.IsSpace), "=+-@'＝＋－＠") == 0 {
		out = append(out, '\'')
	}
	for _, c := range []byte(strings.ToValidUTF8(text, "\uFFFD")) {
		switch c {
		case '"':
			out = append(out, `""`...)
		case 0: // on disk it is the mark of a power cut
			out = append(out, "\uFFFD"...)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}

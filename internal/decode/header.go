package decode

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// nameColumns gives every column a name of its own.
func (d *Decoder) nameColumns() {
	t := &d.table
	t.columns = t.columns[:0]
	taken := map[*column]int{}
	for i, cell := range t.header {
		name := string(cell)
		if name == "" {
			name = fmt.Sprint("column_", i+1)
		}
		c := d.named(name)
		for first := c; taken[c] > 0; c = d.named(fmt.Sprint(name, "_", taken[first])) {
			taken[first]++
		}
		taken[c]++
		t.columns = append(t.columns, c)
	}
}

func (d *Decoder) nameGivenColumns() {
	d.table.header = d.table.header[:0]
	for _, name := range d.settings.Columns {
		d.table.header = append(d.table.header, []byte(name))
	}
	d.nameColumns()
}

func (d *Decoder) useHeader(cells [][]byte) {
	t := &d.table
	t.header = t.header[:0]
	for _, cell := range cells {
		t.header = append(t.header, bytes.Clone(cell[:min(len(cell), maxName)]))
	}
	t.header[0] = bytes.TrimPrefix(t.header[0], []byte("# "))
	d.nameColumns()
}

// resembles recognises the header that a logger writes once its columns have changed, or that of a file joined on.
func resembles(cells, header [][]byte) bool {
	if len(cells) < 2 || len(cells[0]) > 0 && isDigit(cells[0][0]) || slices.ContainsFunc(cells, func(cell []byte) bool { return len(cell) > 0 && !isName(cell) }) {
		return false
	}
	// A row of words may hold a column's name by chance, but hardly most of them.
	known, names := 0, map[string]bool{}
	for _, cell := range cells {
		names[string(cell)] = true
	}
	for _, name := range header {
		if len(name) > 0 && names[string(name)] {
			known++
		}
	}
	return known > 1 && 2*known > min(filled(cells), filled(header))
}

// changeHeader takes the row for the header. A column keeps its style.
func (d *Decoder) changeHeader() {
	t := &d.table
	usual := cellStyle{decimal: t.styles[0].decimal, pointInDoubt: t.styles[0].pointInDoubt}
	styles := map[*column]cellStyle{}
	for i, c := range t.columns {
		styles[c] = t.styles[i]
	}
	d.useHeader(t.cells)
	t.styles = t.styles[:0]
	for _, c := range t.columns {
		t.styles = append(t.styles, cmp.Or(styles[c], usual))
	}
}

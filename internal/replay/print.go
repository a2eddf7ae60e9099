package replay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"gateway/internal/event"
)

// Printer writes results.
type Printer interface {
	Print(e *event.Event) error
	// Close writes what was held back.
	Close() error
}

// JSONLines prints each event as one JSON object.
type JSONLines struct {
	Out *bufio.Writer
}

// Print writes a line.
func (p JSONLines) Print(e *event.Event) error {
	_, err := p.Out.Write(append(e.AppendJSON(p.Out.AvailableBuffer()), '\n'))
	return err
}

// Close does nothing.
func (JSONLines) Close() error { return nil }

type csvPrinter struct {
	out     *bufio.Writer
	names   []event.Name
	columns map[event.Name]int
	cells   []event.Value
	row     []byte
	// spool holds the rows until the last has shown which columns there are. It is nil if they were given.
	spool   *os.File
	spooled *bufio.Writer
}

// NewCSV prints a table of the time and the given columns. Given none, it
// finds them all, and keeps the rows in a temporary file until it has.
func NewCSV(out *bufio.Writer, columns []string) (Printer, error) {
	p := &csvPrinter{out: out, columns: map[event.Name]int{}}
	for _, name := range columns {
		if name != "time" {
			p.column(event.NewName(name))
		}
	}
	if len(columns) > 0 {
		return p, p.header()
	}
	var err error
	if p.spool, err = os.CreateTemp("", "gateway-replay-"); err != nil {
		return nil, err
	}
	p.spooled = bufio.NewWriterSize(p.spool, out.Size())
	// Without a name, the file is gone however the program ends.
	return p, os.Remove(p.spool.Name())
}

func (p *csvPrinter) column(name event.Name) int {
	i, known := p.columns[name]
	if !known {
		i, p.columns[name] = len(p.names), len(p.names)
		p.names, p.cells = append(p.names, name), append(p.cells, event.Value{})
	}
	return i
}

func (p *csvPrinter) header() error {
	row := []byte("time")
	for _, name := range p.names {
		row = appendCell(append(row, ','), event.Text(name.String()))
	}
	_, err := p.out.Write(append(row, '\n'))
	return err
}

func (p *csvPrinter) Print(e *event.Event) error {
	clear(p.cells)
	for i, field := range e.Fields {
		if i < len(p.names) && p.names[i] == field.Name {
			p.cells[i] = field.Value
		} else if _, known := p.columns[field.Name]; known || p.spool != nil {
			column := p.column(field.Name)
			p.cells[column] = field.Value
		}
	}
	p.row = event.Time(e.Time).AppendText(p.row[:0])
	for _, value := range p.cells {
		p.row = appendCell(append(p.row, ','), value)
	}
	if p.spool == nil {
		p.row = append(p.row, '\n')
		_, err := p.out.Write(p.row)
		return err
	}
	sizes := binary.AppendUvarint(binary.AppendUvarint(p.spooled.AvailableBuffer(), uint64(len(p.row))), uint64(len(p.cells)))
	_, err := p.spooled.Write(append(sizes, p.row...))
	return err
}

func (p *csvPrinter) Close() error {
	if p.spool == nil {
		return nil
	}
	defer p.spool.Close()
	if err := errors.Join(p.spooled.Flush(), p.header()); err != nil {
		return err
	}
	rows := bufio.NewReaderSize(io.NewSectionReader(p.spool, 0, 1<<62), p.out.Size())
	padding := append(bytes.Repeat([]byte{','}, len(p.names)), '\n')
	for {
		length, err := binary.ReadUvarint(rows)
		if errors.Is(err, io.EOF) {
			return nil
		}
		cells, cellsErr := binary.ReadUvarint(rows)
		if err := errors.Join(err, cellsErr); err != nil {
			return err
		}
		p.row = append(p.row[:0], make([]byte, length)...)
		if _, err := io.ReadFull(rows, p.row); err != nil {
			return err
		}
		p.row = append(p.row, padding[cells:]...)
		if _, err := p.out.Write(p.row); err != nil {
			return err
		}
	}
}

func appendCell(row []byte, value event.Value) []byte {
	start := len(row)
	// A spreadsheet would run such a text as a formula.
	if text := value.Text(); text != "" && bytes.IndexByte([]byte("=+-@\t\r"), text[0]) >= 0 {
		row = append(row, '\'')
	}
	row = value.AppendText(row)
	if kind := value.Kind(); kind != event.KindText && kind != event.KindList || !bytes.ContainsAny(row[start:], ",;\t\"\r\n") {
		return row
	}
	escaped := bytes.ReplaceAll(row[start:], []byte(`"`), []byte(`""`))
	return append(append(append(row[:start], '"'), escaped...), '"')
}

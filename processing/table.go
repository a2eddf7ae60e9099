package processing

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// tableLookup is the `lookup` step with a file.
type tableLookup struct {
	env  *Env
	file string
	adder
	keyer *Keyer
	rows  map[string]*tableRow
	// folded has the keys in lower case, until a warning has spoken of letter case.
	folded map[string]*tableRow
}

type tableRow struct {
	line   int
	fields []event.Field
}

func newTableLookup(s *lookupSettings, env *Env) (Step, error) {
	by := s.By.By
	switch {
	case len(by) == 0:
		return nil, errors.New("a lookup in a file needs by: the column that finds an event's row")
	case s.MaxAge > 0:
		return nil, spec.Errorf("max_age", "max_age goes with from; a table does not age")
	}
	env.Need(by...)
	l := &tableLookup{
		env: env, file: filepath.Base(s.File.Path), adder: newAdder(s), keyer: NewKeyer(by),
		rows: map[string]*tableRow{}, folded: map[string]*tableRow{},
	}
	if err := l.read(s); err != nil {
		return nil, spec.Errorf("file", "%s: %w", l.file, err)
	}
	return l, nil
}

func (l *tableLookup) read(s *lookupSettings) error {
	by, settings := s.By.By, s.TableSettings
	// Keys are read as they are spelled, so that 1.10 can match a text as well as a number.
	settings.Types = slices.Clone(settings.Types)
	for _, name := range by {
		settings.Types = append(settings.Types, spec.Entry[string]{Name: name, Value: "text"})
	}
	columns, respelled := map[event.Name]bool{}, map[string]*tableRow{}
	err := decode.ReadTable(s.File.Data, settings, by, l.env.Health, func(e *event.Event, line int) error {
		for _, field := range e.Fields {
			columns[field.Name] = true
		}
		keys := keyFields(e, by)
		if len(keys) < len(by) {
			return nil
		}
		row, id := &tableRow{line, l.prepare(make([]event.Field, 0, len(e.Fields)-len(by)), e)}, string(l.keyer.ID(e))
		if other := l.rows[id]; other != nil && !slices.EqualFunc(row.fields, other.fields, sameField) {
			return fmt.Errorf("lines %d and %d have the same %s, but differ", other.line, line, strings.Join(by, " and "))
		}
		l.rows[id], l.folded[string(lowerASCII(l.keyer.ID(e)))] = row, row
		for _, key := range keys {
			// A Mac may save ü as two characters.
			key.Value = decode.ParseCell(norm.NFC.String(key.Value.Text()))
		}
		if other := l.keyer.ID(e); string(other) != id {
			respelled[string(other)] = row
		}
		return nil
	})
	for id, row := range respelled {
		if l.rows[id] == nil {
			l.rows[id] = row
		}
	}
	if err == nil && len(l.rows) == 0 {
		return noRows(by, columns)
	}
	return err
}

// keyFields finds the key's fields in a row, whatever their letter case, and gives them the names of `by`.
func keyFields(row *event.Event, by []string) (keys []*event.Field) {
	for _, name := range by {
		i := row.Index(event.NewName(name))
		if i < 0 {
			i = slices.IndexFunc(row.Fields, func(field event.Field) bool { return strings.EqualFold(field.Name.String(), name) })
		}
		if i >= 0 {
			row.Fields[i].Name, row.Fields[i].Value = event.NewName(name), event.Text(row.Fields[i].Value.String())
			keys = append(keys, &row.Fields[i])
		}
	}
	return keys
}

func sameField(a, b event.Field) bool { return a.Name == b.Name && event.Equal(a.Value, b.Value) }

func noRows(by []string, columns map[event.Name]bool) error {
	var names []string
	for name := range columns {
		names = append(names, name.String())
	}
	slices.Sort(names)
	for _, name := range by {
		if len(names) > 0 && !slices.ContainsFunc(names, func(column string) bool { return strings.EqualFold(column, name) }) {
			return fmt.Errorf("there is no column %q with values%s", name, suggest.Hint(name, names))
		}
	}
	return errors.New("the table has no rows")
}

// lowerASCII changes id in place.
func lowerASCII(id []byte) []byte {
	for i, c := range id {
		if 'A' <= c && c <= 'Z' {
			id[i] += 'a' - 'A'
		}
	}
	return id
}

func (l *tableLookup) Event(e *event.Event) {
	l.keyer.Tag(e)
	id := l.keyer.ID(e)
	if row := l.rows[string(id)]; row != nil {
		l.add(e, row.fields)
	} else if row := l.folded[string(lowerASCII(id))]; row != nil {
		l.folded = nil
		l.env.Health.Warn("letter case", "line %d of %s would match events but for its letter case; they pass unchanged", row.line, l.file)
	}
	l.env.Next.Event(e)
}

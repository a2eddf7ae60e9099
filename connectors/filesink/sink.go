// Package filesink is the sink that appends events to a file, and rotates it.
package filesink

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"gateway/connectors"
	"gateway/internal/spec"
)

// Sink describes the `file` sink.
var Sink = spec.Describe(spec.About{
	Name:    "file",
	Doc:     "Appends events to a file, as JSON Lines or CSV, and starts a new one by size and date. An event counts as delivered once it is on disk.",
	Example: "path: /var/lib/gateway/results/line.csv\nkeep: 30",
}, newSink)

type settings struct {
	Path    spec.Path `setting:"path,required" doc:"The file being written. Its folder is made, and takes the earlier files too."`
	Format  string    `setting:"format" default:"auto" choices:"auto,jsonl,csv" doc:"auto is CSV for a name that ends in .csv, and otherwise JSON Lines."`
	Columns []string  `setting:"columns" doc:"For CSV: the only fields to write, after time. By default every field gets a column."`
	Dialect string    `setting:"dialect" default:"comma" choices:"comma,semicolon" doc:"For CSV: what separates the cells. semicolon comes with decimal commas."`
	MaxSize spec.Size `setting:"max_size" default:"64MB" doc:"The size at which a new file starts."`
	Rotate  string    `setting:"rotate" default:"daily" choices:"hourly,daily,monthly,never" doc:"When else a new file starts, by the box's clock and in the configuration's timezone."`
	Keep    int       `setting:"keep" min:"1" doc:"How many earlier files to keep. By default none is deleted."`
}

// periods are layouts that spell two times alike if they belong in one file.
var periods = map[string]string{"hourly": "2006-01-02T15", "daily": time.DateOnly, "monthly": "2006-01"}

// format turns events into records, each of which ends in a line feed.
type format interface {
	// adopt is shown a file's first record, or none. It returns how many bytes
	// are a header, and whether further records fit below that.
	adopt(first []byte) (header int, fits bool)
	// widen makes room for the events' fields, and reports whether that takes a new header.
	widen(outputs []connectors.Output) bool
	appendHeader(out []byte) []byte
	appendRecord(out []byte, output *connectors.Output) ([]byte, *connectors.Fault)
	// quote is the byte between a pair of which a line feed ends no record, or 0.
	quote() byte
}

type sink struct {
	*settings
	env     connectors.Env
	format  format
	archive archive
	file    *current
	data    []byte
}

func newSink(s *settings, env connectors.Env) (connectors.Sink, error) {
	built := &sink{settings: s, env: env, format: jsonLines{}, archive: archive{path: string(s.Path), keep: s.Keep}}
	if env.Zone == nil {
		built.env.Zone = time.UTC
	}
	var err error
	if s.Format == "csv" || s.Format == "auto" && strings.EqualFold(filepath.Ext(string(s.Path)), ".csv") {
		built.format, err = newTable(s.Columns, s.Dialect)
	} else if s.Columns != nil || s.Dialect != "comma" {
		err = spec.Errorf("format", "columns and dialect are for CSV; end path in .csv, or write `format: csv`")
	}
	if strings.ContainsAny(filepath.Base(string(s.Path)), "{}") {
		err = spec.Errorf("path", "path takes no {placeholder}; earlier files get their number and date by themselves")
	}
	return built, err
}

// Historian says that the events' times are kept for good.
func (*sink) Historian() {}

// Connect opens the file, and mends what a crash has left of it.
func (s *sink) Connect(context.Context) error {
	noted := s.notedMark()
	number, err := s.archive.nextNumber(noted.number)
	if err != nil {
		return err
	}
	if s.file, err = openCurrent(string(s.Path), number); err != nil {
		return err
	}
	usable, err := s.file.recover(s.format, noted)
	if err == nil && !usable {
		err = s.rotate()
	}
	if err != nil {
		s.Close()
		return err
	}
	s.noteMark()
	return nil
}

func (s *sink) Close() { s.file.Close() }

func (s *sink) Write(ctx context.Context, outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	if s.file.disturbed() {
		s.Close()
		if err := s.Connect(ctx); err != nil {
			return outcome, err
		}
	}
	if outcome.Done = s.skipRepeats(outputs); outcome.Done == 0 {
		if outcome, err = s.append(outputs); err != nil {
			return connectors.Outcome{}, err
		}
	}
	s.noteMark()
	return outcome, nil
}

// mark is how far the engine knows the files to be written. It is committed with the sink's position.
type mark struct{ number, size int64 }

func (s *sink) noteMark() {
	s.env.Notes.Set(string(s.Path), fmt.Sprint(s.file.number, s.file.confirmed))
}

// notedMark returns the zero mark if the sink has never written to its path.
func (s *sink) notedMark() (m mark) {
	_, _ = fmt.Sscan(s.env.Notes.Get(string(s.Path)), &m.number, &m.size)
	return m
}

// skipRepeats counts the first events that the file holds already, because a
// crash came between writing them and committing that.
func (s *sink) skipRepeats(outputs []connectors.Output) (count int) {
	for ; count < len(outputs) && s.file.confirmed < s.file.size; count++ {
		var fault *connectors.Fault
		if s.data, fault = s.format.appendRecord(s.data[:0], &outputs[count]); fault != nil || !s.file.confirm(s.data) {
			break
		}
	}
	return count
}

// append writes as many events as the file has room for.
func (s *sink) append(outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	widened := s.format.widen(outputs)
	if s.file.size > 0 && (widened || s.file.size >= int64(s.MaxSize) || s.period(s.file.written) != s.period(time.Now())) {
		if err := s.rotate(); err != nil {
			return outcome, err
		}
	}
	if s.data = s.data[:0]; s.file.size == 0 {
		s.data = s.format.appendHeader(s.data)
	}
	for ; outcome.Done < len(outputs) && (outcome.Done == 0 || s.file.size+int64(len(s.data)) < int64(s.MaxSize)); outcome.Done++ {
		var fault *connectors.Fault
		if s.data, fault = s.format.appendRecord(s.data, &outputs[outcome.Done]); fault != nil {
			outcome.Rejected = append(outcome.Rejected, connectors.Refusal{Index: outcome.Done, Fault: *fault})
		}
	}
	return outcome, s.file.append(s.data)
}

func (s *sink) period(t time.Time) string { return t.In(s.env.Zone).Format(periods[s.Rotate]) }

func (s *sink) rotate() error {
	if err := s.archive.take(s.file.number, s.file.written.In(s.env.Zone)); err != nil {
		return err
	}
	s.Close()
	next, err := openCurrent(string(s.Path), s.file.number+1)
	if err != nil {
		return err
	}
	s.file = next
	if err := s.archive.prune(); err != nil {
		s.env.Health.Warn("not deleted", "an earlier file could not be deleted: %v", err)
	} else {
		s.env.Health.Clear("not deleted")
	}
	return nil
}

type jsonLines struct{}

func (jsonLines) adopt(first []byte) (int, bool) { return 0, len(first) == 0 || first[0] == '{' }
func (jsonLines) widen([]connectors.Output) bool { return false }
func (jsonLines) appendHeader(out []byte) []byte { return out }
func (jsonLines) quote() byte                    { return 0 }

func (jsonLines) appendRecord(out []byte, output *connectors.Output) ([]byte, *connectors.Fault) {
	return append(output.AppendJSON(out), '\n'), nil
}

package decode

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/suggest"
)

var (
	// timeNames are the obvious names of a time column, best first, in lower case and without punctuation.
	timeNames = slices.Concat(strings.Fields("time timestamp datetime ts timeutc utctime timestamputc localtime timeofday utc epoch zeitstempel zeit uhrzeit heure hora ora tijd"), dateNames)
	dateNames = strings.Fields("date dateutc utcdate localdate datum fecha")
	// remark is what follows a name in "Time (UTC)" or "Zeit [hh:mm]".
	remark = regexp.MustCompile(`\s*[(\[].*`)

	timeLike    = regexp.MustCompile(`(?i)time|zeit|stamp|created|changed|updated|recorded|measured`)
	timeOfDay   = regexp.MustCompile(`^\d\d?:\d\d`)
	slashedDate = regexp.MustCompile(`(?:^|[^\d/-])(\d\d?)[/-](\d\d?)[/-]((?:\d\d){1,2})\b`)
	compactDate = regexp.MustCompile(`^(199|20\d)\d(0[1-9]|1[0-2])[0-3]\d$`)
)

// checkTimeColumns refuses a table that lacks a column which the settings name.
func (r *Reader) checkTimeColumns() error {
	d := r.decoder
	var names []string
	for _, c := range d.table.columns {
		names = append(names, c.path)
	}
	for _, wanted := range []string{d.settings.Time, d.settings.Date} {
		if wanted != "" && !d.settings.standIn && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) }) {
			return fmt.Errorf("there is no column %q for the time%s", wanted, suggest.Hint(wanted, names))
		}
	}
	return nil
}

// findDateOrder looks ahead for a date such as 13/01/2026, which shows how to read 01/02/2026.
func (r *Reader) findDateOrder() {
	times := &r.decoder.times
	if times.format != "" || !slashedDate.Match(r.text[:min(len(r.text), 4096)]) {
		return
	}
	var found []string
	dates := slashedDate.FindAllSubmatch(r.text, -1)
	for i, date := range dates {
		first, _ := strconv.Atoi(string(date[1]))
		second, _ := strconv.Atoi(string(date[2]))
		if order := orderOf(first, second); order != "" && !slices.Contains(found, order) {
			found = append(found, order)
		}
		if before := dates[max(i-1, 0)]; bytes.Equal(date[1], before[1]) && bytes.Equal(date[2], before[2]) && !bytes.Equal(date[3], before[3]) {
			times.yearInDoubt = true
		}
	}
	if len(found) == 1 {
		times.order = found[0]
	}
}

// timeTrials is how many records are searched for a time, since the first may lack one.
const timeTrials = 20

// findTimeAhead looks at a table's first rows, so that one whose time is blank is not taken for a table without times.
func (r *Reader) findTimeAhead(sample []byte) {
	start := 0
	for _, row := range sampleRows(sample, r.decoder.table.separator, r.trials) {
		if r.trials > 0 {
			r.decoder.table.cells, r.record, start = row.cells, sample[start:row.next], row.next
			r.findTime()
		}
	}
	r.record = nil
}

// findTime decodes the current record on trial, to find an obvious time field and how it is written.
func (r *Reader) findTime() {
	r.trials--
	d := r.decoder
	chosen, reporter, advice := d.settings, d.health, d.advice
	d.settings.Time, d.settings.Date, d.health = "", "", health.Reporter{}
	r.forgetColumns()
	var trial collector
	d.start(&trial)
	_ = r.decode() // the real run reports it
	d.settings, d.health, d.advice = chosen, reporter, advice
	if len(trial.events) > 0 {
		first := &trial.events[0]
		switch {
		case first.Time != event.NoTime:
		case chosen.Time == "":
			if d.settings.Time, d.settings.Date = r.obviousTime(first); chosen.standIn && d.settings.Time != "" {
				d.health.Warn(warnNoTime, "the file goes by its %q, but live messages will get their time of arrival; "+
					"if they carry a time, name its field with `time`", d.settings.Time)
			}
		case chosen.standIn && spelling(first, chosen.Time) == "":
			r.useOtherTime(first)
		}
		if text := spelling(first, d.settings.Time); text != "" || first.Time != event.NoTime {
			d.times.judgeNumber(text)
			d.times.takeZoneFrom(d.settings.Time)
			r.trials = 0
		}
	}
	r.forgetColumns()
}

// useOtherTime lets a recording of events, whose time is called `time` by then, stand in for a source's messages.
func (r *Reader) useOtherTime(first *event.Event) {
	d := r.decoder
	chosen := d.times
	d.times.format, d.times.unit, d.times.layout = "", 0, false
	if timeField, dateField := r.obviousTime(first); timeField != "" {
		d.settings.Time, d.settings.Date = timeField, dateField
	} else {
		d.times = chosen
	}
}

func (r *Reader) forgetColumns() {
	d := r.decoder
	clear(d.columns)
	d.first.next = nil
	d.nameColumns()
}

func originalName(field event.Field) string {
	if name := field.Name.String(); name != renamedTime {
		return name
	}
	return "time"
}

// spelling returns the text of a field in any letter case, or "".
func spelling(e *event.Event, name string) string {
	for _, field := range e.Fields {
		if strings.EqualFold(originalName(field), name) {
			return field.Value.String()
		}
	}
	return ""
}

// plainNames finds the fields by their letters in lower case.
func plainNames(e *event.Event) map[string]string {
	names := map[string]string{}
	for _, field := range slices.Backward(e.Fields) {
		name := originalName(field)
		plain := strings.Map(lowerLetter, remark.ReplaceAllString(name, ""))
		if other, taken := names[plain]; !taken || remark.MatchString(other) || !remark.MatchString(name) {
			names[plain] = name
		}
	}
	return names
}

func lowerLetter(r rune) rune {
	if r = unicode.ToLower(r); r < 'a' || r > 'z' {
		return -1
	}
	return r
}

// obviousTime returns the field that holds the time, and perhaps one that holds its date.
func (r *Reader) obviousTime(e *event.Event) (timeField, dateField string) {
	times := r.decoder.times
	isTime := func(text string) bool {
		instant, err := times.read([]byte(text))
		_, ambiguous := errors.AsType[ambiguousDate](err)
		return ambiguous || err == nil && (instant > 1e17 || times.format != "" || !isEpoch([]byte(text)))
	}
	fallback, names := "", plainNames(e)
	for _, plain := range timeNames {
		name := names[plain]
		text := spelling(e, name)
		switch {
		case name == "":
		case isTime(text):
			return name, ""
		case timeOfDay.MatchString(text):
			for _, plainDate := range dateNames {
				if date := names[plainDate]; date != "" {
					return name, date
				}
			}
		case fallback != "" || remark.MatchString(name) && isEpoch([]byte(text)) && !isSerial(text): // "Time [ms]" counts no seconds
		case plain == "time" || plain == "timestamp" || plain == "datetime" || plain == "zeitstempel" || isSerial(text) || compactDate.MatchString(text):
			fallback = name // seconds from a start, or a spelling that needs `time_format`
		}
	}
	// In a table, times in the first column need no name, and the only ones in any other need only a hint.
	holdsTime := func(field event.Field) bool {
		return strings.Contains(field.Value.Text(), ":") && isTime(field.Value.Text())
	}
	if i := slices.IndexFunc(e.Fields, holdsTime); r.framing == csvRows &&
		(i == 0 || i > 0 && fallback == "" && timeLike.MatchString(originalName(e.Fields[i])) && !slices.ContainsFunc(e.Fields[i+1:], holdsTime)) {
		return originalName(e.Fields[i]), ""
	}
	return fallback, ""
}

// isSerial reports whether a number could be a spreadsheet's date from 1990 to 2100.
func isSerial(text string) bool {
	days, err := strconv.ParseFloat(text, 64)
	return err == nil && 32874 <= days && days < 73051
}

// judgeNumber looks at a file's first time, for numbers that are no epoch.
func (t *timeReader) judgeNumber(text string) {
	switch {
	case t.format != "":
	case compactDate.MatchString(text):
		t.compact = true
	case isSerial(text):
		t.serial = true
	default:
		t.dated = strings.Contains(text, ":")
	}
}

package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a small box has no zone files

	"github.com/itchyny/timefmt-go"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// The values of Settings.TimeFormat, other than units and layouts.
const (
	dayFirst    = "day_first"
	monthFirst  = "month_first"
	excelDays   = "excel"
	fileTime    = "filetime"
	dotNetTicks = "ticks"
)

var units = map[string]int64{"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1}

// timeReader reads the many spellings of a time.
type timeReader struct {
	zone *time.Location
	// zoneGiven says that the source has a zone of its own.
	zoneGiven bool
	format    string
	unit      int64
	layout    bool
	// A file's numbers may be dates such as 20260131, or look like a spreadsheet's count of days.
	compact, serial bool
	// dated says that a file spells its times as dates, so that a small number is none.
	dated bool
	// yearInDoubt says that a file's dates count up where a two-digit year would be.
	yearInDoubt bool
	// order is dayFirst or monthFirst, once it is known.
	order string
	// near chooses between the two instants of a time in the hour that autumn repeats.
	near int64
	// In a file, run rows have had the time near, and earlierRun the time step before it.
	step            int64
	run, earlierRun int

	// zoneless says that the last time had no zone, and guessed that only its numbers showed which is the day.
	zoneless bool
	guessed  string
	// The offset holds for local times within an hour of steady.
	steady, offset int64
}

func (t *timeReader) configure(s *Settings, zone *time.Location) error {
	*t = timeReader{zone: cmp.Or(zone, time.UTC), zoneGiven: s.Timezone != "", format: s.TimeFormat, near: event.NoTime, steady: math.MinInt64 / 2}
	var zoneErr, formatErr error
	if s.Timezone != "" {
		if t.zone, zoneErr = time.LoadLocation(s.Timezone); zoneErr != nil {
			zoneErr = spec.Errorf("timezone", "there is no time zone %q; write one like Europe/Berlin or UTC", s.Timezone)
		}
	}
	t.takeZoneFrom(s.Time)
	switch t.unit = units[t.format]; {
	case t.format == dayFirst || t.format == monthFirst:
		t.order = t.format
	case strings.Contains(t.format, "%"):
		t.layout, formatErr = true, checkLayout(t.format)
	case t.format != "" && t.format != excelDays && tickEpochs[t.format] == 0 && t.unit == 0:
		formatErr = spec.Errorf("time_format", `time_format is day_first, month_first, s, ms, us, ns, excel, filetime, ticks, or a layout such as "%%d/%%m/%%Y %%H:%%M:%%S"`)
	}
	return errors.Join(zoneErr, formatErr)
}

var zoneInName = regexp.MustCompile(`(?:UTC|GMT|Utc|(?:^|[^a-zA-Z])(?:utc|gmt))( ?[-+]\d\d?(?::?\d\d)?)?(?:$|[^a-zA-Z]|[A-Z][a-z])`)

// takeZoneFrom believes a time field with a name such as "Time (UTC)", rather than the configuration's zone.
func (t *timeReader) takeZoneFrom(name string) {
	if found := zoneInName.FindSubmatch([]byte(name)); found != nil && !t.zoneGiven {
		offset, _ := (&cursor{rest: found[1]}).zone()
		t.zone, t.steady = time.FixedZone(name, offset), math.MinInt64/2
	}
}

func checkLayout(layout string) error {
	example := time.Date(2026, time.March, 4, 0, 0, 0, 0, time.UTC)
	read, err := timefmt.Parse(timefmt.Format(example, layout), layout)
	switch {
	case err != nil:
		return spec.Errorf("time_format", "time_format: %w", err)
	case read.Year() != example.Year() || read.Month() != example.Month():
		return spec.Errorf("time_format", "the layout %q needs a year (%%Y) and a month (%%m)", layout)
	}
	return nil
}

// read returns a time in nanoseconds since the epoch.
func (t *timeReader) read(text []byte) (int64, error) {
	switch {
	case t.layout:
		return t.readLayout(text)
	case t.format == excelDays:
		return t.readExcel(text)
	case t.format == fileTime || t.format == dotNetTicks:
		return t.readTicks(text)
	case t.compact:
		return t.readDate(text)
	case t.serial:
		return 0, fmt.Errorf("the time %s could be a spreadsheet's days or seconds; set `time_format: excel` or `time_format: s`", excerpt(text))
	}
	if isEpoch(text) {
		return t.readEpoch(text)
	}
	instant, err := t.readDate(text)
	if err == nil {
		return instant, nil
	}
	// An epoch may have an exponent or a decimal comma.
	number, _ := parseLocalNumber(text, commaIfAny)
	if f, ok := number.Number(); ok {
		return t.readEpoch(strconv.AppendFloat(nil, f, 'f', -1, 64))
	}
	for _, rare := range rareSpellings {
		if rare.pattern.Match(text) {
			return t.read(rare.pattern.ReplaceAll(text, []byte(rare.usual)))
		}
	}
	return 0, err
}

// rareSpellings are those of .NET, of IEC 61131-3 and of C's ctime.
var rareSpellings = []struct {
	pattern *regexp.Regexp
	usual   string
}{
	{regexp.MustCompile(`^/Date\((\d+)(?:[-+]\d{4})?\)/$`), "$1"},
	{regexp.MustCompile(`^(?:L?DT|DTL|DATE_AND_TIME)#(\d)`), "$1"},
	{regexp.MustCompile(`^[A-Z]\w\w ([A-Z]\w\w +\d+) (\d\d:\S+(?: \S+)?) (\d{4})$`), "$1 $3 $2"},
}

// isEpoch reports whether text is digits, perhaps with a sign and a fraction.
func isEpoch(text []byte) bool {
	if len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	whole := countDigits(text)
	return whole > 0 && (whole == len(text) || text[whole] == '.' && whole+1+countDigits(text[whole+1:]) == len(text))
}

// unitOf finds the unit of an epoch by its size, which is right from 1973 on.
func unitOf(whole uint64) int64 {
	switch {
	case whole < 1e11:
		return 1e9
	case whole < 1e14:
		return 1e6
	case whole < 1e17:
		return 1e3
	}
	return 1
}

// The span of epochs, in seconds, that is taken for a present-day date in some unit: from 2014 to 2100.
const recentFrom, recentUntil = 1.4e9, 4.1e9

// readEpoch works on the digits, because a float would round nanoseconds away.
func (t *timeReader) readEpoch(text []byte) (int64, error) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	count := countDigits(digits)
	var whole uint64
	for _, c := range digits[:min(count, 19)] {
		whole = whole*10 + uint64(c-'0')
	}
	if t.unit == 0 {
		switch {
		case (count == len("202601311200") || count == len("20260131120000000")) && compactDate.Match(digits[:8]):
			return t.readCompact(digits)
		case 1.3e17 <= whole && whole < 1.4e17, 6.35e17 <= whole && whole < 6.45e17:
			return 0, fmt.Errorf("the time %s looks like Windows' count of 100 ns; set `time_format` to filetime (from 1601), ticks (.NET) or ns", excerpt(text))
		case t.dated && whole < 1e8:
			return 0, fmt.Errorf("the time %s is no date, as those above it are", excerpt(text))
		}
	}
	natural := unitOf(whole)
	unit := cmp.Or(t.unit, natural)
	size := float64(whole) * float64(unit)
	if seconds := float64(whole) * float64(natural) / 1e9; unit != natural && (size >= latestNanosecond || recentFrom <= seconds && seconds <= recentUntil) {
		return 0, fmt.Errorf("the time %s does not fit `time_format: %s`; without that setting the unit is found", excerpt(text), t.format)
	}
	if count > 19 || size >= latestNanosecond {
		if count == len("20260131120000") {
			return t.readDate(text)
		}
		return 0, outOfRange(text)
	}
	instant := int64(whole) * unit
	for _, c := range digits[min(count+1, len(digits)):] {
		unit /= 10
		instant += int64(c-'0') * unit
	}
	if negative {
		return -instant, nil
	}
	return instant, nil
}

// readCompact reads digits from the year on, of which those behind the seconds are decimals.
func (t *timeReader) readCompact(digits []byte) (int64, error) {
	if seconds := len("20260131120000"); len(digits) > seconds {
		digits = fmt.Appendf(nil, "%s.%s", digits[:seconds], digits[seconds:])
	}
	return t.readDate(digits)
}

// tickEpochs has the seconds before 1970 from which Windows and .NET count in steps of 100 ns.
var tickEpochs = map[string]int64{fileTime: 11_644_473_600, dotNetTicks: 62_135_596_800}

func (t *timeReader) readTicks(text []byte) (int64, error) {
	ticks, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("the time %s does not fit `time_format: %s`", excerpt(text), t.format)
	}
	seconds := int64(ticks/1e7) - tickEpochs[t.format]
	if t.format == dotNetTicks {
		seconds = t.fromLocal(seconds)
	}
	return inRange(text, seconds, int(ticks%1e7)*100)
}

// latestNanosecond lies in 2261, just inside what 64 bits hold.
const latestNanosecond = 9.2e18

func outOfRange(text []byte) error {
	return fmt.Errorf("the time %s lies outside the years 1679 to 2261", excerpt(text))
}

// excelEpoch is 1970-01-01 in a spreadsheet's count of days.
const excelEpoch = 25569

func (t *timeReader) readExcel(text []byte) (int64, error) {
	number, _ := parseLocalNumber(text, commaIfAny)
	days, ok := number.Number()
	if !ok || math.Abs(days) > 1e6 {
		return 0, fmt.Errorf("the time %s is no count of days, as `time_format: excel` says", excerpt(text))
	}
	wall := time.UnixMilli(int64(math.Round((days - excelEpoch) * 86400e3)))
	return inRange(text, t.fromLocal(wall.Unix()), wall.Nanosecond())
}

func (t *timeReader) readLayout(text []byte) (int64, error) {
	read, err := timefmt.ParseInLocation(string(text), t.format, time.UTC)
	if err != nil {
		return 0, fmt.Errorf("the time %s does not fit `time_format: %q`", excerpt(text), t.format)
	}
	seconds := read.Unix()
	if !strings.Contains(t.format, "%z") && !strings.Contains(t.format, ":z") && !strings.Contains(t.format, "%s") {
		seconds = t.fromLocal(seconds)
	}
	return inRange(text, seconds, read.Nanosecond())
}

func inRange(text []byte, seconds int64, nanoseconds int) (int64, error) {
	if max(seconds, -seconds) >= latestNanosecond/1e9 {
		return 0, outOfRange(text)
	}
	return seconds*1e9 + int64(nanoseconds), nil
}

// fromLocal turns what a wall clock shows, in seconds, into seconds since the epoch.
func (t *timeReader) fromLocal(wall int64) int64 {
	const hour, day = 3600, 86400
	t.zoneless = true
	if max(wall-t.steady, t.steady-wall) < hour {
		return wall - t.offset
	}
	before, after := t.offsetAt(wall-day), t.offsetAt(wall+day)
	first, second := wall-before, wall-after
	switch {
	case before == after:
		t.steady, t.offset = wall, before
	case t.offsetAt(second) != after:
	case t.offsetAt(first) != before:
		return second
	case t.near == event.NoTime:
	case t.step < 0: // the newest row comes first
		return t.oneOf(second, first)
	default:
		return t.oneOf(first, second)
	}
	return first
}

// oneOf chooses between the two instants of a repeated time, given in the order in which rows reach them.
func (t *timeReader) oneOf(sooner, later int64) int64 {
	near := t.near / 1e9
	// In hourly rows, only their number shows that the hour has come again.
	again := near == sooner && t.step/1e9 == later-sooner && t.run >= t.earlierRun
	if again || max(near-later, later-near) <= max(near-sooner, sooner-near) {
		return later
	}
	return sooner
}

// follow notes the time of a file's row.
func (t *timeReader) follow(instant int64) {
	if t.near == event.NoTime {
		t.near = instant
	} else if instant != t.near {
		t.near, t.step, t.run, t.earlierRun = instant, instant-t.near, 0, t.run
	}
	t.run++
}

func (t *timeReader) offsetAt(seconds int64) int64 {
	_, offset := time.Unix(seconds, 0).In(t.zone).Zone()
	return int64(offset)
}

// ParseTime reads a time in any of the spellings that need no `time_format`.
func ParseTime(text string, zone *time.Location) (int64, error) {
	var t timeReader
	if err := t.configure(&Settings{}, zone); err != nil {
		return 0, err
	}
	return t.read([]byte(text))
}

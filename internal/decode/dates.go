package decode

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"
)

// ambiguousDate is the error for a date that can be read in two ways.
type ambiguousDate struct{ text, doubt string }

func (a ambiguousDate) Error() string { return "the date in " + a.text + " could have " + a.doubt }

const (
	dayOrMonth = "the day or the month first; set `time_format: day_first` or `time_format: month_first`"
	yearOrDay  = "the year first or last; set `time_format` to day_first, month_first, or a layout such as \"%y-%m-%d %H:%M:%S\""
)

// cursor walks through a date. Once something does not fit, bad stays set.
type cursor struct {
	rest []byte
	bad  bool
}

// number reads up to most digits, and says how many there were.
func (c *cursor) number(most int) (n, digits int) {
	for digits < most && digits < len(c.rest) && isDigit(c.rest[digits]) {
		n = n*10 + int(c.rest[digits]-'0')
		digits++
	}
	c.rest, c.bad = c.rest[digits:], c.bad || digits == 0
	return n, digits
}

func (c *cursor) upTo(highest int) int {
	n, _ := c.number(2)
	c.bad = c.bad || n > highest
	return n
}

// skip passes over one of the characters, and returns it or 0.
func (c *cursor) skip(characters string) byte {
	if len(c.rest) > 0 {
		for i := range len(characters) {
			if found := c.rest[0]; found == characters[i] {
				c.rest = c.rest[1:]
				return found
			}
		}
	}
	return 0
}

// skipAll passes over a run of the characters, and returns the first or 0.
func (c *cursor) skipAll(characters string) byte {
	first := c.skip(characters)
	for more := first; more != 0; {
		more = c.skip(characters)
	}
	return first
}

// word passes over a word in any letter case, if it is next.
func (c *cursor) word(word string) bool {
	found := len(c.rest) >= len(word) && bytes.EqualFold(c.rest[:len(word)], []byte(word))
	if found {
		c.rest = c.rest[len(word):]
	}
	return found
}

func (c *cursor) atDigit() bool { return len(c.rest) > 0 && isDigit(c.rest[0]) }

var (
	monthNames   = strings.Fields("january february march april may june july august september october november december")
	weekdayNames = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	// germanMonths are the spellings that English does not cover, each before its own start.
	germanMonths = []struct {
		name  string
		month int
	}{{"januar", 1}, {"februar", 2}, {"märz", 3}, {"mär", 3}, {"mrz", 3}, {"mai", 5}, {"juni", 6}, {"juli", 7}, {"oktober", 10}, {"okt", 10}, {"dezember", 12}, {"dez", 12}}
	// zoneHours has the abbreviations that stand for one offset only, which CST, IST and BST do not.
	zoneHours = map[string]int{
		"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
		"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	}
)

// name reads one of the names or its first three letters, and returns its place from 1, or 0.
func (c *cursor) name(names []string) int {
	if !c.atDigit() {
		for i, name := range names {
			if c.word(name) || c.word(name[:3]) {
				return i + 1
			}
		}
	}
	return 0
}

// month reads a month's name, and returns its number, or 0.
func (c *cursor) month() int {
	if !c.atDigit() {
		for _, german := range germanMonths {
			if c.word(german.name) {
				c.skip("yY") // the English January and February
				return german.month
			}
		}
	}
	return c.name(monthNames)
}

// readDate reads a date, perhaps with a time of day and a zone.
func (t *timeReader) readDate(text []byte) (int64, error) {
	c := cursor{rest: text}
	year, month, day, doubt := t.date(&c)
	seconds, nanoseconds := c.timeOfDay()
	offset, zoned := c.zone()
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	switch {
	case c.bad || len(c.rest) > 0:
		return 0, fmt.Errorf("cannot read the time %s; give its layout as `time_format`, such as \"%%d.%%m.%%Y %%H:%%M:%%S\"", excerpt(text))
	case month < 1 || month > 12 || day < 1 || day > 28 && midnight.Day() != day:
		return 0, fmt.Errorf("there is no such date as %s; if day and month are the other way round, set `time_format`", excerpt(text))
	case doubt != "":
		return 0, ambiguousDate{excerpt(text), doubt}
	case zoned:
		return inRange(text, midnight.Unix()+int64(seconds-offset), nanoseconds)
	}
	return inRange(text, t.fromLocal(midnight.Unix()+int64(seconds)), nanoseconds)
}

func (t *timeReader) date(c *cursor) (year, month, day int, doubt string) {
	const between = "-/., "
	if c.name(weekdayNames) > 0 {
		c.skipAll(between)
	}
	if month = c.month(); month > 0 {
		c.skipAll(between)
		day = c.upTo(31)
		c.skipAll(between)
		return c.year(), month, day, ""
	}
	first, digits := c.number(4)
	mark := c.skipAll(between)
	month = c.month()
	named := month > 0
	if !named {
		month = c.upTo(31)
	}
	c.bad = c.bad || c.skipAll(between) != mark && !named || mark == 0 && digits != 4 && !named
	if digits == 4 {
		return first, month, c.upTo(31), ""
	}
	shortYear := !named && t.format == "" && countDigits(c.rest) == 2
	year, day = c.year(), first
	if shortYear && (mark == '-' || t.yearInDoubt || t.isThisMonth(2000+first, month) && year != 2000+first) {
		return year, 1, 1, yearOrDay
	}
	order := t.order
	if order == "" && mark != '.' && !named {
		order = orderOf(first, month)
		t.guessed = cmp.Or(order, t.guessed)
		if order == "" && first != month {
			doubt = dayOrMonth
		}
	}
	if order == monthFirst && !named {
		day, month = month, day
	}
	return year, month, day, doubt
}

// isThisMonth compares with a message's arrival, or the row before.
func (t *timeReader) isThisMonth(year, month int) bool {
	nearYear, nearMonth, _ := time.Unix(0, t.near).UTC().Date()
	return year == nearYear && month == int(nearMonth)
}

// orderOf says which comes first in a date that starts with these numbers, or "".
func orderOf(first, second int) string {
	switch {
	case first > 12 && second <= 12:
		return dayFirst
	case second > 12 && first <= 12:
		return monthFirst
	}
	return ""
}

func (c *cursor) year() int {
	year, digits := c.number(4)
	switch {
	case digits == 2 && year < 70:
		return 2000 + year
	case digits == 2:
		return 1900 + year
	}
	c.bad = c.bad || digits != 4
	return year
}

func (c *cursor) timeOfDay() (seconds, nanoseconds int) {
	start := c.rest
	if c.skipAll("Tt _,-"); !c.atDigit() {
		c.rest = start
		return 0, 0
	}
	hour := c.upTo(24)
	mark := c.skip(":.-")
	seconds = 60 * c.upTo(59)
	if mark == 0 && c.atDigit() || mark != 0 && c.skip(string(mark)) != 0 {
		seconds += c.upTo(60)
		if point := c.skip(".,:"); point != 0 {
			var digits int
			nanoseconds, digits = c.number(9)
			// Behind a colon, 50 could be milliseconds, hundredths or frames.
			c.bad = c.bad || point == ':' && digits < 3 && nanoseconds > 0
			for ; digits < 9; digits++ {
				nanoseconds *= 10
			}
			c.skipAll("0123456789")
		}
	}
	if c.skipAll(" "); len(c.rest) >= 2 {
		c.word("\u202f")
		if afternoon := c.word("pm"); afternoon || c.word("am") {
			c.bad = c.bad || hour > 12
			if hour %= 12; afternoon {
				hour += 12
			}
		}
	}
	c.bad = c.bad || hour == 24 && seconds > 0
	return hour*3600 + seconds, nanoseconds
}

// zone reads Z, UTC or an offset, and returns seconds east of UTC.
func (c *cursor) zone() (offset int, zoned bool) {
	c.skipAll(" ")
	if len(c.rest) == 0 {
		return 0, false
	}
	if len(c.rest) > 2 && c.rest[0] > '9' {
		if hours, known := zoneHours[string(c.rest)]; known {
			c.rest = nil
			return hours * 3600, true
		}
	}
	zoned = c.skip("Zz") != 0 || c.word("utc") || c.word("gmt")
	sign := c.skip("+-")
	if sign == 0 {
		return 0, zoned
	}
	offset = 3600 * c.upTo(18)
	if c.skip(":") != 0 || c.atDigit() {
		offset += 60 * c.upTo(59)
	}
	if sign == '-' {
		offset = -offset
	}
	// After an offset, a name such as CET or [Europe/Berlin] adds nothing.
	if len(c.rest) > 1 && (c.rest[0] == ' ' || c.rest[0] == '[') && !bytes.ContainsAny(c.rest, "0123456789") {
		c.rest = nil
	}
	return offset, true
}

package decode

import (
	"errors"
	"unicode/utf8"

	"gateway/internal/spec"
)

// Settings say how a source's payloads become events. Sources embed them. The zero value is the defaults.
type Settings struct {
	Format     string `setting:"format" choices:"auto,json,csv,line,sparkplug,value" default:"auto" doc:"What the data is; line is InfluxDB line protocol, and value is a bare number, boolean or text. auto tells them apart, except for CSV in a message."`
	Time       string `setting:"time" doc:"The field that holds the time. Without it, a message gets its time of arrival, and a file uses an obvious time column."`
	Date       string `setting:"date" doc:"The field that holds the date, where the time field has only the time of day."`
	TimeFormat string `setting:"time_format" doc:"For times that do not explain themselves: day_first, month_first, a unit (s, ms, us, ns, excel, filetime, ticks), or a layout such as \"%d%m%y %H%M\"."`
	Timezone   string `setting:"timezone" doc:"The zone of times written without one, such as Europe/Berlin. By default it is the configuration's."`

	Each        string `setting:"each" doc:"An array in a JSON message, each element of which becomes an event."`
	NameFrom    string `setting:"name_from" doc:"For labelled JSON readings: the key that holds a reading's name."`
	ValueFrom   string `setting:"value_from" doc:"For labelled JSON readings: the key that holds a reading's value."`
	QualityFrom string `setting:"quality_from" doc:"For labelled JSON readings: the key that holds a reading's quality, which becomes NAME.quality."`
	DropBad     bool   `setting:"drop_bad" doc:"Sets a labelled reading's value aside if its quality is false, 0 or bad."`

	TrustAliases bool `setting:"trust_aliases" doc:"Goes on using a Sparkplug node's aliases after missed messages or its death, in place of waiting for a new birth. Only for nodes whose aliases never change."`

	TableSettings

	// standIn marks the settings of messages that are used for a file.
	standIn bool
}

// TableSettings are the settings that a lookup table has too.
type TableSettings struct {
	Types     spec.Map[string] `setting:"types" choices:"int,float,bool,text,string,time,list" doc:"The type of a field, where the one that it comes with is wrong. A name may hold *."`
	Separator string           `setting:"separator" doc:"What separates the cells of CSV: one character, or tab. By default it is found."`
	Decimal   string           `setting:"decimal" choices:"auto,point,comma" default:"auto" doc:"The decimal mark of numbers written as text."`
	Columns   []string         `setting:"columns" doc:"The names of the columns, for CSV without a header."`
	Encoding  string           `setting:"encoding" choices:"utf-8,windows-1250,windows-1251,windows-1252" default:"utf-8" doc:"The encoding of a file without a byte order mark."`
}

// Decoding returns the settings, also of a struct that embeds them.
func (s *Settings) Decoding() *Settings { return s }

// ForFile returns the settings for a file that stands in for a source's messages.
// Such a file may well have another format, and another time field.
func (s *Settings) ForFile() Settings {
	copied := *s
	copied.Format, copied.standIn = formatAuto, true
	return copied
}

// The values of Settings.Format.
const (
	formatAuto      = "auto"
	formatJSON      = "json"
	formatCSV       = "csv"
	formatLine      = "line"
	formatSparkplug = "sparkplug"
	formatValue     = "value"
)

func (s *Settings) check() error {
	var mistakes []error
	if s.Date != "" && s.Time == "" {
		mistakes = append(mistakes, spec.Errorf("date", "date goes with `time`; if one field holds both, name it as `time` alone"))
	}
	if (s.NameFrom == "") != (s.ValueFrom == "") || s.QualityFrom != "" && s.NameFrom == "" {
		mistakes = append(mistakes, spec.Errorf("name_from", "labelled readings need both name_from and value_from"))
	}
	if _, ok := s.separator(); !ok {
		mistakes = append(mistakes, spec.Errorf("separator", `separator is one character, such as ";", or tab`))
	}
	return errors.Join(mistakes...)
}

// separator returns the chosen separator, or 0 if it is to be found.
func (s *TableSettings) separator() (separator byte, ok bool) {
	switch s.Separator {
	case "":
		return 0, true
	case "tab", `\t`:
		return '\t', true
	}
	c := s.Separator[0]
	return c, len(s.Separator) == 1 && c < utf8.RuneSelf && c != '"' && c != '\n' && c != '\r'
}

package aas

import (
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
)

func TestAssignChecksTheType(t *testing.T) {
	noon, text, number := event.Time(1767268800_500000000), event.Text, event.Float
	for _, c := range []struct {
		into  Type
		value event.Value
		want  string // the text, or ! and part of the error
	}{
		{Double, number(21.5), "21.5"}, {Double, number(1e-7), "1e-07"}, {Double, text(" 2.50 "), "2.5"},
		{Double, event.Bool(true), "1"}, {Double, text("abc"), `!xs:double cannot hold the text "abc"`},
		{Double, text("NaN"), "!cannot hold"}, {Double, noon, "!cannot hold"}, {Double, event.List(nil), "!the list"},
		{float, number(1e39), "!range"}, {decimal, number(1e-7), "0.0000001"},
		{"xs:int", number(43), "43"}, {"xs:int", number(1.5), "!round"}, {"xs:int", number(1 << 31), "!range"},
		{"xs:byte", number(-128), "-128"}, {"xs:unsignedByte", number(256), "!range"}, {"xs:positiveInteger", number(0), "!range"},
		{Long, event.Int(1<<53 + 1), "9007199254740993"}, {Long, number(1e19), "!range"}, {Long, text("x"), "!cannot hold"},
		{"xs:unsignedLong", text("18446744073709551615"), "18446744073709551615"}, {"xs:integer", number(1e19), "10000000000000000000"},
		{Boolean, event.Bool(false), "false"}, {Boolean, number(1), "true"}, {Boolean, number(2), "!cannot"}, {Boolean, text("maybe"), "!cannot"},
		{DateTime, noon, "2026-01-01T12:00:00.5Z"}, {DateTime, text("2026-01-01T13:00:00+01:00"), "2026-01-01T12:00:00Z"},
		{DateTime, text("yesterday"), "!cannot"}, {DateTime, number(5), "!cannot"},
		{date, noon, "2026-01-01"}, {date, text("2026-13-01"), "!cannot"}, {clock, noon, "12:00:00.5Z"}, {"xs:gYear", number(2026), "2026"},
		{"xs:duration", text("PT1H30M"), "PT1H30M"}, {"xs:duration", text("PT"), "!cannot"}, {"xs:hexBinary", text("0aF"), "!cannot"},
		{String, number(2), "2"}, {String, text(" a\n"), " a\n"}, {String, text("a\x00"), "!control"}, {"", event.Bool(true), "true"},
	} {
		element := Property("P", c.into, "")
		err := element.Assign(c.value, time.UTC)
		if want, fails := strings.CutPrefix(c.want, "!"); fails != (err != nil) ||
			fails && (element.Set || !strings.Contains(err.Error(), want)) || !fails && element.Text != want {
			t.Errorf("%s into %s: got %q and %v, want %s", c.value, c.into, element.Text, err, c.want)
		}
	}
}

func TestValueIsTyped(t *testing.T) {
	for _, c := range []struct {
		from       Type
		text, want string
	}{
		{Double, "1450.0", "number 1450"}, {Double, " ", "missing "}, {Double, "INF", "error"}, {Double, "abc", "error"},
		{Long, "9007199254740993", "integer 9007199254740993"}, {"xs:int", "1.5", "error"}, {Boolean, "1", "boolean true"},
		{String, "00123", "text 00123"}, {DateTime, "2026-01-01T01:00:00", "time 2026-01-01T00:00:00Z"}, {DateTime, "9999-01-01T00:00:00Z", "error"},
	} {
		element := Property("P", c.from, c.text)
		value, err := element.Value(time.FixedZone("", 3600))
		got := value.Kind().String() + " " + value.String()
		if err != nil {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%s %q: got %s, want %s", c.from, c.text, got, c.want)
		}
	}
}

func TestDeepAnswersAreRefused(t *testing.T) {
	if _, err := parseDocument([]byte(strings.Repeat(`{"value":[`, 100_000))); err == nil || !strings.Contains(err.Error(), "deeper") {
		t.Errorf("got %.200v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"modelType":"Submodel","submodelElements":[{"idShort":"R","modelType":"Range","min":"1","valueType":"xs:int"}]}`)
	f.Add(`{"submodelElements":{"a":{"modelType":{"name":"MultiLanguageProperty"},"value":{"langString":[{"language":"en","text":"x"}]}},"b":1}}`)
	f.Fuzz(func(t *testing.T, body string) {
		doc, err := parseDocument([]byte(body))
		if err != nil {
			return
		}
		for path, element := range doc.submodel().All() {
			if _, err := element.Value(time.UTC); err != nil && element.typedValue() != nil {
				t.Errorf("%s is invalid, yet has a value", path)
			}
		}
	})
}

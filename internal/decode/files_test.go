package decode

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"gateway/internal/event"
)

func expectFiles(t *testing.T, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			readAll(t, e.settings, strings.NewReader(e.input)).expect(t, e.lines()...)
			readAll(t, e.settings, iotest.OneByteReader(strings.NewReader(e.input))).expect(t, e.lines()...)
		})
	}
}

func TestOneTableAsPeopleSaveIt(t *testing.T) {
	const (
		header, first, second = "time,zip,v\n", "2026-01-13 08:00,01067,1234.5\n", "2026-02-01 09:00,10115,-2\n"
		plain                 = header + first + second
		want                  = `{"time":"2026-01-13T08:00:00Z","zip":"01067","v":1234.5}` + "\n" + `{"time":"2026-02-01T09:00:00Z","zip":"10115","v":-2}`
	)
	respell := func(oldAndNew ...string) string { return strings.NewReplacer(oldAndNew...).Replace(plain) }
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(respell(",", "\t", "\n", "\r\n"))
	examples := map[string]example{"no header": {"columns: [time, zip, v]", first + second, want}}
	for name, file := range map[string]string{
		"plain":               plain,
		"German":              respell(",", ";", "1234.5", "1.234,5", "2026-01-13", "13.01.2026", "2026-02-01", "01.02.2026"),
		"French":              respell(",", ";", "1234.5", "1\u202f234,5", "2026-01-13", "13/01/2026", "2026-02-01", "01/02/2026"),
		"American":            respell("1234.5", `"1,234.5"`, "2026-01-13 08:00", "1/13/2026 8:00 AM", "2026-02-01 09:00", "2/1/2026 9:00 AM"),
		"Swiss":               respell(",", ";", "1234.5", "1'234.5"),
		"SAP":                 respell(",", "|", "-2", "2-"),
		"tabs":                respell(",", "\t"),
		"Windows":             "\uFEFF" + respell("\n", "\r\n"),
		"UTF-16":              wide,
		"CR":                  respell("\n", "\r"),
		"no last line ending": strings.TrimSpace(plain),
		"spaces":              respell(",", " , "),
		"quoted":              `"` + strings.TrimSuffix(respell(",", `","`, "\n", "\"\n\""), `"`),
		"trailing separator":  respell("\n", ",\n"),
		"sep line":            "sep=;\n" + respell(",", ";"),
		"title":               "Export, line 4\n\n" + plain,
		"padded title":        "Export,,\nCreated:,2026-03-01,\n,,\n" + plain,
		"comments":            "# logger 7\n" + header + first + "# restart\n" + second,
		"units":               header + "UTC,-,°C\n" + first + second,
		"logger":              "TOA5,station,CR1000,4711,OS9,table\n" + header + "TS,,Volts\n,,Avg\n" + first + second,
		"dashes for units":    header + ",,-\n" + first + second,
		"empty rows":          header + "\n,,\n" + first + "  \n\n" + second + ",,\n\n",
		"two files in one":    header + first + header + second,
		"two Windows files":   "\uFEFF" + header + first + "\uFEFF" + header + second,
		"date and time apart": "Date,Time,zip,v\ndd.mm.yyyy,hh:mm,,bar\n13.01.2026,08:00,01067,1234.5\n01.02.2026,09:00,10115,-2",
		"new header":          header + first + "zip,v,time,more\n10115,-2,2026-02-01 09:00,\n",
		"InfluxDB":            "#group,false,true,false\n#datatype,dateTime:RFC3339,string,double\n#default,,,\n,_time,zip,v\n," + first + "," + second,
		"formulas":            respell("01067", `="01067"`, "10115", `="10115"`),
		"spaced thousands":    respell(",", ";", "1234.5", "1 234,5"),
		"padded signs":        respell("1234.5", "+ 1234.5", "-2", "-    2"),
		"loss of power":       header + first + "\x00\x00\x00" + second + "\x1a",
		"aligned by spaces":   respell(" ", "T", ",", "   "),
		"time of any name":    "zip,TimeString,v\n01067,2026-01-13 08:00,1234.5\n10115,2026-02-01 09:00,-2",
		"zone in the header":  respell("time", `"Date Time, GMT+01:00"`, "08:00", "09:00", "09:00", "10:00"),
		"zone in the cells":   respell("08:00", "09:00 CET", "09:00", "04:00 EST"),
		"S7-1200":             "Date,UTC Time,zip,v\n 1/13/2026, 8:00:00,01067, 1.234500E+03\n 2/01/2026, 9:00:00,10115,-2.000000E+00",
		"remarks":             "Datum;Zeit [hh:mm];zip;v\n13. Januar 2026;08:00;01067;1234,5\n1 February 2026;09:00;10115;-2",
		"unnamed time":        respell("time", ""),
	} {
		examples[name] = example{"", file, want}
	}
	expectFiles(t, examples)
}

func TestCells(t *testing.T) {
	expectFiles(t, map[string]example{
		"missing":          {"", "a,b\n1,\n2,n/a\n3,NA\n4,-\n5,NULL\n6,7", `{"a":1}` + "\n" + `{"a":2}` + "\n" + `{"a":3}` + "\n" + `{"a":4}` + "\n" + `{"a":5}` + "\n" + `{"a":6,"b":7}`},
		"NA among words":   {"", "region,v\nEU,1\nNA,2\nAS,3", "…\n" + `{"region":"NA","v":2}` + "\n…"},
		"error":            {"", "a,b\n1,#DIV/0!\n2,3", "aside invalid value: b is \"#DIV/0!\"…\n" + `{"a":1}` + "\n…"},
		"booleans":         {"", "a,b\nTRUE,1\nFALSCH,2", `{"a":true,"b":1}` + "\n" + `{"a":false,"b":2}`},
		"first row words":  {"", "a,b\nx,unknown\ny,1\nz,2", `{"a":"x","b":"unknown"}` + "\n…\n…"},
		"quotes":           {"", "a,b\n\"x\r\n\"\"y\"\"\",1\n5\" pipe,2", `{"a":"x\r\n\"y\"","b":1}` + "\n" + `{"a":"5\" pipe","b":2}`},
		"stray quote":      {"", "a,b\n1,2\n\"3,4\n5,6", "…\nreject cannot be decoded: a quote is not closed\n" + `{"a":5,"b":6}`},
		"short rows":       {"", "a,b,c\n1,2\n3,4\n5", `{"a":1,"b":2}` + "\n…\nreject cannot be decoded: the row has no ','…"},
		"long row":         {"", "a,b\n1,2\n1,2,3\n3,4\n5,6", "…\nreject cannot be decoded: the row has 3 cells, but there are 2…\n…\n…"},
		"names":            {"", ",a,a,Torque [Nm]\n0,1,2,3", `{"column_1":0,"a":1,"a_2":2,"Torque [Nm]":3}`},
		"one column":       {"", "v\n1,5\n2,25\n3", `{"v":1.5}` + "\n" + `{"v":2.25}` + "\n" + `{"v":3}`},
		"like neighbours":  {"", "a;b\n1.234;0,5", `{"a":1234,"b":0.5}`},
		"comma or group":   {"", "a\tb\n1,234\t1", "aside wrong type: …`decimal: comma` or `decimal: point`\n" + `{"b":1}`},
		"point or group":   {"", "a;b\n1.234;1", "aside wrong type: …the point could…\n" + `{"b":1}`},
		"typed as well":    {"types: {a: float}", "a;b\n1.234;1", "aside wrong type: …the point could…\n" + `{"b":1}`},
		"German tabs":      {"", "date\ta\n01.01.2026\t1.234", "aside wrong type: …the point could…\n{" + t0 + "}"},
		"other tabs":       {"", "a\tb\n1.234\t1", `{"a":1.234,"b":1}`},
		"point is shown":   {"", "a;b\n1.234;0.5", `{"a":1.234,"b":0.5}`},
		"zero among reals": {"", "a,b\n00,1\n1.5,1", `{"a":"00","b":1}` + "\n" + `{"a":1.5,"b":1}`},
		"hex codes":        {"", "a,b\n12E3,1\n12A3,1", `{"a":"12E3","b":1}` + "\n…"},
		"several numbers":  {"", "a,b\n100 200,1", `{"a":"100 200","b":1}`},
		"Windows NaN":      {"", "a,b\n-1.#IND,1", "aside invalid value: …\n" + `{"b":1}`},
		"cut off":          {"", "first,second,third\n1,2,3\n1,2\x00\x00\n", "…\nreject cannot be decoded: …zero bytes…"},
		"topics":           {"", "a/b {\"v\":1,\"w\":2}\n", "error: …text before their JSON…"},
		"decimal is given": {"decimal: point", "a\tb\n1,234\t1", `{"a":1234,"b":1}`},
		"addresses":        {"", "ip;v\n192.168.100.200;1,5", `{"ip":"192.168.100.200","v":1.5}`},
		"long id":          {"", "id,v\n9007199254740993,1", `{"id":9007199254740993,"v":1}`},
		"types":            {"types: {a: int, b: text}", "a,b\n007,1.10", `{"a":7,"b":"1.10"}`},
		"Windows-1252":     {"encoding: windows-1252", "T \xb0C;s\n1;\xd6l", `{"T °C":1,"s":"Öl"}`},
		"untold encoding":  {"", "T \xb0C;s\n1;x", "error: …`encoding: windows-1252`"},
		"no header":        {"", "1,2\n3,4", "error: …`columns: …"},
		"workbook":         {"", "PK\x03\x04\x14\x00", "error: …save a workbook as CSV…"},
		"header alone":     {"", "a,b\n", ""},
		"empty":            {"", "", ""},
	})
}

func TestTimesOfFiles(t *testing.T) {
	const reading = `{` + t0 + `,"v":1}`
	expectFiles(t, map[string]example{
		"day or month":     {"", "time,v\n01/02/2026,1", "reject bad time: …`time_format: day_first`…"},
		"a later date":     {"", "time,v\n01/02/2026,1\n13/02/2026,2", `{"time":"2026-02-01T…` + "\n" + `{"time":"2026-02-13T…`},
		"first time blank": {"", "time,v\n,0\n2026-01-01,1", "reject bad time: it has no time…\n" + reading},
		"a line of notes":  {"", `{"logger":7}` + "\n" + `{"ts":1767225600,"v":1}`, `{"logger":7}` + "\n" + reading},
		"letter case":      {"time: stamp", "Stamp,v\n1767225600,1", reading},
		"misspelt":         {"time: stmp", "stamp,v\n1767225600,1", `error: there is no column "stmp"…did you mean "stamp"?`},
		"seconds":          {"", "Time,v\n0.5,1", `{"time":"1970-01-01T00:00:00.5Z","v":1}`},
		"compact":          {"", "date,v\n20260101,1", reading},
		"spreadsheet days": {"", "date,v\n46023,1", "reject bad time: …`time_format: excel`…"},
		"as told":          {"time_format: excel", "date;v\n46023,0;1", reading},
		"year first":       {"", "time,v\n26/01/13,1\n26/01/14,1", "reject bad time: …year first or last…\nreject bad time: …"},
		"behind a colon":   {"", "time,v\n2026-01-01 00:00:00:000,1\n2026-01-01 00:00:00:50,1", reading + "\nreject bad time: …"},
		"German month":     {"", "Zeit;v\n1. Mär 2026 08:00;1", `{"time":"2026-03-01T08:00:00Z","v":1}`},
		"another date":     {"", "v,due\n1,2027-01-01 08:00", `{"v":1,"due":"2027-01-01 08:00"}`},
		"a count below":    {"", "time,v\n2026-01-01 00:00,1\n4,", reading + "\nreject bad time: …no date…"},
		"no seconds":       {"", "Time [ms],v\n10,1", `{"Time [ms]":10,"v":1}`},
		"zone as told":     {"timezone: Europe/Berlin", "Time (UTC),v\n2026-01-01 01:00,1", reading},
		"newest first": {"timezone: Europe/Berlin", "time,v\n2026-10-25 04:00,1\n2026-10-25 03:00,1\n2026-10-25 02:00,1\n2026-10-25 02:00,1",
			"…T03:00…\n…T02:00…\n…T01:00…\n…T00:00…"},
		"total": {"", "time,v\n2026-01-01,1\nTotal,1", reading + "\nreject bad time: …\"Total\"…"},
	})
}

func TestJSONAndLineProtocolFiles(t *testing.T) {
	const both = `{"v":1}` + "\n" + `{"v":2}`
	expectFiles(t, map[string]example{
		"Windows":       {"", "\uFEFF{\"v\":1}\r\n\r\n{\"v\":2}\r\n", both},
		"array":         {"", `[{"v":1},{"v":2}]`, both},
		"indented":      {"", "{\n  \"v\": 1\n}\n{\n  \"v\": 2\n}\n", both},
		"wrapped":       {"each: data", "{\"data\":[\n{\"v\":1},\n{\"v\":2}\n]}\n", both},
		"wrapped, too":  {"each: data", "{\n\"data\":[\n{\"v\":1},\n{\"v\":2}\n]}\n", both},
		"broken line":   {"", "{\"v\":1}\n{\"v\":\n{\"v\":2}", `{"v":1}` + "\nreject cannot be decoded: broken JSON…\n" + `{"v":2}`},
		"broken start":  {"", "{\"v\n{\"v\":1}\n{\"v\":2}", "reject cannot be decoded: …\n" + both},
		"line protocol": {"", "# DML\nm v=1 1767225600000000000\r\nm v=2", `{` + t0 + `,"#measurement":"m","v":1}` + "\n" + `{"#measurement":"m","v":2}`},
	})
}

func TestALaterRowShowsTheDecimalMark(t *testing.T) {
	out := readAll(t, "", strings.NewReader("a;b\n"+strings.Repeat("1;1\n", styleRows)+"2,5;1\n1.234;1\n"))
	out.lines = out.lines[styleRows:]
	out.expect(t, `{"a":2.5,"b":1}`, `{"a":1234,"b":1}`)
}

func TestADeviceMarksNoThousands(t *testing.T) {
	send(newDecoder(t, "columns: [a, b]"), "t", "1.234;1").expect(t, `{"a":1.234,"b":1}`)
}

func TestUnitsInCellsAreWarnedOf(t *testing.T) {
	board := newBoard()
	err := ReadTable([]byte("id,t\n12A,21.5 °C\n13B,22 °C\n"), TableSettings{}, nil, board.Part("table"), func(*event.Event, int) error { return nil })
	if warnings := board.Warnings(); err != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0].Text, "t has units") {
		t.Errorf("got %v, %v", warnings, err)
	}
}

func TestOverlongRecordCostsOnlyItself(t *testing.T) {
	long := strings.Repeat("x", 2*MaxMessageSize)
	for _, file := range []string{"{\"v\":1}\n{\"v\":\"" + long + "\"}\n{\"v\":2}", "v\n1\n" + long + "\n2"} {
		readAll(t, "", strings.NewReader(file)).expect(t, `{"v":1}`, "reject too large: …", `{"v":2}`)
	}
}

func TestGrowingFileGivesWhatTheWholeDoes(t *testing.T) {
	for _, file := range []string{"time,a,b\r\n2026-01-01,12,\"x\ny\"\r\n2026-01-02,34,z\r\n", "{\"a\":12}\n{\"a\":34}\n", "m a=12 1767225600\nm a=34\n", "[\n{\"a\":12},\n{\"a\":34}\n]\n"} {
		var written bytes.Buffer
		var out transcript
		r, _ := NewReader(&written, &Settings{}, Options{})
		r.Ending = Growing
		for i := range len(file) {
			written.WriteByte(file[i])
			var err error
			for err == nil {
				err = r.Next(&out)
			}
			if !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
		}
		out.expect(t, readAll(t, "", strings.NewReader(file)).lines...)
	}
}

func TestSplitterReadsWhatTheStandardLibraryWrites(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", "ä", `"`, ",", ";", " ", "\n"}
	for range 1000 {
		cells := make([]string, 2+random.IntN(4))
		for i := range cells {
			for range random.IntN(6) {
				cells[i] += pieces[random.IntN(len(pieces))]
			}
			cells[i] = strings.TrimSpace(cells[i])
		}
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll([][]string{cells, {"next"}}); err != nil {
			t.Fatal(err)
		}
		s := splitter{separator: ','}
		end, err := s.row(text.Bytes(), false)
		if got := fmt.Sprintf("%q", s.cells); err != nil || got != fmt.Sprintf("%q", cells) || text.String()[end:] != "\nnext\n" {
			t.Fatalf("%q became %s up to %d, %v", &text, got, end, err)
		}
	}
}

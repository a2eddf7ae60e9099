package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// inspector is a transcript that holds every event to what steps and sinks rely on.
type inspector struct {
	transcript
	t *testing.T
}

func (o *inspector) Event(e *event.Event) {
	seen := map[event.Name]bool{}
	for _, field := range e.Fields {
		name := field.Name.String()
		if seen[field.Name] || name == "" || name == "time" || field.Value.Missing() || !utf8.ValidString(name) || !utf8.ValidString(field.Value.Text()) {
			o.t.Fatalf("the field %q is not allowed in %s", name, e)
		}
		seen[field.Name] = true
	}
	if !json.Valid(e.AppendJSON(nil)) {
		o.t.Fatalf("%s is no JSON", e)
	}
	// The order of fields may follow that of an earlier message.
	slices.SortFunc(e.Fields, func(a, b event.Field) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	o.lines = append(o.lines, e.String())
}

func inspect(t *testing.T, d *Decoder, topic string, payload []byte) []string {
	out, lent := inspector{t: t}, bytes.Clone(payload)
	d.Decode(topic, lent, newYear, &out)
	if !bytes.Equal(lent, payload) {
		t.Fatalf("the payload was changed to %q", lent)
	}
	return out.lines
}

// fuzzMessages checks that no message changes what becomes of the next, under each of the settings.
func fuzzMessages(f *testing.F, settings, seeds []string, further func(t *testing.T, payload []byte, lines []string)) {
	parsed := make([]*Settings, len(settings))
	for i := range settings {
		parsed[i] = parseSettings(f, settings[i])
		for j, seed := range seeds {
			f.Add(uint8(i), []byte(seeds[(j+1)%len(seeds)]), []byte(seed))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, earlier, payload []byte) {
		chosen, options := parsed[int(choice)%len(parsed)], Options{Topics: []string{"plant/{machine}/#"}}
		fresh, _ := New(chosen, options)
		used, _ := New(chosen, options)
		inspect(t, used, "plant/a/other", earlier)
		want := inspect(t, fresh, "plant/b/x", payload)
		if got := inspect(t, used, "plant/b/x", payload); !slices.Equal(got, want) {
			t.Fatalf("after another message:\n%q\non its own:\n%q", got, want)
		}
		if further != nil {
			further(t, payload, want)
		}
	})
}

func FuzzJSON(f *testing.F) {
	settings := []string{"format: json", "time: t, types: {a: int, b: list, c*: bool, d: time}", "each: r, time: t", "each: r, name_from: n, value_from: v, quality_from: q", "name_from: n, value_from: v"}
	seeds := []string{
		`{"t":1767225600,"a":1,"b":[1,null,"x"],"c":{"d":true},"machine":"c","time":1e3,"e":"\u00e4\n"}`,
		`[{"a":NaN},{"a":-0.5e-3}] `, `{"a":1}{"a":2}`, `[1,[2]]`,
		`{"t":"2026-01-01 12:00","r":[{"n":"x","v":1,"q":0},3],"s":2}`,
		`{"timestamp":1767225601000,"values":[{"id":"a","v":12,"q":true,"t":1767225600123}]}`,
		`{"PublisherId":"p","Messages":[{"DataSetWriterId":1,"Status":0,"Payload":{"a":{"Value":{"Type":6,"Body":1},"StatusCode":{"Code":2147483648}}}}]}`,
	}
	fuzzMessages(f, settings, seeds, func(t *testing.T, payload []byte, lines []string) {
		broken := slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "reject cannot be decoded: broken JSON") })
		if broken && json.Valid(payload) {
			t.Fatalf("valid JSON was refused: %q", lines)
		}
		// Several objects in a row, and NaN, are read although they are no JSON.
		var first json.RawMessage
		if bytes.HasPrefix(payload, []byte("{")) && len(lines) > 0 && lines[0][0] == '{' {
			if err := json.NewDecoder(bytes.NewReader(quoteNonNumbers(payload))).Decode(&first); err != nil {
				t.Fatalf("broken JSON (%v) became %q", err, lines)
			}
		}
	})
}

// FuzzFlatJSON holds the quick way through a flat object to what the tokenizer makes of it.
func FuzzFlatJSON(f *testing.F) {
	for _, seed := range []string{`{"a":-1.50,"b":"x y","c":true,"d":false,"e":null,"t":1767225600}`, `{"a": 0, "a": "n/a", "": 1}`, `{"a\"":1e3}`, `{"a":01}`, `{"a":1.}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		quick, _ := New(&Settings{Time: "t"}, Options{})
		general, _ := New(&Settings{Time: "t"}, Options{})
		rest, isObject := strings.CutPrefix(payload, "{")
		if !isObject {
			return
		}
		got, want := inspect(t, quick, "a", []byte("{ "+rest)), inspect(t, general, "a", []byte("{\n"+rest))
		if !slices.Equal(got, want) {
			t.Fatalf("the quick way:\n%q\nthe tokenizer:\n%q", got, want)
		}
	})
}

func FuzzBareValue(f *testing.F) {
	fuzzMessages(f, []string{"", "format: value, decimal: comma", "types: {x: int}", "types: {x: list}", "time: x"},
		[]string{"18.5", "half open", `"quoted"`, "TRUE", "1.234,5", "01067", "n/a", "[warn] hot", "-1e400", "12345678901234567890123"}, nil)
}

func FuzzLineProtocol(f *testing.F) {
	fuzzMessages(f, []string{"format: line", "", "format: line, time: t, types: {v: int}"},
		[]string{"m,machine=1 v=1.5,n=2i,u=3u,b=t,s=\"a \\\"b\" 1767225600000000000\n# note\nm v=2", `a\ b,time=x t=1767225600,time=1`}, nil)
}

func FuzzCSVMessage(f *testing.F) {
	fuzzMessages(f, []string{"format: csv", "columns: [t, a, b], time: t", "format: csv, separator: tab, types: {a: float}"},
		[]string{"t,a,b\n1767225600,1,\"x,\"\"y\"\"\"\n", "1767225600;1,5;01067", "sep=|\r\nTitle\r\nt|a|a|\r\n1|n/a|2|\r\n"}, nil)
}

func FuzzSparkplug(f *testing.F) {
	birth := sparkplugPayload(1000, metricOf("Flow", 4, 10, metricDouble, math.Float64bits(1)), metricOf("Count", 5, typeInt8, metricInt, 200),
		metricOf("Curve", 6, typeFloatArray, metricBytes, "\x00\x00\x80\x3f"), metricOf("Motor", 7, 19, metricTemplate, sparkplugPayload(0, metricOf("On", 8, typeBoolean, metricBoolean, 1))))
	f.Add([]byte(birth), []byte(sparkplugPayload(2000, metricOf("", 4, 0, metricDouble, math.Float64bits(2.5)), metricOf("", 9, 0, metricString, "x"))))
	f.Add([]byte(compressed(f, birth)), []byte(birth))
	f.Fuzz(func(t *testing.T, birth, data []byte) {
		running, _ := New(&Settings{Format: formatSparkplug}, Options{})
		restarted, _ := New(&Settings{Format: formatSparkplug}, Options{})
		inspect(t, running, deviceBirth, birth)
		var saved codec.Writer
		running.Save(&saved)
		restarted.Load(codec.NewReader(saved.Data))
		// When a rebirth was last asked for is not saved.
		isReply := func(line string) bool { return strings.HasPrefix(line, "reply ") }
		want, got := slices.DeleteFunc(inspect(t, running, deviceData, data), isReply), slices.DeleteFunc(inspect(t, restarted, deviceData, data), isReply)
		if !slices.Equal(got, want) {
			t.Fatalf("after a restart:\n%q\nwithout:\n%q", got, want)
		}
	})
}

// FuzzFile checks that a file gives the same however its bytes arrive.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"\uFEFFReport\r\n\r\nDatum;Zeit;v;zip\r\n13.01.2026;12:00;1,5;01067\r\n;;;\r\n14.01.2026;12:01;n/a;\"a\r\nb\"",
		"time,v\n01/02/2026 1:00 PM,1\n13/02/2026 1:00 PM,\"2\n", "\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x002\x00",
		"{\"ts\":1767225600,\"v\":1}\n{broken\n{\"ts\":1767225601}", "[\n {\"v\": \"}\"},\n {\"v\":\n2}\n]", "m,a=b v=1 1767225600000000000\nm v=\n", ",",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		read := func(in io.Reader) []string {
			r, err := NewReader(in, &Settings{}, Options{})
			out := inspector{t: t}
			for records := 0; err == nil; records++ {
				if err = r.Next(&out); records > 3*len(file) {
					t.Fatal("the reader does not move on")
				}
			}
			if !errors.Is(err, io.EOF) {
				return append(out.lines, err.Error())
			}
			return out.lines
		}
		whole, trickled := read(bytes.NewReader(file)), read(iotest.OneByteReader(bytes.NewReader(file)))
		if !slices.Equal(whole, trickled) {
			t.Fatalf("read at once:\n%q\nbyte by byte:\n%q", whole, trickled)
		}
	})
}

// FuzzSpellings checks numbers and times against the standard library.
func FuzzSpellings(f *testing.F) {
	for _, seed := range []string{"-12.5", "1e-7", "9007199254740993", "0.1234567890123456789", "2026-01-01T01:00:00.5+01:00", "Thu, 01 Jan 2026 00:00:00 GMT", "1767225600.25"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, isNumber := parseNumber([]byte(text))
		want, err := strconv.ParseFloat(text, 64)
		if got, _ := value.Number(); isNumber && value.Kind() != event.KindText && (err != nil || got != want) || !isNumber && err == nil && json.Valid([]byte(text)) {
			t.Fatalf("the number %q became %v", text, value)
		}
		got, err := ParseTime(text, time.UTC)
		if want, wantErr := time.Parse(time.RFC3339Nano, text); wantErr == nil && want.Year() > 1679 && want.Year() < 2261 {
			if _, offset := want.Zone(); max(offset, -offset) <= 14*3600 && !strings.HasSuffix(text, ":60") && (err != nil || got != want.UnixNano()) {
				t.Fatalf("the time %q became %v, %v", text, time.Unix(0, got).UTC(), err)
			}
		}
	})
}

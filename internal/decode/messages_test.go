package decode

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// example is a message or file, the settings that it is read with, and the transcript, one line for each call.
type example struct{ settings, input, want string }

func (e example) lines() []string {
	return strings.FieldsFunc(e.want, func(r rune) bool { return r == '\n' })
}

func expectMessages(t *testing.T, examples map[string]example) {
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			d := newDecoder(t, e.settings, "plant/#")
			// The second time, the names are known.
			for range 2 {
				send(d, "plant/x", e.input).expect(t, e.lines()...)
			}
		})
	}
}

func TestJSONMessages(t *testing.T) {
	expectMessages(t, map[string]example{
		"white space":      {"", " {\r\n\t\"a\" : 1 , \"b\" : [ 2 , { \"c\" : null , \"d\" : false } ] , \"e\" : { } } \n", `{"a":1,"b.0":2,"b.1.d":false}`},
		"escapes":          {"", `{"\u00e4\"":"\ud83d\ude00\n\\"}`, `{"ä\"":"😀\n\\"}`},
		"numbers":          {"", `{"a":-0.125,"b":1E3,"c":0,"d":0.30000000000000004,"e":-9223372036854775808,"f":1e999}`, "aside invalid value: f…\n" + `{"a":-0.125,"b":1000,"c":0,"d":0.30000000000000004,"e":-9223372036854775808}`},
		"array of objects": {"", `[{"a":1},{"a":2,"b":3}]`, `{"a":1}` + "\n" + `{"a":2,"b":3}`},
		"objects in a row": {"", "{\"a\":1}\n{\"a\":2}", `{"a":1}` + "\n" + `{"a":2}`},
		"array of values":  {"", `[1,2]`, `{"x.0":1,"x.1":2}`},
		"repeated key":     {"", `{"a":1,"a":2,"b.c":3,"b":{"c":4}}`, `{"a":2,"b.c":4}`},
		"nothing":          {"", `{}`, ""},
		"from C":           {"", "\uFEFF{\"a\":1}\x00", `{"a":1}`},
		"another time":     {"", `{"time":5}`, `{"source_time":5}`},
		"nested time":      {"time: meta.ts", `{"meta":{"ts":1767225600},"a":1}`, `{` + t0 + `,"a":1}`},
		"date and time":    {"date: d, time: t", `{"t":"00:00:00","d":"01.01.2026"}`, `{` + t0 + `}`},
		"bad time":         {"time: t", `[{"t":"soon","a":1},{"t":1767225600}]`, "reject bad time: …\"soon\"…time_format…\n{" + t0 + "}"},
		"Latin-1":          {"", "{\"\xe4\":\"\xb0C\"}", "{\"\uFFFD\":\"\uFFFDC\"}"},
		"cut off":          {"", `[{"a":1},{"a":`, "reject cannot be decoded: broken JSON: unexpected end…"},
		"single quotes":    {"", `{'a':1}`, "reject cannot be decoded: broken JSON: invalid character…after 2 bytes"},
		"trailing comma":   {"", `{"a":1,}`, "reject cannot be decoded: broken JSON…"},
		"leading zero":     {"", `{"a":01}`, "reject cannot be decoded: broken JSON…"},
		"trailing text":    {"", `{"a":1} ok`, "reject cannot be decoded: broken JSON…"},
		"types": {
			`types: {id: int, "v*": float, code: text, on: bool, curve: list, at: time}`,
			`{"id":"9007199254740993","v1":"2.5","v2":"high","code":17,"on":"ON","curve":[1,null,3],"at":1767225600}`,
			"aside wrong type: v2 is \"high\", but `types` asks for a number\n" + `{"id":9007199254740993,"v1":2.5,"code":"17","on":true,"curve":[1,null,3],"at":"2026-01-01T00:00:00Z"}`,
		},
		"each": {
			"each: data.rows, time: ts", `{"data":{"rows":[{"v":1},{"v":2,"ts":1767225601,"line":"b"}]},"line":"a","ts":1767225600}`,
			`{` + t0 + `,"line":"a","v":1}` + "\n" + `{"time":"2026-01-01T00:00:01Z","line":"b","v":2}`,
		},
		"each of values": {"each: v", `{"v":[1,2],"line":"a"}`, `{"line":"a","v":1}` + "\n" + `{"line":"a","v":2}`},
		"labelled": {
			"each: tags, name_from: tag, value_from: val, quality_from: q, drop_bad: true", `{"tags":[{"tag":"a","val":1,"q":"Good"},{"val":2},{"tag":"b","val":3,"q":"Bad_Timeout"}]}`,
			`{"a":1,"a.quality":"Good"}` + "\nreject cannot be decoded: a reading has no name…\naside bad status: b…\n" + `{"b.quality":"Bad_Timeout"}`,
		},
		"PubSub variants and status": {
			"", `{"DataSetWriterId":7,"Payload":{"a":{"Type":11,"Body":1.5},"b":{"Value":{"Type":6,"Body":2},"SourceTimestamp":"2026-01-01T00:00:00Z"},"c":{"Value":0,"StatusCode":{"Code":2150694912}},"d":{"x":1},"e":4}}`,
			"aside bad status: c…\n{" + t0 + `,"#DataSetWriterId":"7","a":1.5,"b":2,"d.x":1,"e":4}`,
		},
		"PubSub with spaces": {
			"", `{"Messages": [ { "DataSetWriterId": 1, "Payload": { "a": { "Value": 3 }, "b": { "Value": 0, "Status": { "Symbol": "BadTimeout" } } } } ]}`,
			"aside bad status: b…\n" + `{"#DataSetWriterId":"1","a":3}`,
		},
		"PubSub keep-alive": {"", `{"Messages":[{"DataSetWriterId":1,"MessageType":"ua-keepalive"}]}`, ""},
		"PubSub metadata":   {"", `{"MessageType":"ua-metadata","DataSetWriterId":1,"MetaData":{"Name":"a"}}`, ""},
		"PubSub keys sorted": {
			"", `{"Payload":{"a":{"Value":3}},"Timestamp":"2026-01-01T00:00:00Z","DataSetWriterId":1}`, `{` + t0 + `,"#DataSetWriterId":"1","a":3}`,
		},
	})
}

func TestOtherMessages(t *testing.T) {
	expectMessages(t, map[string]example{
		"number":          {"", " -18.5\r\n", `{"x":-18.5}`},
		"decimal comma":   {"", "18,5", `{"x":18.5}`},
		"comma or group":  {"", "1,234", "aside wrong type: …`decimal: comma`…"},
		"boolean":         {"", "True", `{"x":true}`},
		"code":            {"", "01067", `{"x":"01067"}`},
		"quoted":          {"", `"18"`, `{"x":"18"}`},
		"log line":        {"", "[warn] door open", `{"x":"[warn] door open"}`},
		"not a number":    {"", "nan", "aside invalid value: …"},
		"empty":           {"", "", ""},
		"binary":          {"", "\x01\x02\xff", "reject cannot be decoded: …plant/x…"},
		"table, untold":   {"", "a,b\n1,2", "reject cannot be decoded: …`format: csv`"},
		"table":           {"format: csv, time: ts", "ts;a\r\n1767225600;1,5\r\n1767225600;2;3\r\n", "{" + t0 + `,"a":1.5}` + "\nreject cannot be decoded: the row has 3 cells…"},
		"row":             {"columns: [a, b, c]", `1,"x, y",n/a`, `{"a":1,"b":"x, y"}`},
		"plain row":       {"columns: [a, b, c, d]", "1.234,01067,-,on\r\n", `{"a":1.234,"b":"01067","d":"on"}`},
		"German row":      {"columns: [a, b, c]", "1.234;0,5;\n", `{"a":1234,"b":0.5}`},
		"rows":            {"columns: [a, b]", "1|2\n3|4", `{"a":1,"b":2}` + "\n" + `{"a":3,"b":4}`},
		"row, no columns": {"format: csv", "1,2", "reject cannot be decoded: …`columns: …"},
		"line protocol": {
			"", "oven,hall=a\\ 1 t=20,n=3i,on=t,s=\"x\" 1767225600000000000\noven t=\noven t=21 1767225600",
			`{` + t0 + `,"#measurement":"oven","#hall":"a 1","t":20,"n":3,"on":true,"s":"x"}` + "\nreject cannot be decoded: broken line protocol…\n{" + t0 + `,"#measurement":"oven","t":21}`,
		},
		"line protocol from Windows": {"", "m a=1\r\nm a=2\r\n", `{"#measurement":"m","a":1}` + "\n" + `{"#measurement":"m","a":2}`},
	})
}

func TestTopicsNameFields(t *testing.T) {
	for _, c := range []struct {
		patterns, topic, payload, want string
	}{
		{"plant/{hall}/{machine}", "plant/a/7", `{"machine":7,"hall":"b"}`, `{"#hall":"a","#machine":"7","payload.hall":"b"}`},
		{"plant/{machine}", "plant/a", "1", `{"#machine":"a","value":1}`},
		{"plant/{machine}", "plant/a", "off", `{"#machine":"a","text":"off"}`},
		{"shellies/{device}/#", "shellies/a/relay/0/power", "1", `{"#device":"a","relay.0.power":1}`},
		{"hall/temp barn/temp", "barn/temp", "1", `{"barn.temp":1}`},
		{"# $share/g/plant/{machine}/+", "plant/a/t", "1", `{"#machine":"a","t":1}`},
	} {
		send(newDecoder(t, "", strings.Fields(c.patterns)...), c.topic, c.payload).expect(t, c.want)
	}
}

func TestLimits(t *testing.T) {
	list := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	expectMessages(t, map[string]example{
		"deep":         {"", nested(maxDepth), `{"a.a.…":1}`},
		"too deep":     {"", nested(maxDepth + 1), "reject too large: …32 levels"},
		"far too deep": {"", strings.Repeat("[", 1<<20), "reject …"},
		"long":         {"", `{"a":"` + strings.Repeat("x", MaxMessageSize-8) + `"}`, `{"a":"x…"}`},
		"too long":     {"", `{"a":"` + strings.Repeat("x", MaxMessageSize-7) + `"}`, "reject too large: …4 MB"},
		"long name":    {"", `{"` + strings.Repeat("x", maxName+1) + `":1}`, "reject too large: …512 bytes"},
		"wide":         {"", list("1", maxFields), fmt.Sprintf(`{…"x.%d":1}`, maxFields-1)},
		"too wide":     {"", list("1", maxFields+1), "reject too large: …20000 fields…list…"},
		"long list":    {"types: {x: list}", list("1", 2*maxFields), `{"x":[1,…]}`},
		"many events":  {"", list(`{"a":1}`, maxEvents+1), "reject too large: …50000 events"},
	})
}

func TestEndlessNamesAndTopicsTakeBoundedMemory(t *testing.T) {
	d, padding := newDecoder(t, "", "{machine}/#"), strings.Repeat("x", 400)
	for i := range 20_000 {
		name := fmt.Sprint(padding, i)
		out := send(d, "a/"+name, `{"`+name+`":1}`)
		if want := `{"#machine":"a","` + name + `":1}`; out.lines[0] != want {
			t.Fatalf("got %s, want %s", out.lines[0], want)
		}
	}
	if len(d.columns) > 10_000 || len(d.topics.known) > 10_000 {
		t.Errorf("%d names and %d topics are held", len(d.columns), len(d.topics.known))
	}
}

func TestWarnings(t *testing.T) {
	const july = 1782907200_000000000 // 2026-07-01T12:00:00Z
	for name, e := range map[string]example{
		"zone":            {"time: t", `{"t":"2026-07-01T14:00:03"}`, "2 h ahead of this box's clock; set the source's `timezone` to the device's, such as Europe/Berlin"},
		"zone behind":     {"time: t", `{"t":"2026-07-01T08:00:00"}`, "America/New_York"},
		"half hours":      {"time: t", `{"t":"2026-07-01T17:30:00"}`, "Asia/Kolkata"},
		"zone too many":   {"time: t, timezone: Europe/Berlin", `{"t":"2026-07-01T12:00:00"}`, "such as UTC"},
		"local as UTC":    {"time: t", `{"t":"2026-07-01T14:00:00Z"}`, "check the time zone and clock of the device"},
		"right zone":      {"time: t, timezone: Europe/Berlin", `{"t":"2026-07-01T14:00:00"}`, ""},
		"backlog":         {"time: t", `{"t":"2026-07-01T10:00:00Z"}`, ""},
		"misspelt time":   {"time: time", `{"Time":1}`, `did you mean "Time"?`},
		"day first":       {"time: t", `{"t":"30/06/2026 12:00"}`, "time_format: day_first"},
		"number in quote": {"", `{"v":"1.5"}`, `types: {"v": float}`},
	} {
		board := newBoard()
		d, _ := New(parseSettings(t, e.settings), Options{Zone: time.UTC, Health: board.Part("source")})
		for range patience {
			d.Decode("a", []byte(e.input), july, &transcript{})
		}
		if got := board.Warnings(); len(got) != min(len(e.want), 1) || !strings.Contains(fmt.Sprint(got), e.want) {
			t.Errorf("%s: got %v, want %q", name, got, e.want)
		}
	}
}

func TestMistakenSettings(t *testing.T) {
	for _, e := range []example{
		{"timezone: Berlin", "a", "no time zone"},
		{"time_format: dd.MM.yyyy", "a", "or a layout such as"},
		{`time_format: "%H:%M"`, "a", "needs a year"},
		{"date: d", "a", "date goes with `time`"},
		{"name_from: n", "a", "value_from"},
		{"separator: ab", "a", "one character"},
		{"", "a/#/b", "last level"},
		{"", "a/x{b}", "whole level"},
		{"", "{a}/{a}", "twice"},
	} {
		if _, err := New(parseSettings(t, e.settings), Options{Topics: []string{e.input}}); !strings.Contains(fmt.Sprint(err), e.want) {
			t.Errorf("%s %s: got %v, want %q", e.settings, e.input, err, e.want)
		}
	}
}

func TestWhatOnlyLooksLikeANumberOrAnEpoch(t *testing.T) {
	const reading = `{` + t0 + `,"v":1}`
	at := func(time string) string { return `{"ts":` + time + `,"v":1}` }
	for _, c := range []example{
		{"", "10,200,300", `{"t":"10,200,300"}`},
		{"", "10.100.200", `{"t":"10.100.200"}`},
		{"decimal: comma", "1.234,5", `{"t":1234.5}`},
		{"", "t=21.5 h=40", `{"t":"t=21.5 h=40"}`},
		{"", "21.5\x00\x00\x00", `{"t":21.5}`},
		{"", `{"a":NAN,"v":1}`, "aside invalid value: …\n" + `{"v":1}`},
		{"", `{"timestamp":1767225600000,"values":[{"id":"v","v":1,"q":false,"t":0}]}`, `{` + t0 + `,"v":1,"v.quality":false}`},
		{"time: ts", at("202601010000"), reading},
		{"time: ts", at("20260101000000250"), `{"time":"2026-01-01T00:00:00.25Z","v":1}`},
		{"time: ts", at("134116992000000000"), "reject bad time: …filetime…"},
		{"time: ts", at("639028224000000000"), "reject bad time: …ticks…"},
		{"time: ts, time_format: filetime", at("134116992000000000"), reading},
		{"time: ts, time_format: ticks", at("639028224000000000"), reading},
		{"time: ts", at(`"26/01/01,00:00:00"`), "reject bad time: …year first or last…"},
		{"time: ts", at(`"26/01/26 00:00:00"`), `{"time":"2026-01-26T00:00:00Z","v":1}`},
	} {
		send(newDecoder(t, c.settings), "a/t", c.input).expect(t, c.lines()...)
	}
}

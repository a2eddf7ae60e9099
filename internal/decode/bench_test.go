package decode

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"gateway/internal/event"
)

// counter is an Output that costs nothing.
type counter struct{ values, faults int }

func (c *counter) Event(e *event.Event)    { c.values += len(e.Fields) }
func (c *counter) Reject(string, string)   { c.faults++ }
func (c *counter) SetAside(string, string) { c.faults++ }
func (c *counter) Reply(string, []byte)    {}

// workload is one format. Its message holds a time and the numbered fields.
type workload struct {
	name, settings     string
	shuffled, headless bool
	message            func(fields []int) string
}

func spell(fields []int, format string) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = fmt.Sprintf(format, field, 20+float64(field*37%1000)/8)
	}
	return strings.Join(parts, ",")
}

func jsonObject(fields []int) string {
	return `{"ts":1767225600123,` + spell(fields, `"sensor_%d":%.2f`) + "}"
}

func csvRow(fields []int) string { return "1767225600123," + spell(fields, "%.2[2]f") + "\n" }

func csvHeader(fields []int) string { return "ts," + spell(fields, "sensor_%[1]d") + "\n" }

var workloads = []workload{
	{name: "json", settings: "time: ts", message: jsonObject},
	{name: "json-shuffled", settings: "time: ts", shuffled: true, message: jsonObject},
	{name: "kepware", message: func(fields []int) string {
		return `{"timestamp":1767225600123,"values":[` + spell(fields, `{"id":"sensor_%d","v":%.2f,"q":true,"t":1767225600123}`) + "]}"
	}},
	{name: "pubsub", message: func(fields []int) string {
		return `{"Messages":[{"DataSetWriterId":1,"Timestamp":"2026-01-01T00:00:00.123Z","Payload":{` + spell(fields, `"sensor_%d":{"Value":%.2f}`) + "}}]}"
	}},
	{name: "csv", settings: "format: csv, time: ts", message: func(fields []int) string { return csvHeader(fields) + csvRow(fields) }},
	{name: "csv-row", headless: true, message: csvRow},
	{name: "line", message: func(fields []int) string { return "m " + spell(fields, "sensor_%d=%.2f") + " 1767225600123000000" }},
	{name: "sparkplug", settings: "format: sparkplug", message: func(fields []int) string {
		metrics := make([]string, len(fields))
		for i, field := range fields {
			metrics[i] = metricOf(fmt.Sprint("sensor_", field), field+1, 10, metricDouble, math.Float64bits(20.5))
		}
		return sparkplugPayload(newYearMs, metrics...)
	}},
}

func upTo(width int) []int {
	fields := make([]int, width)
	for i := range fields {
		fields[i] = i
	}
	return fields
}

// prepare returns a function that decodes the next message, and the size of one.
func (w workload) prepare(t testing.TB, width int) (decode func(), size int) {
	if w.headless {
		w.settings = "time: ts, columns: [" + strings.TrimSpace(csvHeader(upTo(width))) + "]"
	}
	d, fields, random := newDecoder(t, w.settings), upTo(width), rand.New(rand.NewPCG(1, 2))
	topic, messages := "plant/a", make([][]byte, 64)
	if d.Stateful() {
		topic = deviceData
	}
	for i := range messages {
		if w.shuffled {
			random.Shuffle(width, func(a, b int) { fields[a], fields[b] = fields[b], fields[a] })
		}
		messages[i] = []byte(w.message(fields))
	}
	var out counter
	next := 0
	return func() {
		out, next = counter{}, (next+1)%len(messages)
		if d.Decode(topic, messages[next], newYear, &out); out.values < width || out.faults > 0 {
			t.Fatalf("%s gave %+v", messages[next], out)
		}
	}, len(messages[0])
}

var widths = []int{3, 30, 500, 5000}

// measure reports processor time too, which a busy machine disturbs less.
func measure(b *testing.B, width int, decode func()) {
	used := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	decode()
	b.ReportAllocs()
	start := used()
	for b.Loop() {
		decode()
	}
	b.ReportMetric(float64(used()-start)/float64(b.N)/float64(width), "cpu-ns/field")
}

func BenchmarkMessage(b *testing.B) {
	for _, w := range workloads {
		for _, width := range widths {
			b.Run(fmt.Sprint(w.name, "/", width), func(b *testing.B) {
				decode, size := w.prepare(b, width)
				b.SetBytes(int64(size))
				measure(b, width, decode)
			})
		}
	}
}

var bareValue = workload{message: func([]int) string { return "20.5" }}

func BenchmarkBareValue(b *testing.B) {
	decode, _ := bareValue.prepare(b, 1)
	measure(b, 1, decode)
}

// endless is a file that repeats a row for ever.
type endless struct{ rest, row string }

func (e *endless) Read(into []byte) (int, error) {
	if e.rest == "" {
		e.rest = e.row
	}
	n := copy(into, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

func BenchmarkCSVFile(b *testing.B) {
	for _, width := range widths {
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			var out counter
			r, _ := NewReader(&endless{csvHeader(upTo(width)), strings.Repeat(csvRow(upTo(width)), 1000)}, &Settings{}, Options{})
			measure(b, width, func() {
				if err := r.Next(&out); err != nil || out.faults > 0 {
					b.Fatal(err, out)
				}
			})
		})
	}
}

func TestSteadyMessagesAllocateNothing(t *testing.T) {
	texts := workload{name: "texts", settings: "time: ts, timezone: Europe/Berlin", message: func([]int) string {
		return `{"ts":"2026-01-01 01:00:00.5","state":"running","oven":{"on":true,"t":[0.30000000000000004,1e-7]}}`
	}}
	for _, w := range append([]workload{texts, bareValue}, workloads[:2]...) {
		decode, _ := w.prepare(t, 1)
		if w.shuffled {
			decode, _ = w.prepare(t, 30)
		}
		if allocations := testing.AllocsPerRun(100, decode); allocations > 0 {
			t.Errorf("%s: %v allocations for each message", w.name, allocations)
		}
	}
}

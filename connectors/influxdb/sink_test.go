package influxdb

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/internal/event"
)

const epoch = 1767225600_000000000

var (
	point  = connectortest.Output
	drain  = connectortest.Drain
	expect = connectortest.Expect
)

func series(count int) []connectors.Output {
	outputs := make([]connectors.Output, count)
	for i := range outputs {
		outputs[i] = point(epoch+int64(i), "#machine", fmt.Sprint("press-", i%10), "temperature", 20+float64(i%500)/10, "n", float64(i), "ok", true)
	}
	return outputs
}

func build(t testing.TB, notes *connectors.Notes, format string, args ...any) connectors.Sink {
	t.Helper()
	sink, err := Sink.BuildFromYAML(fmt.Sprintf(format, args...), "", connectors.Env{Notes: notes})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sink.Close)
	return sink
}

// fake stores the bodies that its judge does not answer.
type fake struct {
	url string

	mu       sync.Mutex
	requests []*http.Request
	stored   string
}

func startFake(t *testing.T, judge func(w http.ResponseWriter, body string) (answered bool)) *fake {
	f := &fake{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reader io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			reader, _ = gzip.NewReader(reader)
		}
		body, _ := io.ReadAll(reader)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests = append(f.requests, r)
		if judge == nil || !judge(w, string(body)) {
			f.stored += string(body)
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fake) sink(t *testing.T, more string) connectors.Sink {
	return build(t, &connectors.Notes{}, "url: %s\nbucket: line\n%s", f.url, more)
}

func (f *fake) distinctLines() int {
	return len(slices.Compact(slices.Sorted(strings.Lines(f.stored))))
}

func refuse(w http.ResponseWriter, status int, body string) bool {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	return true
}

func TestLines(t *testing.T) {
	list := []any{1.5, nil, []any{"x"}}
	long := event.List(slices.Repeat([]event.Value{event.Float(1)}, maxSpread+1))
	for _, c := range []struct {
		settings string
		output   connectors.Output
		want     string
	}{
		{"", point(1, "v", 20.0, "#z", "a b", "#a", 7, "n", 3, "ok", true), `m,a=7,z=a\ b v=20,n=3i,ok=true 1`},
		{"measurement: a b,c=d\ntags: v", point(1, "v", 2.5, "#z", "x"), `a\ b\,c=d,v=2.5 z="x" 1`},
		{"tags: []", point(1, "#z", "x"), `m z="x" 1`},
		{"", point(1, "#machine", "m1"), `m,machine=m1 event=true 1`},
		{"", point(-1, "#empty", "", "time", event.Time(epoch)), `m time_="2026-01-01T00:00:00Z" -1`},
		{"", point(1, "l", list), `m l.0=1.5,l.2.0="x" 1`},
		{"", point(1, "l", long), `m l="` + long.String() + `" 1`},
		{"", point(1, "#t", "a\nb\\", "s", "\xff"), "m,t=a\\nb＼ s=\"\uFFFD\" 1"},
	} {
		f := startFake(t, nil)
		drain(t, f.sink(t, c.settings), c.output)
		expect(t, "line", f.stored, c.want+"\n")
	}
}

func TestRequests(t *testing.T) {
	for settings, want := range map[string]string{
		"url: %s\norg: a&b\nbucket: c d\ntoken: secret":                        "/api/v2/write?bucket=c+d&org=a%26b|Token secret|",
		"url: %s/influx/api/v2/write\nbucket: b\ncompress: true":               "/influx/api/v2/write?bucket=b||gzip",
		"url: %s/\ndatabase: d\nretention_policy: r\nusername: u\npassword: p": "/write?db=d&rp=r|Basic dTpw|",
	} {
		f := startFake(t, nil)
		drain(t, build(t, &connectors.Notes{}, settings, f.url), series(100)...)
		r := f.requests[0]
		expect(t, "request", r.RequestURI+"|"+r.Header.Get("Authorization")+"|"+r.Header.Get("Content-Encoding"), want)
		expect(t, "lines", f.distinctLines(), "100")
	}
}

func TestMistakenSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"url: influx:8086\nbucket: b":                 "url must look like",
		"url: http://h":                               "say where to write",
		"url: http://h\nbucket: b\ndatabase: d":       "only one kind",
		"url: http://h\nbucket: b\nmeasurement: '#m'": "comment",
		"url: http://h\nbucket: b\ntoken: \"a\\nb\"":  "one line",
	} {
		if _, err := Sink.BuildFromYAML(settings, "", connectors.Env{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", settings, err, want)
		}
	}
}

func TestDataIsKeptUnlessItIsToBlame(t *testing.T) {
	for _, status := range []int{200, 302, 400, 401, 403, 404, 429, 500, 503} {
		f := startFake(t, func(w http.ResponseWriter, _ string) bool {
			w.Header().Set("Location", "/login")
			return refuse(w, status, "<html>Please log in</html>")
		})
		outcome, err := f.sink(t, "").Write(t.Context(), series(1000))
		if err == nil || outcome.Done != 0 || len(f.requests) > 4 {
			t.Errorf("status %d: %+v and %v after %d requests", status, outcome, err, len(f.requests))
		}
	}
}

func TestConnectNeedsOnlyTheWriteEndpoint(t *testing.T) {
	for status, works := range map[int]bool{204: true, 400: true, 500: true, 401: false, 404: false} {
		f := startFake(t, func(w http.ResponseWriter, _ string) bool { return refuse(w, status, "") })
		if err := f.sink(t, "").Connect(t.Context()); (err == nil) != works || f.requests[0].URL.Path != "/api/v2/write" {
			t.Errorf("status %d: %v", status, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for _, header := range []string{"90", "Thu, 01 Jan 2026 00:01:30 GMT"} {
		f := startFake(t, func(w http.ResponseWriter, _ string) bool {
			w.Header().Set("Date", "Thu, 01 Jan 2026 00:00:00 GMT")
			w.Header().Set("Retry-After", header)
			return refuse(w, http.StatusTooManyRequests, "")
		})
		_, err := f.sink(t, "").Write(t.Context(), series(1))
		var wait interface{ RetryAfter() time.Duration }
		if !errors.As(err, &wait) || wait.RetryAfter() != 90*time.Second {
			t.Errorf("%s: %v", header, err)
		}
	}
}

func TestSilentServerTimesOut(t *testing.T) {
	release := make(chan struct{})
	f := startFake(t, func(http.ResponseWriter, string) bool { <-release; return false })
	defer close(release)
	s := f.sink(t, "timeout: 50ms")
	if outcome, err := s.Write(t.Context(), series(5000)); outcome.Done != 0 || err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("%+v, %v", outcome, err)
	}
	if size := s.(*sink).bodySize; size > largestBody/2 {
		t.Errorf("the next request would be as large: %d", size)
	}
}

func TestBatchesShrinkToWhatTheServerTakes(t *testing.T) {
	f := startFake(t, func(w http.ResponseWriter, body string) bool {
		return len(body) > 100_000 && refuse(w, http.StatusRequestEntityTooLarge, "")
	})
	outputs := series(10_000)
	outputs[7000] = point(1, "text", strings.Repeat("x", 200_000))
	account := drain(t, f.sink(t, ""), outputs...)
	expect(t, "left out", account, "[rejected 7000: too large]")
	expect(t, "lines", f.distinctLines(), "9999")
	if len(f.requests) > 20 {
		t.Errorf("%d requests", len(f.requests))
	}
}

func TestOneBadPointIsFound(t *testing.T) {
	for _, answer := range []string{`{"code":"invalid","message":"unable to parse 'm': bad"}`, "no"} {
		f := startFake(t, func(w http.ResponseWriter, body string) bool {
			return strings.Contains(body, "poison") && refuse(w, http.StatusBadRequest, answer)
		})
		outputs := series(5000)
		outputs[1234] = point(1, "poison", 1.0)
		account := drain(t, f.sink(t, ""), outputs...)
		expect(t, "left out", account, "[rejected 1234: refused]")
		expect(t, "lines", f.distinctLines(), "4999")
		if len(f.requests) > 30 {
			t.Errorf("%d requests", len(f.requests))
		}
	}
}

func TestLaterVersionsTeachTypes(t *testing.T) {
	for answer, status := range map[string]int{
		`{"code":"unprocessable entity","message":"failure writing points to database: partial write: field type conflict: input field \"v\" on measurement \"m\" is type float, already exists as type integer dropped=2"}`: 422,
		`{"error":"partial write of line protocol occurred","data":[{"line_number":1,"error_message":"invalid column type for column 'v', expected iox::column_type::field::integer, got iox::column_type::field::float"}]}`: 400,
	} {
		f := startFake(t, func(w http.ResponseWriter, body string) bool {
			return strings.Contains(body, "v=2 ") && refuse(w, status, answer)
		})
		account := drain(t, f.sink(t, ""), point(1, "v", 2.0), point(2, "v", 2.5, "w", 1.0))
		expect(t, "left out", account, "[set aside in 1: wrong type]")
		expect(t, "lines", f.stored, "m v=2i 1\nm w=1 2\n")
	}
}

func TestNumbersWinANewField(t *testing.T) {
	f := startFake(t, nil)
	account := drain(t, f.sink(t, ""), point(1, "t", "n/a"), point(2, "t", 20), point(3, "t", 20.5))
	expect(t, "left out", account, "[rejected 0: wrong type]")
	expect(t, "lines", f.stored, "m t=20 2\nm t=20.5 3\n")
}

func TestTypesOutlastARestart(t *testing.T) {
	f, notes := startFake(t, nil), &connectors.Notes{}
	drain(t, build(t, notes, "url: %s\nbucket: b", f.url), point(1, "t", 20.0))
	account := drain(t, build(t, notes, "url: %s\nbucket: b", f.url), point(2, "t", "n/a"), point(3, "t", event.Int(1<<53+1)))
	expect(t, "left out", account, "[rejected 0: wrong type rejected 1: wrong type]")
}

func TestOverwritesAreCounted(t *testing.T) {
	sink := startFake(t, nil).sink(t, "")
	account := drain(t, sink,
		point(1, "#k", "a", "v", 1.0), point(1, "#k", "a", "v", 1.0), // a repeat
		point(1, "#k", "a", "w", 2.0)) // another field
	expect(t, "left out", account, "[]")
	outcome, _ := sink.Write(t.Context(), []connectors.Output{point(1, "#k", "a", "v", 4.0), point(1, "#k", "b", "v", 3.0)})
	if len(outcome.SetAside) != 1 || !strings.Contains(outcome.SetAside[0].Detail, `earlier 1 in field "v"`) {
		t.Errorf("%+v", outcome)
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	s, outputs := build(t, &connectors.Notes{}, "url: http://h\nbucket: b\ntags: [machine, n]").(*sink), series(100)
	if n := testing.AllocsPerRun(10, func() { s.batch.encode(s.schema, outputs, largestBody); s.delivered() }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEncode(b *testing.B) {
	s, outputs := build(b, &connectors.Notes{}, "url: http://h\nbucket: b").(*sink), series(5000)
	for b.Loop() {
		s.batch.encode(s.schema, outputs, largestBody)
		s.delivered()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(outputs)), "ns/event")
}

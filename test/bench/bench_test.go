//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"gateway/test/servers/process"
)

func testLoad(kind task, fields int) *workload {
	w := newWorkload(job{task: kind, messages: 600, rate: 200, machines: 2, fields: fields, shuffle: true})
	w.start = time.UnixMilli(1767225600500)
	return w
}

// published decodes the workload's messages, as a subject would.
func published(t *testing.T, w *workload) []point {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	order := random.Perm(w.fields)
	points := make([]point, w.messages)
	for seq := range points {
		p := &points[seq]
		if err := json.Unmarshal(w.appendMessage(nil, seq, order, random), &p.fields); err != nil || len(p.fields) != w.fields {
			t.Fatalf("message %d has %d of %d fields: %v", seq, len(p.fields), w.fields, err)
		}
		p.machine, p.time = p.fields["machine"].(string), time.UnixMilli(int64(p.fields["ts"].(float64)))
	}
	return points
}

func expectTally(t *testing.T, v verifier, points []point, delivered, wrong int) {
	t.Helper()
	for _, p := range points {
		v.add(p)
	}
	if got := v.tally(); got.delivered != delivered || got.wrong != wrong {
		t.Errorf("got %+v, want %d delivered and %d wrong", got, delivered, wrong)
	}
}

func TestForwardCountsEachRightPointOnce(t *testing.T) {
	w := testLoad(forward, 30)
	points := published(t, w)
	expectTally(t, newVerifier(w, true), slices.Concat(points, points[:50]), 600, 0)
	expectTally(t, newVerifier(w, true), slices.Concat(points[1:], points[1:2]), 599, 0)

	points[0].machine = "m001"
	points[1].time = points[1].time.Add(time.Millisecond)
	points[2].fields["sensor_25"] = -1.0
	points[3].fields["seq"] = 600.0
	delete(points[4].fields, "ok")
	expectTally(t, newVerifier(w, true), points, 595, 5)
}

func TestTrendIsCheckedOnEveryPoint(t *testing.T) {
	w := testLoad(trend, basicFields)
	points := published(t, w)
	expectTally(t, newVerifier(w, true), points, 0, 600)

	runs, hot := map[string]int{}, 0
	for _, p := range points {
		if runs[p.machine]++; p.fields["temperature"].(float64) <= 70 {
			runs[p.machine] = 0
		}
		p.fields["hot"] = runs[p.machine] >= 10
		if p.fields["hot"] == true {
			hot++
		}
	}
	if hot < 10 || hot > 300 {
		t.Fatalf("%d of 600 messages are hot, which tells too little", hot)
	}
	expectTally(t, newVerifier(w, true), points, 600, 0)

	for _, p := range points {
		p.fields["hot"] = false
	}
	expectTally(t, newVerifier(w, true), points, 600-hot, hot)
}

func TestAlarmsAreExactlyTheChanges(t *testing.T) {
	w := testLoad(alarm, basicFields)
	points, on := published(t, w), map[string]bool{}
	var changes []point
	for _, p := range points {
		high := p.fields["temperature"].(float64) > highAbove
		if p.fields["alarm"] = high; high != on[p.machine] {
			changes = append(changes, p)
		}
		on[p.machine] = high
	}
	expectTally(t, newVerifier(w, true), slices.Concat(changes, changes[:3]), 600, 0)
	expectTally(t, newVerifier(w, true), changes[2:], 598, 0)
	expectTally(t, newVerifier(w, true), points, 600, 600-len(changes))
}

func TestEveryRuleMustGiveItsPoint(t *testing.T) {
	w := testLoad(rules, basicFields)
	var results []point
	for _, p := range published(t, w) {
		for rule := 0; rule < ruleCount && p.fields["temperature"].(float64) > highAbove; rule++ {
			p.measurement = fmt.Sprint("rule", rule)
			results = append(results, p)
		}
	}
	expectTally(t, newVerifier(w, true), results, 600, 0)
	expectTally(t, newVerifier(w, true), slices.Concat(results[1:], results[1:2]), 599, 0)
}

// summarise makes one-second windows whose edges lie offset after the whole seconds.
func summarise(points []point, offset time.Duration) []point {
	var windows []point
	for _, machine := range []string{"m000", "m001"} {
		byEnd := map[time.Time][]float64{}
		for _, p := range points {
			if p.machine == machine {
				end := p.time.Add(-offset).Truncate(time.Second).Add(time.Second + offset)
				byEnd[end] = append(byEnd[end], p.fields["temperature"].(float64))
			}
		}
		for _, end := range slices.SortedFunc(maps.Keys(byEnd), time.Time.Compare) {
			values, sum := byEnd[end], 0.0
			for _, value := range values {
				sum += value
			}
			windows = append(windows, point{machine: machine, time: end, fields: map[string]any{
				"temperature_count": float64(len(values)), "temperature_mean": sum / float64(len(values)),
				"temperature_min": slices.Min(values), "temperature_max": slices.Max(values),
			}})
		}
	}
	return windows
}

func TestWindowsMustSummariseEveryMessage(t *testing.T) {
	w := testLoad(window, basicFields)
	points := published(t, w)
	windows := summarise(points, 0) // Each machine has 50, 100, 100 and 50 messages in them.
	expectTally(t, newVerifier(w, true), slices.Concat(windows, windows[:1]), 600, 0)
	expectTally(t, newVerifier(w, true), windows[:7], 550, 0)

	windows[0].fields["temperature_mean"] = windows[0].fields["temperature_mean"].(float64) + 1e-5
	delete(windows[1].fields, "temperature_max")
	windows[3].fields["temperature_count"] = 51.0
	expectTally(t, newVerifier(w, true), windows, 400, 201)

	byOwnClock := summarise(points, 300*time.Millisecond)
	expectTally(t, newVerifier(w, false), byOwnClock, 600, 0)
	for i := range byOwnClock {
		byOwnClock[i].time = byOwnClock[i].time.Truncate(time.Second)
	}
	expectTally(t, newVerifier(w, true), byOwnClock, 40, 560)
}

func TestEndpointReadsCompressedWritesAtTheirPrecision(t *testing.T) {
	var body bytes.Buffer
	zipper := gzip.NewWriter(&body)
	fmt.Fprint(zipper, "bench,machine=m000 n=3i,ok=true 1500\nbench x=0.5 2000\n")
	zipper.Close()
	request := httptest.NewRequest(http.MethodPost, "/api/v2/write?precision=ms", &body)
	request.Header.Set("Content-Encoding", "gzip")
	var e endpoint
	e.handler().ServeHTTP(httptest.NewRecorder(), request)

	if lines, _ := e.progress(); lines != 2 {
		t.Fatalf("counted %d lines", lines)
	}
	var got []string
	err := e.take()[0].each(func(p point) { got = append(got, fmt.Sprintf("%s %d %v", p.machine, p.time.UnixMilli(), p.fields)) })
	if want := []string{"m000 1500 map[n:3 ok:true]", " 2000 map[x:0.5]"}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

func TestReportGivesMediansRatiosAndAllLosses(t *testing.T) {
	run := func(micros, delivered int) result {
		return result{
			tally: tally{delivered: delivered}, published: 1000, elapsed: time.Second,
			Usage: process.Usage{CPU: time.Duration(micros*delivered) * time.Microsecond, DiskBytes: 50_000, PeakRSS: 20e6, OwnRSS: 9e6},
		}
	}
	var out strings.Builder
	printReport(&out, []row{
		{knownJobs[0], knownSubjects[0], []result{run(90, 1000), run(5, 990), run(4, 1000)}},
		{knownJobs[0], knownSubjects[1], []result{run(40, 1000)}},
		{knownJobs[0], knownSubjects[3], []result{run(20, 1000)}},
		{knownJobs[1], knownSubjects[3], []result{run(10, 1000)}},
	})
	const want = "| forward | gateway | 5.0 | 0.25 | 1000 | 20 | 9 | 50 | 10 | 0 |"
	if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Fatalf("no row %s in\n%s", want, out.String())
	}
}

func TestEKuiperRulesAreJSONInsideJSON(t *testing.T) {
	for _, j := range []task{forward, trend, window} {
		dir, values := t.TempDir(), &settings{Task: j}
		t.Cleanup(values.releasePorts)
		if err := knownSubjects[3].install(dir, values); err != nil {
			t.Fatal(err)
		}
		text, err := os.ReadFile(filepath.Join(dir, "data", "init.json"))
		if err != nil {
			t.Fatal(err)
		}
		var set struct{ Rules map[string]string }
		if err := json.Unmarshal(text, &set); err != nil || !json.Valid([]byte(set.Rules["bench"])) {
			t.Errorf("%s: %v in\n%s", j, err, text)
		}
	}
}

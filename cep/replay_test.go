package cep_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/event"
	replayer "gateway/internal/replay"
	"gateway/test/servers"
)

// replayFile replays the pipeline `out` of a configuration whose files are in dir.
func replayFile(t testing.TB, dir, text string, emit func(*event.Event)) replayer.Result {
	t.Helper()
	cfg, err := config.Parse(filepath.Join(dir, "gateway.yaml"), []byte(text), config.Options{Catalog: catalog.All, Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	result, err := replayer.Run(t.Context(), cfg, replayer.Options{Show: "out", Emit: emit})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// The Numenta Anomaly Benchmark's machine temperatures come every five minutes, and repeat one hour.
func TestRecordingThatRepeatsAnHourAddsUp(t *testing.T) {
	if testing.Short() {
		t.Skip("finding the recording starts the go command")
	}
	path := servers.Shared(t, "data/nab/machine_temperature_system_failure.csv")
	for size, late := range map[string]int{"1d": 0, "1h": 0, "15m": 9} {
		text := fmt.Sprintf("sources: {in: {type: file, path: %s, time: timestamp}}\n"+
			"pipelines: {out: {from: in, steps: [window: {size: %s, select: {n: count()}}]}}", path, size)
		var results []event.Event
		result := replayFile(t, ".", text, func(e *event.Event) {
			if n := len(results); n > 0 && e.Time <= results[n-1].Time {
				t.Errorf("%s: out of order: %s", size, e)
			}
			results = append(results, e.Clone())
		})
		if counted, rejects := totalN(results), result.Ledger.Rejects(); len(rejects) != late || int(counted)+late != 22695 {
			t.Errorf("%s: %v counted, %d rejected", size, counted, len(rejects))
		}
	}
}

func TestWildTimeInARecordingCostsOnlyThatEvent(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"line.csv": "time,machine\n2026-01-01T00:00:00Z,a\n2026-01-01T00:00:01Z,b\n2036-01-01T00:00:00Z,a\n2026-01-01T00:00:08Z,a\n" +
			"2026-01-01T00:00:16Z,a\n2026-01-01T00:00:24Z,a\n",
		"twin.csv": "time,flow\n2026-01-01T00:00:00Z,1\n2036-01-01T00:00:00Z,99\n2026-01-01T00:00:10Z,2\n2026-01-01T00:00:20Z,3\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for steps, want := range map[string][]string{
		"silence: {for: 10s, by: machine}":                                         {"11s machine=b"},
		"lookup: {from: twin}, window: {size: 1m, select: {flows: collect(flow)}}": {"1m0s flows=[1,1,1,2,3]"},
	} {
		var got []string
		replayFile(t, dir, "sources: {line: {type: file, path: line.csv, time: time}, twin: {type: file, path: twin.csv, time: time}}\n"+
			"pipelines: {out: {from: line, steps: ["+steps+"]}}", func(e *event.Event) { got = append(got, brief(*e)) })
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", steps, got, want)
		}
	}
}

// BenchmarkReplay reads JSON Lines from a file, and spells out the results, as `gateway replay` does.
func BenchmarkReplay(b *testing.B) {
	const events = 500_000
	dir := b.TempDir()
	file, err := os.Create(filepath.Join(dir, "line.jsonl"))
	if err != nil {
		b.Fatal(err)
	}
	w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	for i := range events {
		fmt.Fprintf(w, `{"time":%q,"machine":"press-%d","temperature":%.2f,"pressure":%.1f}`+"\n",
			time.Unix(0, int64(today+time.Duration(i)*ms)).UTC().Format(time.RFC3339Nano), i%100, 25+20*random.Float64(), 200*random.Float64())
	}
	if err := w.Flush(); err != nil || file.Close() != nil {
		b.Fatal("writing the recording: ", err)
	}
	var line []byte
	began := cpuTime()
	for b.Loop() {
		replayFile(b, dir, `
sources: {line: {type: file, path: line.jsonl, time: time}}
pipelines:
  out:
    from: line
    steps:
      - filter: pressure > 10
      - trend: {when: temperature > 30, events: 10, by: machine, as: hot}
      - window: {size: 10s, by: machine, select: {n: count(), mean: mean(temperature), hot: max(hot)}}
`, func(e *event.Event) { line = e.AppendJSON(line[:0]) })
	}
	b.ReportMetric(events*float64(b.N)/(cpuTime()-began).Seconds(), "events/s")
}

package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/processing"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

// Each key opens a window, adds to it, and has a second open while the first closes. Then the daemon is killed and recovers.
func TestHundredThousandKeysFitInHundredMegabytes(t *testing.T) {
	t.Parallel()
	const keys = 100_000
	broker := servers.StartMosquitto(t, logSubscriptions, "max_queued_messages 0")
	g := servers.StartGateway(t, fmt.Sprintf(anyPort+`
sources:
  line: {type: mqtt, url: %q, topics: [line], time: ts}
pipelines:
  hourly:
    from: line
    steps:
      - window: {size: 1h, wait: 10m, by: machine, select: {n: count(), mean: mean(x), min: min(x), max: max(x), stddev: stddev(x)}}
    to: out
sinks:
  out: {type: file, path: out.jsonl}
`, broker.URL))
	awaitSubscribed(t, broker, "line", 1)
	in, err := publisher.Dial(broker.Addr)
	check(t, err)
	defer in.Close()
	measure := func(when string, most float64) {
		peak := float64(g.Usage().PeakRSS) / 1e6
		if t.Logf("%s: at most %.0f MB resident", when, peak); peak > most {
			t.Errorf("that is more than %v MB", most)
		}
	}
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for round, minutes := range []time.Duration{50, 55, 65, 75} {
		for key := 0; key < keys; {
			var lines []byte
			for ; len(lines) < 4000 && key < keys; key++ {
				lines = fmt.Appendf(lines, `{"ts":%d,"machine":"machine-%d","x":%.3f}`+"\n", start.Add(minutes*time.Minute).Unix(), key, float64(key*(round+7)%15013)/1000)
			}
			check(t, in.Send("line", lines))
		}
		check(t, in.Flush())
		g.Await(func(s engine.Status) error {
			return atLeast("events", s.Pipelines[0].Steps[0].Counts["received"], uint64(round+1)*keys)
		})
		// In the last round all results come in one rush, which takes up to 105 MB.
		measure(fmt.Sprint("round ", round+1), []float64{100, 100, 100, 120}[round])
	}
	g.Kill()
	g.Start()
	status := g.Await(func(s engine.Status) error { return atLeast("results", s.Sinks[0].Counts["delivered"], keys) })
	measure("after a kill", 100)
	expect(t, "held", *status.Pipelines[0].Steps[0].Held, processing.Held{Keys: keys, Items: keys})
	results, err := os.ReadFile(filepath.Join(filepath.Dir(g.ConfigPath), "out.jsonl"))
	check(t, err)
	machines := map[string]bool{}
	for line := range strings.Lines(string(results)) {
		if result := resultOf(t, servers.Message{Payload: line}); result.N == 2 {
			machines[result.Machine] = true
		}
	}
	expect(t, "machines with both readings in their result", len(machines), keys)
}

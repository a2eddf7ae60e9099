//go:build linux

package crash

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"gateway/internal/daemon"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

var (
	backlogEvents = flag.Int("backlog", 0, "measure a backlog of so many `events`")
	wearTime      = flag.Duration("wear", 0, "measure the bytes written at each rate for so `long`")
	soakTime      = flag.Duration("soak", 0, "look for growth for so `long`")
)

const benchmarkMachines = 100

// counter stands in for InfluxDB, and only counts.
type counter struct{ lines atomic.Int64 }

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the front has read it already
	c.lines.Add(int64(bytes.Count(body, []byte("\n"))))
	w.WriteHeader(http.StatusNoContent)
}

// stream publishes events like the benchmark's: at a rate, or with none at once.
func (r *rig) stream(count, rate int, first time.Time) {
	r.t.Helper()
	p, err := publisher.Dial(r.broker.Addr)
	must(r.t, err)
	random, began := rand.New(rand.NewPCG(uint64(r.sent), 0)), time.Now()
	sensor := func(low, span int, scale float64) float64 { return float64(low+random.IntN(span)) / scale }
	for i := range count {
		offset := time.Duration(i/benchmarkMachines) * time.Millisecond
		if rate > 0 {
			if offset = time.Duration(i) * time.Second / time.Duration(rate); time.Since(began) < offset {
				must(r.t, p.Push())
				time.Sleep(offset - time.Since(began))
			}
		}
		machine := fmt.Sprintf("m%03d", r.sent%benchmarkMachines)
		must(r.t, p.Send("plant/"+machine, fmt.Appendf(nil,
			`{"ts":%d,"machine":%q,"seq":%d,"temperature":%v,"mass_flow":%v,"pressure":%v,"vibration":%v,"ok":%v}`,
			first.Add(offset).UnixMilli(), machine, r.sent,
			sensor(6500, 2500, 100), sensor(4000, 3000, 10_000), sensor(250, 100, 100), sensor(50, 200, 1000), r.sent%17 != 0)))
		r.sent++
	}
	must(r.t, p.Close())
}

func TestLongBacklog(t *testing.T) {
	if *backlogEvents == 0 {
		t.Skip("give -backlog=10000000")
	}
	const burst, mostResident, mostBytesEach = 100_000, 50e6, 40
	var sink counter
	r := newRigBefore(t, &sink, forwarding)
	r.sinkDown()
	r.startSubscribed()
	emptyStart := r.restartTime()
	for r.sent < *backlogEvents {
		r.stream(burst, 0, timeOf(r.sent/benchmarkMachines))
		r.awaitReceived()
	}
	building := 1024 * float64(r.proc("status", "VmHWM"))
	fullStart := r.restartTime()
	files, bytesEach := len(r.files()), float64(r.onDisk())/float64(r.sent)
	r.sinkUp()
	for last := int64(-1); sink.lines.Load() > last; time.Sleep(10 * time.Second) {
		last = sink.lines.Load()
	}
	r.awaitDrained()
	draining := 1024 * float64(r.proc("status", "VmHWM"))
	r.Stop()
	t.Logf("%d events in %d files, %.1f bytes each; at most %.1f MB resident while building, and %.1f MB while draining; "+
		"a start takes %v, and %v without a backlog; %d bytes are left", r.sent, files, bytesEach, building/1e6, draining/1e6, fullStart, emptyStart, r.onDisk())
	if sink.lines.Load() != int64(r.sent) || max(building, draining) > mostResident || bytesEach > mostBytesEach {
		t.Errorf("%d were delivered, or a limit is passed", sink.lines.Load())
	}
}

// restartTime returns the shortest of some times from a start until the gateway listens.
func (r *rig) restartTime() time.Duration {
	shortest := time.Hour
	for range 5 {
		r.status()
		r.Stop()
		began := time.Now()
		r.Start()
		for _, err := daemon.ClientOf(r.DataDir); err != nil && r.Running(); _, err = daemon.ClientOf(r.DataDir) {
			time.Sleep(time.Millisecond)
		}
		shortest = min(shortest, time.Since(began).Round(time.Millisecond))
	}
	return shortest
}

func TestWear(t *testing.T) {
	if *wearTime == 0 {
		t.Skip("give -wear=2m")
	}
	const mostAt100 = 3e9
	// A broker's window forces a commit each time that it is full.
	const narrow, wide = 20, 1000
	for _, c := range []struct {
		version      string
		window, rate int
	}{{"5", narrow, 1}, {"5", narrow, 100}, {"5", narrow, 10_000}, {"3.1.1", wide, 100}, {"3.1.1", narrow, 100}} {
		t.Run(fmt.Sprintf("MQTT %s, window %d, at %d", c.version, c.window, c.rate), func(t *testing.T) {
			t.Parallel()
			r := newRigBefore(t, &counter{}, edit(forwarding, "time: ts", `time: ts, version: "`+c.version+`"`), fmt.Sprint("max_inflight_messages ", c.window))
			r.startSubscribed()
			r.stream(10*c.rate, c.rate, time.Now())
			before, received, began := r.proc("io", "write_bytes"), r.status().received(), time.Now()
			r.stream(c.rate*int(wearTime.Seconds()), c.rate, time.Now())
			seconds := time.Since(began).Seconds()
			daily := float64(r.proc("io", "write_bytes")-before) / seconds * 86400
			t.Logf("%.2f GB a day, taking in %.0f events a second", daily/1e9, float64(r.status().received()-received)/seconds)
			if forced := c.version != "5" && c.window == narrow; daily == 0 || c.rate == 100 && !forced && daily > mostAt100 {
				t.Error("that is too much, or this file system does not count")
			}
		})
	}
}

const soaking = `web: {listen: "127.0.0.1:0"}
sources:
  line: {type: mqtt, url: "BROKER", topics: ["plant/{machine}"], time: ts, timeout: 5s}
pipelines:
  readings:
    from: line
    steps:
      - trend: {when: temperature > 70, events: 10, by: machine, as: hot}
    to: [history]
  means:
    from: line
    steps:
      - window: {size: 10s, by: machine, select: {mean: mean(temperature), median: median(pressure)}}
    to: [history]
sinks:
  history: {type: influxdb, url: "SINK", database: plant, timeout: 5s}
`

// Every half minute has an outage of the sink, a cut connection to the broker, and a reload.
func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("give -soak=30m")
	}
	const rate, round = 500, 30 * time.Second
	r := newRigBefore(t, &counter{}, "")
	network := servers.StartProxy(t, r.broker.Addr)
	config := edit(soaking, "BROKER", "tcp://"+network.Addr)
	r.WriteFile("gateway.yaml", r.expand(config))
	r.startSubscribed()
	samples := map[string][]int{}
	for i := range int(*soakTime / round) {
		r.sinkDown()
		r.stream(5*rate, rate, time.Now())
		r.sinkUp()
		network.Cut()
		r.stream(5*rate, rate, time.Now())
		r.reload(edit(config, "timeout: 5s", fmt.Sprintf("timeout: %ds", 6+i%2)))
		r.stream(20*rate, rate, time.Now())
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.PID()))
		must(t, err)
		_, metrics := r.get("/metrics")
		for name, value := range map[string]int{
			"kB resident": r.proc("status", "VmRSS"), "descriptors": len(descriptors), "goroutines": numberAfter(t, metrics, "go_goroutines"),
		} {
			samples[name] = append(samples[name], value)
		}
	}
	if s := r.awaitDrained(); s.received() != r.sent {
		t.Errorf("%d were sent, and %d received", r.sent, s.received())
	}
	for name, all := range samples {
		// The first sixth is for warming up.
		sixth := len(all) / 6
		early, late := median(all[sixth:2*sixth]), median(all[len(all)-sixth:])
		t.Logf("%s: %d early, %d late: %v", name, early, late, all)
		if late > early+early/20 {
			t.Errorf("%s have grown", name)
		}
	}
}

func median(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }

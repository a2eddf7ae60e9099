//go:build linux

package crash

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gateway/test/servers"
)

var tears = flag.Int("tears", 1, "in how `many` ways the unsynced writes are torn at each point of a power cut")

// The step's state outgrows a commit's inputs, so there are journals as well as snapshots, and the
// quota makes the files small. After the cut, a probe asks the step what it remembers.
const cutOff = `web: {listen: "127.0.0.1:0"}
buffer: {quota: 2MB}
sources:
  line: {type: mqtt, url: "BROKER", topics: ["plant/{machine}"], time: ts}
  probe: {type: file, path: probe.jsonl}
pipelines:
  readings:
    from: [line, probe]
    steps:
      - rolling: {events: 1000, set: {total: count(), first: first(pad)}}
      - drop: [first]
    to: [history]
sinks:
  history: {type: influxdb, url: "SINK", database: plant}
`

const probeNumber = 999_999

// outage is a data folder after a power cut, and what the gateway had told the world by then.
type outage struct {
	point        string
	files        map[string][]byte
	acknowledged int
	sent         []int
}

// TestPowerCuts records the system calls of a real run. After each that touches the data folder it
// drops, keeps or tears what was not synced, and starts the gateway on what is left.
func TestPowerCuts(t *testing.T) {
	t.Parallel()
	outages, points := recordOutages(t)
	t.Logf("%d different folders from %d points", len(outages), points)
	const workers = 4
	for share := range slices.Chunk(outages, len(outages)/workers+1) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			for _, o := range share {
				t.Run(o.point, o.check)
			}
		})
	}
}

func recordOutages(t *testing.T) (outages []outage, points int) {
	var sink collector
	r, log := newRigBefore(t, &sink, cutOff), filepath.Join(t.TempDir(), "trace")
	r.WriteFile("probe.jsonl", "")
	r.Under = tracing(t, log)
	r.sinkDown()
	r.startSubscribed()
	for round := range 6 {
		r.send(3, 4000)
		if r.awaitAcknowledged(log); round == 3 {
			r.sinkUp()
			r.awaitDrained()
		}
	}
	r.awaitDrained()
	r.Stop()
	servers.Eventually(t, func() error {
		text, err := os.ReadFile(log)
		return expect(err == nil && strings.Contains(string(text), "+++ exited"), "the trace is not complete")
	})

	d, random := newDisk(), rand.New(rand.NewPCG(*seed, 0))
	different, did := map[[sha256.Size]byte]int{}, map[string]int{}
	var toBroker, toSink string
	for _, c := range readTrace(t, log) {
		acknowledges, delivers := c.sentTo(r.broker.Addr), c.sentTo(strings.TrimPrefix(r.front.URL, "http://"))
		if toBroker, toSink = toBroker+acknowledges, toSink+delivers; !c.applyTo(d, r.DataDir) && acknowledges+delivers == "" {
			continue
		}
		if points++; strings.Contains(strings.Join(c.texts[:min(2, len(c.texts))], ""), ".db") {
			did[strings.TrimSuffix(c.name, "2")]++
		}
		lucks := []luck{keepNone, keepAll}
		for range *tears {
			lucks = append(lucks, keepSome(random))
		}
		acknowledged, sent := acknowledgementsIn(toBroker), distinct(numbersIn(toSink))
		for i, luck := range lucks {
			// Of equal folders the last counts, since by then the most was promised.
			o := outage{fmt.Sprint("point ", points, ", ", c.name, ", luck ", i), d.after(luck), acknowledged, sent}
			if place, seen := different[o.digest()]; seen {
				outages[place] = o
			} else {
				different[o.digest()], outages = len(outages), append(outages, o)
			}
		}
	}
	if acknowledgementsIn(toBroker) != r.sent || did["renameat"] < 2 || did["unlinkat"] == 0 || did["ftruncate"] == 0 {
		t.Fatalf("the trace has %d acknowledgements of %d, and %v", acknowledgementsIn(toBroker), r.sent, did)
	}
	for name, content := range d.after(keepAll) {
		if actual, err := os.ReadFile(filepath.Join(r.DataDir, name)); err != nil || !slices.Equal(actual, content) {
			t.Fatalf("the model of %s is not like the file: %v", name, err)
		}
	}
	return outages, points
}

// awaitAcknowledged waits for the acknowledgements of all readings in a trace.
func (r *rig) awaitAcknowledged(log string) {
	servers.Eventually(r.t, func() error {
		var toBroker string
		for _, c := range readTrace(r.t, log) {
			toBroker += c.sentTo(r.broker.Addr)
		}
		return expect(acknowledgementsIn(toBroker) == r.sent, "%d of %d are acknowledged", acknowledgementsIn(toBroker), r.sent)
	})
}

func (o outage) digest() [sha256.Size]byte {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(o.files)) {
		fmt.Fprintf(hash, "%s %d %s", name, len(o.files[name]), o.files[name])
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func (o outage) check(t *testing.T) {
	var sink collector
	g := servers.NewGateway(t, edit(cutOff, "BROKER", "tcp://"+servers.FreeAddr(t), "SINK", servers.StartFront(t, &sink).URL))
	g.WriteFile("probe.jsonl", fmt.Sprintf("{\"seq\":%d}\n", probeNumber))
	for name, content := range o.files {
		g.WriteFile(filepath.Join("data", name), string(content))
	}
	g.Start()
	var lines []string
	servers.Eventually(t, func() error {
		lines = append(lines, sink.take()...)
		return expect(slices.Contains(numbersIn(lines...), probeNumber), "the probe has not come")
	})
	remembered := totalIn(lines[len(lines)-1]) - 1
	for _, line := range lines[:len(lines)-1] {
		if totalIn(line) != numbersIn(line)[0]+1 {
			t.Errorf("the count is wrong in %.100s", line)
		}
	}
	arrived := distinct(append(numbersIn(lines[:len(lines)-1]...), o.sent...))
	if remembered < o.acknowledged || !slices.Equal(arrived, span(0, remembered)) {
		t.Errorf("%d were acknowledged, the step has counted %d, and these have arrived: %v", o.acknowledged, remembered, arrived)
	}
	if log := g.Log(); strings.Contains(log, "damaged") || strings.Contains(log, "afresh") {
		t.Error("the gateway has found damage")
	}
}

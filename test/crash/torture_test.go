//go:build linux

package crash

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/ledger"
	"gateway/test/servers"
)

var (
	kills = flag.Int("kills", 40, "how `many` times the torture test kills the gateway, over its four runs")
	seed  = flag.Uint64("seed", 1, "the `seed` of the torture and the power cuts")
)

// Event time runs fast, so that `wait` is never over by the clock, however slow the machine is.
const tortured = `web: {listen: "127.0.0.1:0"}
sources:
  line: {type: mqtt, url: "NETWORK", version: "VERSION", timeout: 2s, topics: ["plant/{machine}"], time: ts}
  pulses: {type: mqtt, url: "NETWORK", version: "VERSION", timeout: 2s, topics: ["plant/press/pulse"]}
pipelines:
  readings:
    from: line
    steps:
      - trend: {when: value > 200, events: 3, by: machine, as: hot}
    to: [history]
  sums:
    from: line
    steps:
      - window: {size: 5m, wait: 10m, by: machine, select: {count: count(), sum: sum(value)}}
    to: [history]
  strokes:
    from: pulses
    steps:
      - rolling: {set: {total: count()}}
    to: [history]
#pipelines
sinks:
  history: {type: influxdb, url: "SINK", database: plant, timeout: 2s}
#sinks
`

// A long window makes snapshots dear, and an urgent sink makes commits frequent, so most of them hold a journal.
var largeState = []string{"#pipelines", `  medians:
    from: line
    steps:
      - window: {events: 1001, every: 100, by: machine, select: {median: median(value), sum: sum(value)}}
    to: [history]
  alerts:
    from: line
    steps:
      - filter: value > 900
    to: [lamp]
#pipelines`, "#sinks", `  lamp: {type: mqtt, url: "NETWORK", version: "VERSION", timeout: 2s, topic: alerts}`}

func TestTorture(t *testing.T) {
	t.Parallel()
	for i, run := range []struct {
		version string
		large   bool
	}{{"5", false}, {"5", true}, {"3.1.1", false}, {"3.1.1", true}} {
		t.Run(fmt.Sprintf("MQTT %s, large state %v", run.version, run.large), func(t *testing.T) {
			t.Parallel()
			x := newTorture(t, run.version, run.large, rand.New(rand.NewPCG(*seed, uint64(i))))
			x.run((*kills + 3) / 4)
			x.verify()
		})
	}
}

type torture struct {
	*rig
	config  string
	large   bool
	random  *rand.Rand
	network *servers.Proxy
	plant   *plant
	// faults counts what was done, by name.
	faults map[string]int
}

func newTorture(t *testing.T, version string, large bool, random *rand.Rand) *torture {
	db := servers.StartInfluxDB(t)
	x := &torture{config: tortured, large: large, random: random, faults: map[string]int{}}
	x.rig = newRigBefore(t, &witness{t: t, db: proxyTo(db), seen: map[string]string{}}, "")
	x.db, x.network = db, servers.StartProxy(t, x.broker.Addr)
	if large {
		x.config = edit(x.config, largeState...)
	}
	x.config = edit(x.config, "NETWORK", "tcp://"+x.network.Addr, "VERSION", version)
	x.plant = &plant{broker: x.broker.Addr, random: rand.New(rand.NewPCG(random.Uint64(), 0))}
	x.WriteFile("gateway.yaml", x.expand(x.config))
	x.Start()
	x.awaitSubscribed(2)
	return x
}

var (
	rerunJournal = regexp.MustCompile(`journals=[1-9]`)
	onlySnapshot = regexp.MustCompile(`journals=0`)
)

// run goes on until it has killed so often, has done every fault, and has seen the kind of recovery that it is for.
func (x *torture) run(kills int) {
	recovery := onlySnapshot
	if x.large {
		recovery = rerunJournal
		must(x.t, x.plant.publish(1200*machines))
	}
	defer x.plant.start(x.t)()
	faults := x.allFaults()
	for round := 0; x.faults["kill"] < kills || round < len(faults) || !recovery.MatchString(x.Log()); round++ {
		if round%len(faults) == 0 {
			x.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		if round > 20*kills+len(faults) {
			x.t.Fatalf("no recovery has logged %s", recovery)
		}
		fault := faults[round%len(faults)]
		x.faults[fault.name]++
		x.pause(1200 * time.Millisecond)
		fault.do()
		if x.random.IntN(3) > 0 {
			x.pause(800 * time.Millisecond)
			x.kill()
		}
	}
}

// pause waits for up to the given time, and often for much less.
func (x *torture) pause(most time.Duration) {
	time.Sleep(time.Duration(float64(most) * min(x.random.Float64(), 2*x.random.Float64())))
}

func (x *torture) kill() {
	if !x.Running() {
		x.t.Fatal("the gateway has ended by itself")
	}
	x.faults["kill"]++
	x.Kill()
	x.Start()
}

type fault struct {
	name string
	do   func()
}

func (x *torture) allFaults() []fault {
	// Faults of the network and the sink last for a while, and may have a kill in their middle.
	lasting := func(begin, end func()) func() {
		return func() {
			begin()
			if x.pause(2500 * time.Millisecond); x.random.IntN(2) == 0 {
				x.kill()
			}
			end()
		}
	}
	hang := func(directions servers.Direction) func() {
		return lasting(func() { x.network.Hang(directions) }, x.network.Heal)
	}
	fail := func(faults ...servers.Fault) func() {
		return lasting(func() { x.front.Fail(faults[x.random.IntN(len(faults))]) }, x.sinkUp)
	}
	return []fault{
		{"cut", x.network.Cut},
		{"lost acknowledgements", hang(servers.ToServer)},
		{"lost messages", hang(servers.ToClient)},
		{"broker restart", func() { x.plant.pauseFor(func() { x.broker.Stop(); x.broker.Start() }) }},
		{"sink error", fail(servers.Answer(500), servers.Answer(503), servers.Answer(429), servers.Answer(401), servers.Answer(404))},
		{"sink hangs", fail(servers.NeverAnswer)},
		{"sink's answer lost", fail(servers.LoseAnswer)},
		{"reload", x.reloadSomehow},
		{"reload", x.reloadSomehow},
		{"stop", func() { x.status(); x.Stop(); x.Start() }},
	}
}

// reloadSomehow gives the sources or the sink new connections, or adds a pipeline. It does not wait for the result.
func (x *torture) reloadSomehow() {
	changes := [][]string{
		{"timeout: 2s, topics", "timeout: 3s, topics"},
		{"plant, timeout: 2s", "plant, timeout: 3s"},
		{"#pipelines", "  extra: {from: line, steps: [{rolling: {events: 5, set: {mean: mean(value)}}}]}"},
		{},
	}
	x.status() // it is far enough to handle the signal
	x.WriteFile("gateway.yaml", x.expand(edit(x.config, changes[x.random.IntN(len(changes))]...)))
	x.Signal(syscall.SIGHUP)
}

func (x *torture) verify() {
	x.network.Cut()
	must(x.t, x.plant.closeWindows())
	x.sent = x.plant.readings()
	x.await(func(s status) error {
		return expect(total(s.Sources[1].Counts, ledger.Received) >= x.plant.pulses, "not all %d pulses are received", x.plant.pulses)
	})
	s := x.awaitDrained()
	x.verifyLedger(s)
	x.plant.verify(x.t, x.db, x.large)
	x.t.Logf("%d readings, %d pulses, %d redeliveries recognised, %d recoveries with a journal and %d without, %v", x.sent, x.plant.pulses,
		total(s.Sources[0].Counts, ledger.Repeated)+total(s.Sources[1].Counts, ledger.Repeated),
		len(rerunJournal.FindAllString(x.Log(), -1)), len(onlySnapshot.FindAllString(x.Log(), -1)), x.faults)
	if strings.Contains(x.Log(), "damaged") || strings.Contains(x.Log(), "refused, and the earlier") {
		x.t.Error("the gateway found damage, or refused a configuration")
	}
}

func (x *torture) verifyLedger(s status) {
	emitted, inputs := 0, map[string]int{"strokes": x.plant.pulses, "readings": x.sent, "sums": x.sent, "medians": x.sent, "alerts": x.sent}
	for _, p := range s.Pipelines {
		if want, lasting := inputs[p.Name]; lasting {
			emitted += int(p.Emitted)
			if counts := p.Steps[0].Counts; total(counts, ledger.Received) != want || total(counts, ledger.Rejected, ledger.Lost) > 0 {
				x.t.Errorf("%s was sent %d, and has counted %v", p.Name, want, counts)
			}
		}
	}
	delivered := 0
	for _, sink := range s.Sinks {
		delivered += total(sink.Counts, ledger.Delivered)
	}
	if s.received() != x.sent || total(s.Sources[1].Counts, ledger.Received) != x.plant.pulses || delivered != emitted {
		x.t.Errorf("%d readings and %d pulses were sent, %d events emitted and %d delivered: %+v", x.sent, x.plant.pulses, emitted, delivered, s)
	}
}

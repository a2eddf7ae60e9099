package cep_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

// plant feeds readings without copying them, and throws the results away.
type plant struct {
	*harness
	machines []event.Value
	// scales multiply the readings in turn.
	scales  []float64
	every   time.Duration
	random  *rand.Rand
	fed     int
	reading event.Event
	message connectors.Message
}

var machineName, xName, indexName = event.NewName("machine"), event.NewName("x"), event.NewName("i")

func newPlant(t flowtest.T, machines int, every time.Duration, steps ...string) *plant {
	return newPlantShowing(t, "false", machines, every, steps...)
}

// newPlantShowing keeps the results for which a condition holds.
func newPlantShowing(t flowtest.T, condition string, machines int, every time.Duration, steps ...string) *plant {
	p := &plant{harness: live(t, append(steps, "filter: "+condition)...), scales: []float64{1}, every: every, random: rand.New(rand.NewPCG(1, 1))}
	for i := range machines {
		p.machines = append(p.machines, event.Text(fmt.Sprint("machine-", i)))
	}
	p.message.Event = &p.reading
	return p
}

func (p *plant) produce(n int) {
	source := p.Flow.Source("in")
	for range n {
		p.reading.Reset(int64(today + time.Duration(p.fed)*p.every))
		p.reading.Add(machineName, p.machines[p.fed%len(p.machines)])
		p.reading.Add(xName, event.Float((20+15*p.random.Float64())*p.scales[p.fed%len(p.scales)]))
		p.reading.Add(indexName, event.Float(float64(p.fed)))
		source.Take(&p.message)
		p.fed++
	}
}

func (p *plant) snapshotSize() int {
	var w codec.Writer
	p.Flow.Save(&w)
	return len(w.Data)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// cpuTime is the process's so far. Unlike the time that has passed, it leaves other programs out.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

const (
	tumbling = "window: {size: 1h, by: machine, select: {n: count(), mean: mean(x), min: min(x), max: max(x), stddev: stddev(x)}}"
	rolling  = `rolling: {events: %d, set: {mean: mean(x), min: min(x), max: max(x), stddev: stddev(x), slope: "slope(x, i)"}}`
)

// eKuiper's issues 4105 and 1150: long windows used up the memory, and nothing said which rule held it.
func TestHourlyAverageHoldsOneRecordForEachKey(t *testing.T) {
	p := newPlant(t, 10, ms, tumbling)
	p.produce(1000)
	small := p.snapshotSize()
	p.produce(500_000)
	if large := p.snapshotSize(); large > small+small/10 {
		t.Errorf("the state grew from %d to %d bytes", small, large)
	}
	if held := p.Flow.Steps()[0].Held; held.Keys != 10 || held.Items != 10 {
		t.Errorf("held: %+v", held)
	}
}

func TestPackedWindowsAllocateLittle(t *testing.T) {
	p := newPlant(t, 20_000, ms, tumbling)
	p.produce(200_000)
	if allocations := testing.AllocsPerRun(5, func() { p.produce(1000) }); allocations > 100 {
		t.Errorf("%v allocations for 1,000 events", allocations)
	}
}

func TestSteadyStreamAllocatesNothing(t *testing.T) {
	for _, step := range []string{
		tumbling, fmt.Sprintf(rolling, 100), "rolling: {size: 1s, by: machine, set: {median: median(x)}}",
		"trend: {when: x > 25, events: 3, by: machine}", "alarm: {raise: x > 25, for: 30ms, by: machine}",
		"forecast: {field: x, events: 100, score: score}", "reorder: {wait: 1s}", "window: {gap: 1m, by: machine, select: {n: count()}}",
		"window: {events: 10, by: machine, select: {n: count()}}", "join: {with: in, between: [-20ms, 0s], by: machine}",
		"sequence: {match: [x < 22, x > 33], within: 1s, by: machine}", "silence: {for: 1m, by: machine}",
	} {
		p := newPlant(t, 10, ms, step)
		p.produce(30_000)
		if allocations := testing.AllocsPerRun(5, func() { p.produce(1000) }); allocations > 10 {
			t.Errorf("%s: %v allocations for 1,000 events", step, allocations)
		}
	}
}

// A running sum would keep the rounding errors of the large values long after they have left.
func TestLargeValuesLeaveNoTrace(t *testing.T) {
	h := replay(t, "rolling: {events: 4, set: {sum: sum(x), variance: variance(x), deviation: mean_deviation(x)}}")
	for i := range 1001 {
		h.series(0, math.Pi*math.Pow(-10, float64(i%200)))
	}
	h.series(0, 1e9+1, 1e9-1, 1e9+1)
	h.Take("out")
	h.series(0, 1e9-1)
	h.expect("0s x=999999999 sum=4000000000 variance=1 deviation=1")
}

var updates = flag.Int("updates", 200_000, "how many events pass through the window that must not drift")

// After any number of updates, a window must give what a new one gives for the same events.
func TestSlidingAggregatesDoNotDrift(t *testing.T) {
	const step = `rolling: {events: 100, set: {sum: sum(x), stddev: stddev(x), slope: "slope(x, i)"}}`
	worn, fresh := newPlantShowing(t, "i < 0", 1, ms, step), replay(t, step)
	worn.scales = []float64{1, 1e15, -1e-9, 1e9, -1e15}
	worn.produce(*updates)
	for i := range 100 {
		e := at(time.Duration(*updates+i)*ms, "x", 1e9+float64(i*i%7), "i", i-100)
		worn.Feed("in", e)
		fresh.Feed("in", e)
	}
	agree(t, worn.Take("out")[99:], fresh.Take("out")[99:])
}

func TestWindowPastItsLimitRejectsAndRecovers(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes two million events")
	}
	p := newPlant(t, 1, ms, "window: {size: 1h, select: {all: len(collect(x))}}")
	p.produce(2_000_003)
	p.counted("rejected: window full", 3)
	p.fed = 3_600_000
	p.produce(10_000)
	p.counted("rejected: window full", 3)
}

// A machine that stops in a recording holds every later window open until the end, which must not cost their square.
func BenchmarkWindowsBehindAStoppedFeeder(b *testing.B) {
	for _, windows := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(windows), func(b *testing.B) {
			for b.Loop() {
				recount := "window: {size: 1s, select: {n: sum(n)}}"
				p := newPlant(b, 1, second, "window: {size: 1s, by: machine, select: {n: count()}}", recount, recount)
				p.send(0, "machine", "stopped")
				p.produce(windows)
				p.End()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*windows), "ns/window")
		})
	}
}

func BenchmarkTrailingWindows(b *testing.B) {
	for _, c := range []struct{ name, step string }{
		{"rolling", rolling},
		{"forecast", "forecast: {field: x, events: %d, score: score}"},
		{"median", "rolling: {events: %d, set: {median: median(x)}}"},
	} {
		for _, events := range []int{100, 1_000_000} {
			b.Run(fmt.Sprint(c.name, "/", events), func(b *testing.B) {
				before := liveHeap()
				p := newPlant(b, 1, ms, fmt.Sprintf(c.step, events))
				p.produce(events)
				size := liveHeap() - before
				// Whole turns of the window, since its work comes in lumps.
				const turn = 1_000_000
				began := cpuTime()
				for b.Loop() {
					p.produce(turn)
				}
				b.ReportMetric(float64(cpuTime()-began)/float64(b.N)/turn, "ns/event")
				b.ReportMetric(size/1e6, "MB")
			})
		}
	}
}

func BenchmarkSteps(b *testing.B) {
	for _, c := range []struct{ name, step string }{
		{"tumbling", "window: {size: 1s, by: machine, select: {mean: mean(x), max: max(x)}}"},
		{"hopping", "window: {size: 1h, every: 1s, by: machine, select: {mean: mean(x), max: max(x)}}"},
		{"daily", "window: {size: 1d, by: machine, select: {up: duration(x > 25)}}"},
		{"cycles", "window: {while: x > 21, by: machine, select: {max: max(x)}}"},
		{"trend", "trend: {when: x > 21, events: 10, by: machine}"},
		{"reorder", "reorder: {wait: 1m}"},
		{"join", "join: {with: in, between: [-100ms, 0s], by: machine, as: before, where: x > before.x + 10}"},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newPlant(b, 100, ms, c.step)
			b.ReportAllocs()
			for b.Loop() {
				p.produce(1)
			}
		})
	}
}

func BenchmarkManyKeys(b *testing.B) {
	const keys = 100_000
	for _, c := range []struct{ name, step string }{
		{"tumbling", tumbling},
		{"hopping", strings.Replace(tumbling, "size: 1h", "size: 1h, every: 10m", 1)},
		{"session", strings.Replace(tumbling, "size: 1h", "gap: 1h", 1)},
		{"weighed", "window: {size: 1h, by: machine, select: {mean: time_mean(x)}}"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				p := newPlant(b, keys, 6*ms, c.step)
				before := liveHeap()
				p.produce(9 * keys)
				b.ReportMetric((liveHeap()-before)/keys, "B/key")
				runtime.KeepAlive(p)
			}
		})
	}
}

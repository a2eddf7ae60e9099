package daemon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

// startRules runs pipelines, and perhaps further sinks, between the topics line/{machine} and out/{pipeline}.
func startRules(t *testing.T, pipelines, sinks string) (*servers.Gateway, *servers.Mosquitto) {
	t.Helper()
	broker := servers.StartMosquitto(t, logSubscriptions, "max_queued_messages 0")
	g := servers.StartGateway(t, fmt.Sprintf(anyPort+`
sources:
  line: {type: mqtt, url: %[1]q, topics: ["line/{machine}"], time: ts}
pipelines: %[2]s
sinks:
  out: {type: mqtt, url: %[1]q, topic: "out/{pipeline}"}
  %[3]s
`, broker.URL, pipelines, sinks))
	awaitSubscribed(t, broker, "line/+", 1)
	return g, broker
}

func reading(at time.Time) string { return fmt.Sprintf(`{"ts":%d,"temperature":20}`, at.UnixMilli()) }

type windowResult struct {
	Time    time.Time
	Machine string
	N       int
}

func resultOf(t *testing.T, m servers.Message) (result windowResult) {
	t.Helper()
	check(t, json.Unmarshal([]byte(m.Payload), &result))
	return result
}

// eKuiper #530: one event from the future made all later ones late.
func TestFutureTimestampIsFlaggedAndCostsNothingElse(t *testing.T) {
	t.Parallel()
	g, broker := startRules(t, `{counts: {from: line, to: out, steps: [window: {size: 10s, wait: 30s, by: machine, select: {n: count()}}]}}`, "")
	results, start := broker.Subscribe("out/counts"), time.Now().Truncate(10*time.Second)
	broker.Publish("line/a", reading(start), reading(start.AddDate(10, 0, 0)), reading(start.Add(time.Second)), reading(start.Add(time.Minute)))
	broker.Publish("line/b", reading(start), reading(start.Add(time.Second)), reading(start.Add(time.Minute)))
	for i, m := range results.Await(2)[:2] {
		expect(t, "result", resultOf(t, m), windowResult{start.Add(10 * time.Second).UTC(), "ab"[i : i+1], 2})
	}
	if rejects := g.Rejects(); len(rejects) != 1 || rejects[0].Reason != "wild timestamp" {
		t.Errorf("rejects: %+v", rejects)
	}
}

// eKuiper #1470, at a tenth of its times: without events, no window closed and no alarm came.
func TestIdleSourceClosesItsWindowAndRaisesOneAlarmAcrossKills(t *testing.T) {
	t.Parallel()
	g, broker := startRules(t, `
  counts: {from: line, to: out, steps: [window: {size: 1s, by: machine, select: {n: count()}}]}
  quiet: {from: line, to: out, steps: [silence: {for: 6s, by: machine}]}`, "")
	counts, alarms, start := broker.Subscribe("out/counts"), broker.Subscribe("out/quiet"), time.Now().Truncate(time.Second).UTC()
	broker.Publish("line/a", reading(start), reading(start.Add(400*time.Millisecond)))
	g.Await(received(2))
	g.Kill()
	g.Start()
	expect(t, "window", resultOf(t, counts.Await(1)[0]), windowResult{start.Add(time.Second), "a", 2})
	expect(t, "alarm", resultOf(t, alarms.Await(1)[0]), windowResult{start.Add(6400 * time.Millisecond), "a", 0})
	g.Kill()
	g.Start()
	// Another machine's alarm shows that the first has had the time to be repeated.
	broker.Publish("line/b", reading(start))
	status := g.Await(func(s engine.Status) error {
		if err := received(3)(s); err != nil || s.Pipelines[1].Steps[0].Held.Keys > 0 {
			return fmt.Errorf("the second alarm is still to come: %+v", s)
		}
		return nil
	})
	expect(t, "alarms", status.Pipelines[1].Emitted, 2)
}

// eKuiper's issues 4105 and 1150: a slow rule dropped messages, and nothing said which rule held the memory.
func TestLongWindowBesideAStuckSinkHoldsOnlyItsKeys(t *testing.T) {
	t.Parallel()
	const machines, readings = 10, 20_000
	release := make(chan struct{})
	stuck := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer stuck.Close()
	defer close(release)
	g, broker := startRules(t, `
  hourly: {from: line, to: out, steps: [window: {size: 1h, by: machine, select: {mean: mean(temperature)}}]}
  raw: {from: line, to: [out, slow]}`, fmt.Sprintf("slow: {type: http, url: %q}", stuck.URL))
	in, err := publisher.Dial(broker.Addr)
	check(t, err)
	defer in.Close()
	start := time.Now().Truncate(time.Hour)
	for i := range readings {
		check(t, in.Send(fmt.Sprint("line/m", i%machines), []byte(reading(start.Add(time.Duration(i)*time.Millisecond)))))
	}
	check(t, in.Flush())

	status := g.Await(func(s engine.Status) error { return atLeast("delivered", s.Sinks[0].Counts["delivered"], readings) })
	expect(t, "backlog of the stuck sink", status.Sinks[1].Backlog, readings)
	shown, err := g.Ask("status")
	check(t, err)
	if !regexp.MustCompile(`hourly +window +10 keys, 10 items +20,?000 `).MatchString(shown) {
		t.Errorf("the status does not show the window's state:\n%s", shown)
	}
}

func TestFieldsThatNeverArriveOrMeetRaiseWarnings(t *testing.T) {
	t.Parallel()
	g, broker := startRules(t, `
  typo: {from: line, to: out, steps: [trend: {when: temprature > 30, events: 3}]}
  apart: {from: line, to: out, steps: [rolling: {events: 9, set: {gain: "slope(temperature, flow)"}}]}`, "")
	broker.Publish("line/a", reading(time.Now()), fmt.Sprintf(`{"ts":%d,"flow":3}`, time.Now().UnixMilli()))
	g.Await(warned("pipeline typo, step 1 (trend)", `"temperature"`))
	g.Await(warned("pipeline apart, step 1 (rolling)", "lookup"))
}

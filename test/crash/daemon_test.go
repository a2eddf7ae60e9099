//go:build linux

package crash

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/web"
	"gateway/test/servers"
)

// Stop fails a test unless the gateway ends by itself, and well.
func TestStopWaitsForNoServer(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, "")
	network := servers.StartProxy(t, r.broker.Addr)
	r.WriteFile("gateway.yaml", r.expand(edit(forwarding, "BROKER", "tcp://"+network.Addr, "time: ts", "time: ts, timeout: 1h", "database: plant", "database: plant, timeout: 1h")))
	r.startSubscribed()
	r.await(func(s status) error { return expect(s.Sinks[0].Connected, "the sink is not connected") })
	r.front.Fail(servers.NeverAnswer)
	r.send(100, 0)
	r.awaitReceived()
	network.Hang(servers.ToServer | servers.ToClient)
	for _, state := range []string{"in the middle of a request", "while connecting"} {
		began := time.Now()
		r.Stop()
		t.Logf("a stop %s took %v", state, time.Since(began))
		r.Start()
		r.status()
	}
	r.sinkUp()
	network.Heal()
	r.Kill()
	r.Start()
	r.expectAllCollected(&sink)
}

func TestReloadOfAMistakeChangesNothing(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, counting)
	r.startSubscribed()
	r.send(5, 0)
	r.awaitDrained()
	r.WriteFile("gateway.yaml", r.expand(edit(counting, "count()", "cuont()")))
	r.Signal(syscall.SIGHUP)
	contains(t, r.awaitWarning("not reloaded"), "cuont")
	r.reload(edit(counting, "database: plant", "database: plant, measurement: changed"))
	r.send(1, 0)
	if s, lines := r.awaitDrained(), sink.take(); len(s.Warnings) > 0 || s.Sources[0].Outages > 0 || !strings.HasPrefix(lines[5], "changed") || !strings.Contains(lines[5], "total=6") {
		t.Errorf("delivered %v: %+v", lines, s)
	}
}

// Time passes for a window and a silence, one sink fails again and again, and somebody watches.
func TestIdleGatewayWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRigBefore(t, &collector{}, edit(forwarding, "to: [history]}", `to: [history, dead]}
  sums: {from: line, steps: [{window: {size: 1h, select: {n: count()}}}], to: [history]}
  quiet: {from: line, steps: [{silence: {for: 1h}}], to: [history]}`)+"  dead: {type: influxdb, url: \"http://"+servers.FreeAddr(t)+"\", database: plant}\n")
	r.startSubscribed()
	r.send(10, 0)
	r.await(func(s status) error { return expect(s.sink("delivered") == r.sent, "not all are delivered") })
	// The last delivery is stored a moment later.
	servers.Eventually(t, func() error {
		before := r.writeTimes()
		for range 6 {
			time.Sleep(time.Second)
			r.get("/metrics")
			if !maps.Equal(before, r.writeTimes()) {
				return fmt.Errorf("it has written: %v became %v", before, r.writeTimes())
			}
		}
		return nil
	})
}

func (r *rig) writeTimes() map[string]time.Time {
	times := map[string]time.Time{}
	must(r.t, filepath.WalkDir(r.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if info, gone := entry.Info(); gone == nil {
			times[path] = info.ModTime()
		}
		return err
	}))
	return times
}

var varying = regexp.MustCompile(`for [\dms]+|[\d.]+ [kMGT]B|, \d+ outages?`)

// steadyPartOf leaves out of a status what differs from run to run.
func steadyPartOf(text string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(text, "")), " ")
}

func TestStatusMetricsAndHealthAgree(t *testing.T) {
	t.Parallel()
	r := newRigBefore(t, &collector{}, edit(forwarding, "to: [history]}", `steps: [{filter: seq != 1}], to: [history]}
  sorted: {from: line, steps: [{reorder: {wait: 1h}}], to: [history]}
  pairs: {from: line, steps: [{window: {events: 2, select: {n: count()}}}], to: [history]}`))
	r.sinkDown()
	r.startSubscribed()
	r.send(3, 0)
	r.publish("plant/press", `[{"ts":1772323200004,"seq":4},{"ts":1772323200005,"seq":5}]`)
	r.publish("plant/press", `{"ts":`)
	r.sent += 2
	r.awaitReceived()
	warning := r.awaitWarning("down")

	_, metrics := r.get("/metrics")
	for _, line := range []string{
		`gateway_source_events_total{source="line",outcome="received",reason=""} 5`,
		`gateway_source_events_total{source="line",outcome="made",reason=""} 1`,
		`gateway_source_events_total{source="line",outcome="emitted",reason=""} 5`,
		`gateway_source_events_total{source="line",outcome="rejected",`,
		`gateway_step_events_total{pipeline="readings",step="1",type="filter",outcome="dropped",reason="filtered"} 1`,
		`gateway_step_events_total{pipeline="pairs",step="1",type="window",outcome="folded",reason=""} 5`,
		`gateway_step_events_total{pipeline="pairs",step="1",type="window",outcome="made",reason=""} 2`,
		`gateway_step_held_events{pipeline="sorted",step="1",type="reorder"} 5`,
		`gateway_sink_backlog{sink="history"} 6`,
		`gateway_warning{part="sink history",code="down"} 1`,
	} {
		contains(t, metrics, line)
	}
	contains(t, r.ask("status"), warning)
	contains(t, steadyPartOf(manualPage(t, "monitoring.md")), steadyPartOf(r.ask("status")))
	var health web.Health
	code, body := r.get("/healthz")
	if must(t, json.Unmarshal([]byte(body), &health)); code != http.StatusOK || health.Status != "warning" {
		t.Errorf("/healthz answers %d: %s", code, body)
	}
	contains(t, fmt.Sprint(health.Warnings), warning)
}

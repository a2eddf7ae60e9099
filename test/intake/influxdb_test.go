package intake

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gateway/internal/engine"
	"gateway/test/servers"
)

// These are faults that users have reported of other gateways, and that show only in the database.
func TestWhatInfluxDBHolds(t *testing.T) {
	t.Parallel()
	db := servers.StartInfluxDB(t)
	// While deaf is set, the database's answers are lost, so that what it has stored is sent again.
	var deaf atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: db.Addr})
	proxy.ModifyResponse = func(answer *http.Response) error {
		if deaf.Load() {
			answer.StatusCode = http.StatusServiceUnavailable
		}
		return nil
	}
	link := httptest.NewServer(proxy)
	t.Cleanup(link.Close)
	start := func(t *testing.T, source, sink string) (*servers.Mosquitto, *servers.Gateway) {
		broker := startBroker(t)
		return broker, startRelay(t, broker, `sources:
  in: {type: mqtt, url: "tcp://broker:1883", `+source+"}", fmt.Sprintf("{type: influxdb, url: %q, database: %s, %s}", link.URL, db.Database, sink))
	}
	await := func(t *testing.T, query, want string) {
		t.Helper()
		servers.Eventually(t, func() error {
			if got := fmt.Sprint(db.Query(query)); !strings.Contains(got, want) {
				return fmt.Errorf("%s gives %s, want %s", query, got, want)
			}
			return nil
		})
	}

	t.Run("bare numbers and texts", func(t *testing.T) {
		broker, _ := start(t, `topics: ["barn/#"]`, "measurement: barn")
		broker.Publish("barn/temp", "18")
		broker.Publish("barn/door", "half open")
		broker.Publish("barn/temp", "18.5")
		await(t, "SELECT sum(temp), last(door) FROM barn", "last:half open sum:36.5")
	})

	t.Run("a large id and a time in nanoseconds", func(t *testing.T) {
		broker, _ := start(t, "topics: [in], time: ts", "measurement: ids, tags: [id]")
		broker.Publish("in", `{"id":9007199254740993,"ts":1767225600123456789,"v":1}`)
		await(t, "SELECT v FROM ids GROUP BY id", "[map[id:9007199254740993 time:2026-01-01T00:00:00.123456789Z v:1]]")
	})

	t.Run("a field keeps one type", func(t *testing.T) {
		broker, g := start(t, "topics: [in]", "measurement: typed")
		broker.Publish("in", `{"t":20}`, `{"t":20.5}`, `{"t":"n/a"}`, `{"t":"error","u":1}`, `{"t":21}`)
		await(t, "SELECT count(t), sum(t), last(u) FROM typed", "count:3 last:1 sum:61.5")
		servers.Eventually(t, func() error {
			if got := fmt.Sprintf("%+v", g.Rejects()); !strings.Contains(got, `t is "n/a"`) || !strings.Contains(got, "types") {
				return fmt.Errorf("the rejects are %s", got)
			}
			return nil
		})
	})

	t.Run("NaN is counted and its neighbour stored", func(t *testing.T) {
		broker, g := start(t, "topics: [in]", "measurement: gaps")
		broker.Publish("in", `{"a":NaN,"b":4}`, `{"a":3,"b":6}`)
		await(t, "SELECT mean(*) FROM gaps", "mean_a:3 mean_b:5")
		g.Await(counted(func(s engine.Status) uint64 { return s.Sources[0].Counts["set aside: invalid value"] }, 1))
	})

	t.Run("a burst without times, sent twice", func(t *testing.T) {
		broker, g := start(t, "topics: [in]", "measurement: burst")
		deaf.Store(true)
		broker.Publish("in", slices.Repeat([]string{`{"v":1}`}, 100)...)
		await(t, "SELECT count(v) FROM burst", "count:")
		g.Kill()
		deaf.Store(false)
		g.Start()
		broker.Publish("in", `{"v":1000}`)
		await(t, "SELECT count(v), sum(v) FROM burst", "count:101 sum:1100 ")
	})
}

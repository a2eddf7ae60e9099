//go:build linux

// Package crash proves that the built gateway loses nothing and counts nothing
// twice. docs/guarantees.md has the commands for the long runs.
package crash

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/daemon"
	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/test/servers"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// epoch is the time of the first reading.
var epoch = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

// forwarding is a configuration that stores each reading. BROKER and SINK stand for addresses.
const forwarding = `web: {listen: "127.0.0.1:0"}
sources:
  line: {type: mqtt, url: "BROKER", topics: ["plant/{machine}"], time: ts}
pipelines:
  readings: {from: line, to: [history]}
sinks:
  history: {type: influxdb, url: "SINK", database: plant}
`

// rig is the gateway between a broker and a sink that can be made to fail.
type rig struct {
	*servers.Gateway
	t      testing.TB
	broker *servers.Mosquitto
	front  *servers.Front
	// db is nil where something else stands behind the front.
	db *servers.InfluxDB
	// sent is how many readings were published.
	sent int
}

// newRig starts Mosquitto and InfluxDB, and leaves the gateway stopped.
func newRig(t testing.TB, config string) *rig {
	t.Helper()
	db := servers.StartInfluxDB(t)
	r := newRigBefore(t, proxyTo(db), config)
	r.db = db
	return r
}

func newRigBefore(t testing.TB, sink http.Handler, config string, brokerSettings ...string) *rig {
	t.Helper()
	brokerSettings = append(brokerSettings, "max_queued_messages 0", "log_type subscribe", "log_type error")
	r := &rig{t: t, broker: servers.StartMosquitto(t, brokerSettings...), front: servers.StartFront(t, sink)}
	r.Gateway = servers.NewGateway(t, r.expand(config))
	return r
}

func proxyTo(db *servers.InfluxDB) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: db.Addr})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return proxy
}

func (r *rig) expand(config string) string {
	return strings.NewReplacer("BROKER", r.broker.URL, "SINK", r.front.URL).Replace(config)
}

// edit replaces parts of a configuration, given as old and new in turn.
func edit(config string, changes ...string) string {
	return strings.NewReplacer(changes...).Replace(config)
}

// reload returns once the gateway runs another configuration.
func (r *rig) reload(config string) {
	r.t.Helper()
	r.status() // it is far enough to handle the signal
	before := strings.Count(r.Log(), "reloaded ")
	r.WriteFile("gateway.yaml", r.expand(config))
	r.Signal(syscall.SIGHUP)
	servers.Eventually(r.t, func() error { return expect(strings.Count(r.Log(), "reloaded ") > before, "it has not reloaded") })
}

// startSubscribed starts the gateway for the first time, and returns once the broker keeps messages for it.
func (r *rig) startSubscribed() {
	r.t.Helper()
	r.Start()
	r.awaitSubscribed(1)
}

func (r *rig) awaitSubscribed(subscriptions int) {
	r.t.Helper()
	servers.Eventually(r.t, func() error {
		return expect(strings.Count(r.broker.Log(), " 1 plant/") >= subscriptions, "the gateway has not subscribed")
	})
}

// ask runs one of the gateway's commands against the daemon.
func (r *rig) ask(args ...string) string {
	r.t.Helper()
	out, err := r.Ask(args...)
	must(r.t, err)
	return out
}

// get returns the status and body of a page of the daemon's server.
func (r *rig) get(path string) (int, string) {
	r.t.Helper()
	target, err := daemon.ClientOf(r.DataDir)
	must(r.t, err)
	request, err := http.NewRequest(http.MethodGet, "http://"+target.Address+path, nil)
	must(r.t, err)
	request.Header.Set("Authorization", "Bearer "+target.Token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(r.t, err)
	return response.StatusCode, string(body)
}

// await returns the first status that check accepts.
func (r *rig) await(check func(status) error) status {
	r.t.Helper()
	return status{r.Await(func(s engine.Status) error {
		if err := check(status{s}); err != nil {
			return fmt.Errorf("%w, in %+v", err, s)
		}
		return nil
	})}
}

func (r *rig) status() status {
	r.t.Helper()
	return r.await(func(status) error { return nil })
}

// awaitWarning returns the text of a warning, once it is raised.
func (r *rig) awaitWarning(code string) string {
	r.t.Helper()
	return r.await(func(s status) error { return expect(s.warning(code) != "", "no warning %q", code) }).warning(code)
}

func (r *rig) awaitReceived() status {
	r.t.Helper()
	return r.await(func(s status) error { return expect(s.received() >= r.sent, "not all %d are received", r.sent) })
}

// awaitDrained waits until all that was sent is dealt with.
func (r *rig) awaitDrained() status {
	r.t.Helper()
	r.awaitReceived()
	return r.awaitNoBacklog()
}

func (r *rig) awaitNoBacklog() status {
	r.t.Helper()
	return r.await(func(s status) error {
		return expect(!s.Paused && !slices.ContainsFunc(s.Sinks, func(c engine.Connection) bool { return c.Backlog > 0 }), "there is a backlog")
	})
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func manualPage(t testing.TB, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(servers.Root(t), "docs", name))
	must(t, err)
	return string(page)
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %s", part, text)
	}
}

type status struct{ engine.Status }

func (s status) received() int { return int(s.Sources[0].Counts[ledger.Received]) }

// sink returns the first sink's count of an outcome, whatever the reason.
func (s status) sink(outcome string) int { return total(s.Sinks[0].Counts, outcome) }

func (s status) warning(code string) string {
	if i := slices.IndexFunc(s.Warnings, func(w health.Warning) bool { return w.Code == code }); i >= 0 {
		return s.Warnings[i].Text
	}
	return ""
}

func total(counts engine.Counts, outcomes ...string) int {
	return int(ledger.Total(counts, outcomes...))
}

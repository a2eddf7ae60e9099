package plant

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"gateway/aas"
	"gateway/internal/engine"
	"gateway/test/servers"
)

func TestASerialLineIsHandedOverAtAReload(t *testing.T) {
	t.Parallel()
	device := servers.StartModbus(t, map[int]servers.ModbusUnit{1: {Holding: map[int]uint16{0: 237, 1: 5}}})
	log := filepath.Join(t.TempDir(), "log.csv")
	config := func(settings string) string {
		return anyPort + fmt.Sprintf(`
sources: {meter: {type: modbus, url: %q, %s}}
pipelines: {all: {from: meter, to: log}}
sinks: {log: {type: file, path: %q, rotate: never}}`, device.RTU, settings, log)
	}
	gateway := servers.StartGateway(t, config("baud: 9600, fields: {temperature: {holding: 0, scale: 0.1}}"))
	awaitText(t, log, "Z,23.7\n")
	gateway.WriteFile("gateway.yaml", config("baud: 38400, fields: {state: {holding: 1}}"))
	gateway.Signal(syscall.SIGHUP)
	awaitText(t, log, "Z,,5\n")
	gateway.Stop()
}

func TestPolledReadingsReachAWebhookThatWasAway(t *testing.T) {
	t.Parallel()
	var polls, calls atomic.Int64
	received := filepath.Join(t.TempDir(), "received")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			n := min(polls.Add(1)/3, 2)
			fmt.Fprintf(w, `{"ts": %d, "oven": {"n": %d}}`, 1_700_000_000+n, n)
		case calls.Add(1) < 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			before, _ := os.ReadFile(received)
			body, _ := io.ReadAll(r.Body)
			_ = os.WriteFile(received, append(before, body...), 0o600)
		}
	}))
	defer server.Close()
	gateway := servers.StartGateway(t, anyPort+fmt.Sprintf(`
sources: {oven: {type: http, url: %[1]q, every: 20ms, time: ts}}
pipelines: {all: {from: oven, to: hook}}
sinks: {hook: {type: http, url: %[1]q}}`, server.URL))
	awaitText(t, received, `{"time":"2023-11-14T22:13:20Z","oven.n":0}{"time":"2023-11-14T22:13:21Z","oven.n":1}{"time":"2023-11-14T22:13:22Z","oven.n":2}`)
	gateway.Stop()
}

func TestAFileHoldsEachEventOnceAfterKills(t *testing.T) {
	t.Parallel()
	const rounds, each = 4, 1000
	dir := t.TempDir()
	in, err := os.Create(filepath.Join(dir, "in.jsonl"))
	must(t, err)
	defer in.Close()
	log := filepath.Join(dir, "log.jsonl")
	gateway := servers.NewGateway(t, anyPort+fmt.Sprintf(`
sources: {in: {type: file, path: %q}}
pipelines: {all: {from: in, to: log}}
sinks: {log: {type: file, path: %q, rotate: never}}`, in.Name(), log))
	var want strings.Builder
	for round := range rounds {
		for n := round * each; n < (round+1)*each; n++ {
			fmt.Fprintf(io.MultiWriter(in, &want), `{"time":"2024-01-01T%02d:%02d:%02dZ","n":%d}`+"\n", n/3600, n/60%60, n%60, n)
		}
		gateway.Start()
		awaitText(t, log, fmt.Sprintf(`"n":%d}`, (round+1)*each-1))
		gateway.Kill()
	}
	if got, _ := os.ReadFile(log); string(got) != want.String() {
		t.Errorf("the file has %d lines, and should be the %d that were read", strings.Count(string(got), "\n"), rounds*each)
	}
}

func TestALastingFaultIsCountedAtEachPollAndKeptOnce(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(aas.NewServer(&aas.Shell{ID: "urn:press", Submodels: []*aas.Submodel{
		{ID: "urn:p", IDShort: "Process", Elements: []aas.Element{aas.Property("Good", aas.Double, "1"), aas.Property("Broken", aas.Double, "abc")}},
	}}))
	defer server.Close()
	// The password in the URL must not make a reload take the source for a changed one.
	gateway := servers.StartGateway(t, anyPort+fmt.Sprintf(`
sources: {twin: {type: aas, url: "http://ada:sesame@%s", every: 20ms}}
pipelines: {all: {from: twin}}`, server.Listener.Addr()))
	awaitFaults := func(least uint64) (count uint64) {
		gateway.Await(func(s engine.Status) error {
			if count = s.Sources[0].Counts["set aside: invalid value"]; count < least {
				return fmt.Errorf("the counts are %v", s.Sources[0].Counts)
			}
			return nil
		})
		return count
	}
	before := awaitFaults(3)
	gateway.Signal(syscall.SIGHUP)
	awaitFaults(before + 25)
	rejects, err := exec.Command(servers.GatewayBinary(t), "rejects", "-c", gateway.ConfigPath).CombinedOutput()
	expect(t, "kept", fmt.Sprint(strings.Count(string(rejects), `"abc" is no usable`), err), "1 <nil>")
}

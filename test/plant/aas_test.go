package plant

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gateway/aas"
	"gateway/internal/engine"
	"gateway/test/servers"
)

func TestASlowTwinGetsTheNewestValuesAndTheServedOneOutlastsARestart(t *testing.T) {
	t.Parallel()
	const readings = 60_000
	shell := func(name string) *aas.Shell {
		return &aas.Shell{ID: "urn:" + name, IDShort: name, Submodels: []*aas.Submodel{
			{ID: name, IDShort: "Condition", Elements: []aas.Element{aas.Property("Strokes", aas.Long, "")}},
		}}
	}
	twins := aas.NewServer(shell("m0"), shell("m1"))
	var open atomic.Bool
	var outdated atomic.Int64
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !open.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if strokes, _ := twins.Get("m0", "Strokes").Integer(); 1000 < strokes && strokes < readings-1000 {
			outdated.Add(1)
		}
		time.Sleep(50 * time.Millisecond)
		twins.ServeHTTP(w, r)
	}))
	defer slow.Close()
	served := servers.FreeAddr(t)
	gateway := servers.NewGateway(t, anyPort+fmt.Sprintf(`
sources: {line: {type: file, path: line.csv}}
pipelines: {all: {from: line, to: [twins, own]}}
sinks:
  twins: {type: aas, url: "%s/shells/{machine}/submodels/Condition"}
  own: {type: aas_server, listen: %q}`, slow.URL, served))
	var rows strings.Builder
	for i := range readings {
		fmt.Fprintf(&rows, "m%d,%d\n", i%2, i)
	}
	gateway.WriteFile("line.csv", "machine,strokes\n"+rows.String())
	gateway.Start()
	// The other sink has all events only once they are in the buffer.
	gateway.Await(func(s engine.Status) error {
		if delivered := s.Sinks[1].Counts["delivered"]; delivered != readings {
			return fmt.Errorf("%d are delivered", delivered)
		}
		return nil
	})
	open.Store(true)
	gateway.Await(func(s engine.Status) error {
		if counts := s.Sinks[0].Counts; counts["delivered"]+counts["dropped: superseded"] != readings || counts["dropped: superseded"] == 0 || s.Sinks[1].Backlog > 0 {
			return fmt.Errorf("the sinks have %v", s.Sinks)
		}
		return nil
	})
	expect(t, "the twins", fmt.Sprint(twins.Get("m0", "Strokes"), twins.Get("m1", "Strokes")), "59998 59999")
	expect(t, "requests in the middle of the backlog", outdated.Load(), "0")

	gateway.Stop()
	gateway.Start()
	servers.Eventually(t, func() error {
		if printed := browse(t, "http://"+served, "all.strokes"); !strings.Contains(printed, "# xs:double, 59999") {
			return fmt.Errorf("the served shell has %s", printed)
		}
		return nil
	})
}

package examples

import (
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gateway/aas"
	"gateway/internal/engine"
	"gateway/test/servers"
)

func pumpFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(servers.Root(t), "examples", "pump", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestPumpMonitoringLosesNothingWhileInfluxDBIsAway(t *testing.T) {
	t.Parallel()
	broker, db := servers.StartMosquitto(t), servers.StartInfluxDB(t)
	twin := aas.NewServer(&aas.Shell{ID: "urn:pump", IDShort: "Pump", Submodels: []*aas.Submodel{{
		ID: "urn:pump:condition", IDShort: "Condition",
		Elements: []aas.Element{aas.Property("Fault", aas.Boolean, "false"), aas.Property("Flow", aas.Double, "")},
	}}})
	twins := httptest.NewServer(twin)
	t.Cleanup(twins.Close)
	g := servers.NewGateway(t, "web: {listen: \"127.0.0.1:0\"}\n"+pumpFile(t, "gateway.yaml"))
	g.Env = []string{"BROKER_URL=" + broker.URL, "INFLUX_URL=" + db.URL, "TWIN_URL=" + twins.URL + "/shells/Pump"}
	g.Start()
	await := func(what string, holds func(engine.Status) bool) {
		t.Helper()
		g.Await(func(status engine.Status) error {
			if !holds(status) {
				return fmt.Errorf("waiting until %s: %+v", what, status)
			}
			return nil
		})
	}
	twinShows := func(fault string, flow float64) func(engine.Status) bool {
		return func(engine.Status) bool {
			shown, _ := twin.Get("Condition", "Flow").Number()
			return twin.Get("Condition", "Fault").String() == fault && math.Abs(shown-flow) < 0.2
		}
	}
	readings := strings.Split(strings.TrimSpace(pumpFile(t, "rig.jsonl")), "\n")
	const topic, perMinute = "rig/p1/telemetry", 30

	await("the rig is heard", func(s engine.Status) bool { return s.Sources[0].Connected })
	broker.Publish(topic, readings[:5*perMinute+15]...)
	await("InfluxDB has five minutes", func(engine.Status) bool { return len(db.Query("SELECT * FROM minutes")) == 5 })

	db.Stop()
	broker.Publish(topic, readings[5*perMinute+15:14*perMinute+15]...)
	await("the twin shows the throttled valve", twinShows("true", 30))
	await("the outage is a warning", func(s engine.Status) bool {
		return s.Sinks[0].Backlog > 0 && strings.Contains(fmt.Sprint(s.Warnings), "history")
	})
	broker.Publish(topic, readings[14*perMinute+15:]...)
	await("the twin shows a sound pump", twinShows("false", 32))

	db.Start()
	await("InfluxDB has every whole minute", func(engine.Status) bool { return len(db.Query("SELECT * FROM minutes")) >= 19 })
	for _, row := range db.Query("SELECT * FROM minutes") {
		if flow, _ := row["mean_flow"].(float64); row["pump"] != "p1" || row["readings"] != float64(perMinute) || flow < 29.8 || flow > 32.2 {
			t.Errorf("a minute is %v", row)
		}
	}
	await("nothing waits", func(s engine.Status) bool {
		return s.Sources[0].Counts["received"] == uint64(len(readings)) && s.Sinks[0].Backlog == 0
	})
	var changes []string
	for _, row := range db.Query("SELECT fault FROM faults") {
		changes = append(changes, fmt.Sprint(row["time"].(string)[11:16], " ", row["fault"]))
	}
	if want := []string{"06:12 true", "06:15 false", "06:16 true", "06:18 false"}; !slices.Equal(changes, want) {
		t.Errorf("the alarm's changes are %q, want %q", changes, want)
	}
}

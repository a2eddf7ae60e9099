package daemon

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gateway/test/servers"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join(servers.Root(t), path))
	check(t, err)
	return string(data)
}

// runFirstConfiguration runs a page's, with a model of the repository under the name that it gives.
// VictoriaMetrics stands in for InfluxDB 2, which no package installs.
func runFirstConfiguration(t *testing.T, page, name, model string) (*servers.Mosquitto, *servers.VictoriaMetrics) {
	config := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, page))[1]
	broker, db := servers.StartMosquitto(t, logSubscriptions), servers.StartVictoriaMetrics(t)
	g := servers.NewGateway(t, anyPort+strings.NewReplacer("tcp://broker:1883", broker.URL, "http://influx:8086", db.URL).Replace(config))
	g.WriteFile(name, read(t, model))
	g.Env = []string{"INFLUX_TOKEN=token"}
	g.Start()
	awaitSubscribed(t, broker, "plant/+/telemetry", 1)
	return broker, db
}

func TestTheREADMEsConfigurationRuns(t *testing.T) {
	t.Parallel()
	broker, db := runFirstConfiguration(t, "README.md", "failure.h5", "ml/testdata/corpus/keras2_sequential_dense/model.h5")
	for range 10 {
		broker.Publish("plant/p7/telemetry", `{"temperature": 31, "mass_flow": 0.5}`)
	}
	// VictoriaMetrics keeps milliseconds, so it may give readings of one in any order.
	sorted := func(field string) (values []float64) {
		servers.Eventually(t, func() error {
			values = nil
			for _, series := range db.Export("overheating_" + field + `{machine="p7"}`) {
				values = append(values, series.Values...)
			}
			return atLeast("values of "+field, len(values), 10)
		})
		slices.Sort(values)
		return values
	}
	expect(t, "hot", sorted("hot"), "[0 0 0 0 0 0 0 0 0 1]")
	if risks := sorted("risk"); risks[0] != risks[9] || risks[0] < 0 || risks[0] > 1 {
		t.Errorf("equal readings have the risks %v", risks)
	}
}

func TestTheManualsModelPredictsIntoInfluxDB(t *testing.T) {
	message := regexp.MustCompile(`mosquitto_pub .* -t (\S+) -m '(.*)'`).FindStringSubmatch(read(t, "docs/models.md"))
	var keras struct{ Outputs []float64 }
	check(t, json.Unmarshal([]byte(read(t, "ml/testdata/exports/failure.keras.json")), &keras))

	broker, db := runFirstConfiguration(t, "docs/models.md", "failure.keras", "ml/testdata/exports/failure.keras")
	broker.Publish(message[1], message[2])

	var series []servers.Series
	servers.Eventually(t, func() error {
		series = db.Export(`press_risk{machine="p7"}`)
		return atLeast("series", len(series), 1)
	})
	if risks := series[0].Values; len(risks) != 1 || math.Abs(risks[0]-keras.Outputs[0]) > 1e-5 {
		t.Errorf("got the risks %v, and Keras gave %v", risks, keras.Outputs[0])
	}
}

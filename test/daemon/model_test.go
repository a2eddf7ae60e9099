package daemon

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gateway/test/servers"
)

// VictoriaMetrics stands in for InfluxDB 2, which no package installs.
func TestTheManualsModelPredictsIntoInfluxDB(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(filepath.Join(servers.Root(t), path))
		check(t, err)
		return string(data)
	}
	manual := read("docs/models.md")
	config := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual)[1]
	message := regexp.MustCompile(`mosquitto_pub .* -t (\S+) -m '(.*)'`).FindStringSubmatch(manual)
	var keras struct{ Outputs []float64 }
	check(t, json.Unmarshal([]byte(read("ml/testdata/exports/failure.keras.json")), &keras))

	broker, db := servers.StartMosquitto(t, logSubscriptions), servers.StartVictoriaMetrics(t)
	g := servers.NewGateway(t, anyPort+strings.NewReplacer("tcp://broker:1883", broker.URL, "http://influx:8086", db.URL).Replace(config))
	g.WriteFile("failure.keras", read("ml/testdata/exports/failure.keras"))
	g.Env = []string{"INFLUX_TOKEN=token"}
	g.Start()
	awaitSubscribed(t, broker, "plant/+/telemetry", 1)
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

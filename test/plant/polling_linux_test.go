package plant

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gateway/aas"
	"gateway/test/servers"
)

func BenchmarkPollingOPCUA(b *testing.B) {
	const nodes = 10_000
	var options servers.OPCUAOptions
	var fields strings.Builder
	for i := range nodes {
		id := fmt.Sprint("ns=2;s=Line.Sensor", i)
		options.Nodes = append(options.Nodes, servers.Node{ID: id, Type: "Double", Value: float64(i) / 7})
		fmt.Fprintf(&fields, "      sensor%d: %q\n", i, id)
	}
	measurePolls(b, nodes, fmt.Sprintf("type: opcua\n    url: %s\n    timeout: 1m\n    fields:\n%s", servers.StartOPCUA(b, options).URL, &fields))
}

func BenchmarkPollingAAS(b *testing.B) {
	const properties = 1000
	submodel := &aas.Submodel{ID: "urn:line", IDShort: "Line"}
	for i := range properties {
		submodel.Elements = append(submodel.Elements, aas.Property(fmt.Sprint("Sensor", i), aas.Double, fmt.Sprint(float64(i)/7)))
	}
	server := httptest.NewServer(aas.NewServer(&aas.Shell{ID: "urn:press", Submodels: []*aas.Submodel{submodel}}))
	defer server.Close()
	measurePolls(b, properties, "type: aas\n    url: "+server.URL+"/submodels/Line")
}

// measurePolls reports the whole daemon's CPU time for a poll each second, from
// the server through the buffer to an InfluxDB sink. One op is one poll.
func measurePolls(b *testing.B, values int, source string) {
	polls := make(chan int, 1000)
	influx := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for line := range bytes.Lines(body) {
			polls <- bytes.Count(line, []byte("="))
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	defer influx.Close()
	gateway := servers.StartGateway(b, anyPort+fmt.Sprintf(`
sources:
  plant:
    every: 1s
    %s
pipelines: {all: {from: plant, to: history}}
sinks: {history: {type: influxdb, url: %q, database: plant}}`, source, influx.URL))
	awaitPoll := func() {
		servers.Eventually(b, func() error {
			select {
			case stored := <-polls:
				expect(b, "values in a poll", stored, fmt.Sprint(values))
				return nil
			default:
				return fmt.Errorf("no poll has arrived:\n%s", gateway.Log())
			}
		})
	}
	awaitPoll()
	awaitPoll()
	before := gateway.Usage()
	for b.Loop() {
		awaitPoll()
	}
	usage := gateway.Usage().Since(before)
	b.ReportMetric(usage.CPU.Seconds()*1000/float64(b.N), "cpu-ms/poll")
	b.ReportMetric(float64(usage.DiskBytes)/1000/float64(b.N), "disk-kB/poll")
	b.ReportMetric(float64(usage.PeakRSS)/1e6, "peak-MB")
}

//go:build linux

package survey

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"gateway/aas"
	"gateway/internal/engine"
	"gateway/test/servers"
)

func nodeID(i int) string { return fmt.Sprint("ns=2;s=v", i) }

// fieldsOf spells a `fields` setting.
func fieldsOf(count int, address func(i int) string) string {
	fields := make([]string, count)
	for i := range fields {
		fields[i] = fmt.Sprintf("v%d: %s", i, address(i))
	}
	return "fields: {" + strings.Join(fields, ", ") + "}"
}

func opcuaSettings(b *testing.B, count int) string {
	nodes := make([]servers.Node, count)
	for i := range nodes {
		nodes[i] = servers.Node{ID: nodeID(i), Type: "Double", Value: 20.5}
	}
	server := servers.StartOPCUA(b, servers.OPCUAOptions{Nodes: nodes})
	return fmt.Sprintf("type: opcua, url: %q, %s", server.URL, fieldsOf(count, func(i int) string { return `"` + nodeID(i) + `"` }))
}

func aasSettings(b *testing.B, count int) string {
	process := &aas.Submodel{ID: "urn:process", IDShort: "Process"}
	for i := range count {
		process.Elements = append(process.Elements, aas.Property(fmt.Sprint("v", i), aas.Double, "20.5"))
	}
	server := httptest.NewServer(aas.NewServer(&aas.Shell{ID: "urn:press", IDShort: "Press", Submodels: []*aas.Submodel{process}}))
	b.Cleanup(server.Close)
	return fmt.Sprintf(`type: aas, url: "%s/submodels/Process"`, server.URL)
}

func modbusSettings(b *testing.B, count int) string {
	holding := map[int]uint16{}
	for i := range count {
		holding[i] = uint16(i)
	}
	server := servers.StartModbus(b, map[int]servers.ModbusUnit{1: {Holding: holding}})
	return fmt.Sprintf("type: modbus, url: %q, %s", server.TCP, fieldsOf(count, func(i int) string { return fmt.Sprintf("{holding: %d, type: int16}", i) }))
}

func httpSettings(b *testing.B, count int) string {
	return fmt.Sprintf("type: http, url: %q", serve(b, asJSON(&reading{values: make([]float64, count)})))
}

// BenchmarkSources counts a poll as one event.
func BenchmarkSources(b *testing.B) {
	const polls = 300
	for _, source := range []struct {
		name     string
		settings func(b *testing.B, values int) string
	}{{"opcua", opcuaSettings}, {"aas", aasSettings}, {"modbus", modbusSettings}, {"http", httpSettings}} {
		for _, values := range []int{10, 100} {
			b.Run(fmt.Sprint(source.name, "/", values), func(b *testing.B) {
				g := prepare(b, sizes[0], source.settings(b, values)+", every: 10ms", "", influxSink(b))
				g.Start()
				measure(b, g, awaitConnected(g), polls, func() {})
			})
		}
	}
	b.Run("file", func(b *testing.B) {
		s := sizes[1]
		g := prepare(b, s, fmt.Sprintf("type: file, time: ts, path: %q", s.file(b, "in.jsonl", "", asJSON)), "", influxSink(b))
		g.Start()
		measure(b, g, engine.Status{Sources: []engine.Connection{{}}}, s.events, func() {})
	})
}

func BenchmarkSinks(b *testing.B) {
	// Sinks that ask their server once for each event get fewer.
	const few = 3000
	s := sizes[0]
	for _, sink := range []struct {
		name     string
		events   int
		settings func(b *testing.B, broker string) string
	}{
		{"influxdb", s.events, func(b *testing.B, _ string) string { return influxSink(b) }},
		{"influxdb gzip", s.events, func(b *testing.B, _ string) string { return influxSink(b) + ", compress: true" }},
		{"mqtt", s.events, func(_ *testing.B, broker string) string { return fmt.Sprintf("type: mqtt, url: %q", broker) }},
		{"mqtt 3.1.1", s.events, func(_ *testing.B, broker string) string {
			return fmt.Sprintf("type: mqtt, url: %q, version: 3.1.1", broker)
		}},
		{"file jsonl", s.events, func(*testing.B, string) string { return "type: file, path: out.jsonl" }},
		{"file csv", s.events, func(*testing.B, string) string { return "type: file, path: out.csv" }},
		{"http batch", s.events, func(b *testing.B, _ string) string {
			return fmt.Sprintf("type: http, url: %q, batch: 1000", serve(b, nil))
		}},
		{"http", few, func(b *testing.B, _ string) string { return fmt.Sprintf("type: http, url: %q", serve(b, nil)) }},
		{"aas_server", s.events, func(b *testing.B, _ string) string { return "type: aas_server, listen: " + servers.FreeAddr(b) }},
		{"aas", s.events, func(b *testing.B, _ string) string { return aasSettings(b, s.fields) }},
		{"aas history", few, func(b *testing.B, _ string) string { return aasSettings(b, s.fields) + ", history: true" }},
		{"opcua", few, func(b *testing.B, _ string) string { return opcuaSettings(b, s.fields) + ", max_age: 1h" }},
	} {
		b.Run(sink.name, func(b *testing.B) {
			s.events = sink.events
			throughDaemon(b, s, asJSON, "time: ts", "", func(broker string) string { return sink.settings(b, broker) })
		})
	}
}

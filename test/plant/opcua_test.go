package plant

import (
	"fmt"
	"path/filepath"
	"testing"

	"gateway/test/servers"
)

// A subscription drives a command, across a restart of the PLC and up to the gateway's stop.
func TestAnInterlockOverOPCUA(t *testing.T) {
	t.Parallel()
	const pressure, enable = "ns=2;s=Pressure", "ns=2;s=Enable"
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{
		{ID: pressure, Type: "Float", Value: 180}, {ID: enable, Type: "Boolean", Value: false},
	}})
	log := filepath.Join(t.TempDir(), "log.jsonl")
	gateway := servers.StartGateway(t, anyPort+fmt.Sprintf(`
sources:
  plc: {type: opcua, url: %[1]q, subscribe: true, every: 50ms, fields: {pressure: /Pressure}}
pipelines:
  interlock: {from: plc, steps: [{set: {enable: pressure < 200}}], to: [log, press]}
sinks:
  log: {type: file, path: %[2]q}
  press: {type: opcua, url: %[1]q, fields: {enable: /Enable}, safe: {enable: false}, max_age: 5m}`, plc.URL, log))
	awaitEnable := func(want bool) {
		t.Helper()
		servers.Eventually(t, func() error {
			if got := plc.Value(enable); got != want {
				return fmt.Errorf("the PLC's Enable is %v", got)
			}
			return nil
		})
	}
	awaitEnable(true)
	plc.Set(pressure, 210.5)
	awaitEnable(false)

	plc.Kill()
	plc.Set(pressure, 190.5)
	plc.Start()
	awaitText(t, log, `"pressure":190.5,"enable":true}`)
	awaitEnable(true)

	gateway.Stop()
	expect(t, "after the stop", plc.Value(enable), "false")
}

package examples

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gateway/aas"
	"gateway/internal/event"
	"gateway/test/servers"
)

// millReadings are what the models of examples/failure-prediction are fed with.
type millReadings struct {
	Quality                           string
	Air, Process, Speed, Torque, Wear float64
}

type millResult struct {
	millReadings
	Network, Trees float64
}

// trained returns the predictions of Keras and XGBoost themselves.
func (d desk) trained() (results []millResult) {
	for line := range strings.Lines(d.read("risk.expected.jsonl")) {
		var result millResult
		d.check(json.Unmarshal([]byte(line), &result))
		results = append(results, result)
	}
	return results
}

// mill is a PLC and a twin, and the box that reads them.
type mill struct {
	desk
	plc   *servers.OPCUA
	twin  *aas.Server
	heard *servers.Subscriber
}

func (r millReadings) nodes() (nodes []servers.Node) {
	for name, value := range map[string]float64{"ProcessTemperature": r.Process, "Speed": r.Speed, "Torque": r.Torque, "ToolWear": r.Wear} {
		nodes = append(nodes, servers.Node{ID: "ns=2;s=Mill." + name, Type: "Double", Value: value})
	}
	return nodes
}

func (d desk) enrol(name string, broker *servers.Mosquitto) *mill {
	m := &mill{desk: d, heard: broker.Subscribe("mills/" + name + "/risk")}
	m.plc = servers.StartOPCUA(d.t, servers.OPCUAOptions{Nodes: millReadings{}.nodes()})
	m.twin = aas.NewServer(&aas.Shell{ID: "urn:" + name, IDShort: "Mill", Submodels: []*aas.Submodel{{
		ID: "urn:" + name + ":conditions", IDShort: "Conditions",
		Elements: []aas.Element{aas.Property("AirTemperature", aas.Double, ""), aas.Property("ProductQuality", aas.String, "")},
	}}})
	twins := httptest.NewServer(m.twin)
	d.t.Cleanup(twins.Close)
	status := broker.Subscribe("gateway/" + name + "/status")
	box := servers.NewGateway(d.t, anyPort)
	box.WriteFile("keys/ada.pub", d.read("ada.pub"))
	box.WriteFile("remote.yaml", fmt.Sprintf("{name: %s, groups: [mills], url: %[2]q, variables: {BROKER_URL: %[2]q, PLC_URL: %q, TWIN_URL: %q}}",
		name, broker.URL, m.plc.URL, twins.URL+"/shells/Mill"))
	box.Start()
	status.Await(1)
	return m
}

// predict sets the mill's readings, and returns the box's result for them.
func (m *mill) predict(r millReadings) (result millResult) {
	m.check(m.twin.Set("Conditions", "AirTemperature", event.Float(r.Air)))
	m.check(m.twin.Set("Conditions", "ProductQuality", event.Text(r.Quality)))
	for _, node := range r.nodes() {
		m.plc.SetNode(node)
	}
	servers.Eventually(m.t, func() error {
		for _, message := range m.heard.Messages() {
			result = millResult{}
			if m.check(json.Unmarshal([]byte(message.Payload), &result)); result.millReadings == r {
				return nil
			}
		}
		return fmt.Errorf("no result for %v; the last is %v", r, result)
	})
	return result
}

func TestFailurePredictionIsPreparedBeforeItsModelsExist(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "failure-prediction")
	for _, trained := range []string{"failure.keras", "failure.onnx", "order.json"} {
		d.check(os.Remove(filepath.Join(d.dir, trained)))
	}
	d.run("replay -c gateway.yaml --show features --input plc=plc.csv --input twin=twin.csv --format csv",
		"time,process,speed,torque,wear,failed,air,quality,power,warming,grade\n2026-03-02T06:00:00Z,308.3,1415,50.9,0,0,295.5,H,7542.28")
}

func TestFailurePredictionNoticesAWrongOrderOfInputs(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "failure-prediction")
	d.run("test .", "risk (300 results)")
	d.write("order.json", strings.Replace(d.read("order.json"), `"air", "process"`, `"process", "air"`, 1))
	if output, err := d.try("test ."); err == nil || !strings.Contains(output, "300 expected; the first to differ has") {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestFailurePredictionOnTwoBoxesEqualsTraining(t *testing.T) {
	t.Parallel()
	d, broker := newDesk(t, "failure-prediction"), servers.StartMosquitto(t)
	d.write("gateway.yaml", anyPort+d.read("gateway.yaml"))
	d.run("remote keygen ada", "ada.pub")
	push := "remote push . --group mills --canary 1 --trial 300ms --key ada.key --broker " + broker.URL
	order := d.read("order.json")
	d.write("order.json", strings.Replace(order, `"air", `, "", 1))
	if output, err := d.try(push); err == nil || !strings.Contains(output, "takes 8 inputs, but is given 7") || strings.Contains(output, "Sent") {
		t.Errorf("the mistake was not found before sending: %v:\n%s", err, output)
	}
	d.write("order.json", order)
	mills := []*mill{d.enrol("mill-1", broker), d.enrol("mill-2", broker)}
	d.run(push, "Done: 2 applied")

	trained := d.trained()
	slices.SortFunc(trained, func(a, b millResult) int { return cmp.Compare(a.Network, b.Network) })
	for i, rank := range []int{0, 150, 220, 240, 260, 299} { // from the least risk to the greatest
		want := trained[rank]
		got := mills[i%len(mills)].predict(want.millReadings)
		if math.Abs(got.Network/want.Network-1) > 1e-3 || math.Abs(got.Trees/want.Trees-1) > 1e-5 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

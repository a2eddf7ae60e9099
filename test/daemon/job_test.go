package daemon

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/aas"
	"gateway/internal/engine"
	"gateway/internal/event"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

const mainJob = anyPort + `
sources:
  line: {type: mqtt, url: ${BROKER}, topics: ["plant/{machine}/telemetry"], time: ts}
  plc: {type: opcua, url: ${PLC}, every: 100ms, fields: {temperature: "ns=2;s=Press.Temperature"}}
  twin: {type: aas, url: ${TWINS}/shells/%s, every: 100ms, fields: {mass_flow: Process.Inlet.MassFlow}}
pipelines:
  press:
    from: line
    steps:
      - lookup: {from: plc}
      - lookup: {from: twin}
      - trend: {when: force > 30, events: 3, by: machine, as: hot}
      - model: {file: %s, inputs: [temperature, mass_flow], as: risk}
    to: [history, condition]
  minutes:
    from: line
    steps:
      - window: {size: 2m, by: machine, select: {n: count(), force: mean(force)}}
    to: history
sinks:
  history: {type: influxdb, url: ${INFLUX}, database: %s}
  condition: {type: aas, url: ${TWINS}/submodels/%s, fields: {risk: FailureRisk, hot: Overheating}}
`

// The gateway starts with every server down.
func TestMainJob(t *testing.T) {
	t.Parallel()
	model := filepath.Join(servers.Root(t), "ml/testdata/corpus/keras2_sequential_dense")
	inputs, risks := referenceOf(t, model)
	const node = "ns=2;s=Press.Temperature"
	broker, db := servers.NewMosquitto(t, logSubscriptions), servers.NewInfluxDB(t)
	plc := servers.NewOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{{ID: node, Type: "Double", Value: 0}}})
	twinsAddr, twins := servers.FreeAddr(t), aas.NewServer(&aas.Shell{ID: "urn:press", IDShort: "Press", Submodels: []*aas.Submodel{
		{ID: "urn:process", IDShort: "Process", Elements: []aas.Element{aas.Collection("Inlet", aas.Property("MassFlow", aas.Double, "0"))}},
		{ID: "urn:condition", IDShort: "Condition", Elements: []aas.Element{
			aas.Property("FailureRisk", aas.Double, "-1"), aas.Property("Overheating", aas.Boolean, "false"),
		}},
	}})
	g := servers.NewGateway(t, fmt.Sprintf(mainJob, aas.EncodeID("urn:press"), model+"/model.h5", db.Database, aas.EncodeID("urn:condition")))
	g.Env = []string{"BROKER=" + broker.URL, "PLC=" + plc.URL, "TWINS=http://" + twinsAddr, "INFLUX=" + db.URL}
	g.Start()
	for _, part := range []string{"source line", "source plc", "source twin", "sink history", "sink condition"} {
		g.Await(warned(part, "down"))
	}
	broker.Start()
	db.Start()
	plc.Start()
	serve(t, twinsAddr, twins)
	g.Await(allUp)
	awaitSubscribed(t, broker, "plant/+/telemetry", 1)

	start := time.Now().Add(-time.Hour).Truncate(2 * time.Minute).Unix()
	forces := []float64{31, 32, 33, 10, 40, 41, 42}
	for i, force := range forces {
		plc.Set(node, inputs[i][0])
		check(t, twins.Set("Process", "Inlet.MassFlow", event.Float(inputs[i][1])))
		awaitFreshPolls(g)
		broker.Publish("plant/p1/telemetry", `{"ts": broken`, fmt.Sprintf(`{"ts":%d,"force":%v}`, start+int64(i)*30, force))
		g.Await(received(uint64(2 * (i + 1))))
	}

	for i, row := range awaitRows(t, db, "SELECT * FROM press WHERE machine = 'p1'", len(forces)) {
		expect(t, "force", row["force"], forces[i])
		expect(t, fmt.Sprint("trend of reading ", i), row["hot"], i == 2 || i == 6)
		if risk, _ := row["risk"].(float64); math.Abs(risk-risks[i]) > 1e-4 || row["risk"] == nil {
			t.Errorf("reading %d: risk %v, want %v", i, row["risk"], risks[i])
		}
	}
	servers.Eventually(t, func() error {
		risk, _ := twins.Get("Condition", "FailureRisk").Number()
		if hot := twins.Get("Condition", "Overheating"); !hot.True() || math.Abs(risk-risks[len(forces)-1]) > 1e-4 {
			return fmt.Errorf("the twin has risk %v and overheating %v", risk, hot)
		}
		return nil
	})
	broker.Publish("plant/p1/telemetry", fmt.Sprintf(`{"ts":%d}`, start+300), fmt.Sprintf(`{"ts":%d}`, start+301))
	windows := awaitRows(t, db, "SELECT n, force FROM minutes WHERE machine = 'p1' LIMIT 2", 2)
	for i, want := range []string{"4 26.5", "3 41"} {
		expect(t, "window", fmt.Sprint(windows[i]["n"], " ", windows[i]["force"]), want)
		expect(t, "its end", windows[i]["time"], time.Unix(start+120*int64(i+1), 0).UTC().Format(time.RFC3339))
	}
	expect(t, "rejects", len(g.Rejects()), len(forces))
	g.Stop()
}

func referenceOf(t *testing.T, model string) (inputs [][]float64, outputs []float64) {
	var cases struct {
		Inputs  [][]float64
		Outputs []float64
	}
	text, err := os.ReadFile(filepath.Join(model, "cases.json"))
	check(t, err)
	check(t, json.Unmarshal(text, &cases))
	return cases.Inputs, cases.Outputs
}

func serve(t *testing.T, addr string, handler http.Handler) {
	listener, err := net.Listen("tcp", addr)
	check(t, err)
	server := &http.Server{Handler: handler}
	go server.Serve(listener) //nolint:errcheck // it returns only once it is closed
	t.Cleanup(func() { server.Close() })
}

// awaitFreshPolls waits until each polled source has begun and finished a poll.
func awaitFreshPolls(g *servers.Gateway) {
	before := g.Await(allUp)
	g.Await(func(s engine.Status) error {
		for i := 1; i < len(s.Sources); i++ {
			if err := atLeast("polls", s.Sources[i].Counts["received"], before.Sources[i].Counts["received"]+2); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestHourlyMeansOfRealData(t *testing.T) {
	t.Parallel()
	file, err := os.Open(servers.Shared(t, "data/nab/machine_temperature_system_failure.csv"))
	check(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	check(t, err)
	broker, db := servers.StartMosquitto(t, logSubscriptions, "max_queued_messages 0"), servers.StartInfluxDB(t)
	g := servers.StartGateway(t, fmt.Sprintf(anyPort+`
sources:
  machine: {type: mqtt, url: %q, topics: [nab], time: timestamp}
pipelines:
  hourly: {from: machine, steps: [{window: {size: 1h, select: {mean: mean(value), n: count()}}}], to: history}
sinks:
  history: {type: influxdb, url: %q, database: %s}
`, broker.URL, db.URL, db.Database))
	awaitSubscribed(t, broker, "nab", 1)

	var messages []string
	sums, counts := map[string]float64{}, map[string]float64{}
	for _, row := range rows[1:] {
		at, err := time.Parse(time.DateTime, row[0])
		check(t, err)
		value, err := strconv.ParseFloat(row[1], 64)
		check(t, err)
		end := at.Truncate(time.Hour).Add(time.Hour).Format(time.RFC3339)
		sums[end], counts[end] = sums[end]+value, counts[end]+1
		messages = append(messages, fmt.Sprintf(`{"timestamp":%q,"value":%s}`, row[0], row[1]))
	}
	broker.Publish("nab", messages...)

	// The last hour is still open.
	hours := awaitRows(t, db, "SELECT * FROM hourly", len(sums)-1)
	expect(t, "hours", len(hours), len(sums)-1)
	for _, hour := range hours {
		end := hour["time"].(string)
		if want := sums[end] / counts[end]; hour["n"] != counts[end] || math.Abs(hour["mean"].(float64)-want) > 1e-9*want {
			t.Errorf("%v: want the mean %v of %v readings", hour, want, counts[end])
		}
	}
	expect(t, "rejects", g.Rejects(), "[]")
}

func TestKillsAndAnOutageLoseNothing(t *testing.T) {
	t.Parallel()
	const kills, machines, perKill = 8, 5, 1500
	broker, db := servers.StartMosquitto(t, logSubscriptions, "max_queued_messages 0"), servers.StartInfluxDB(t)
	g := servers.StartGateway(t, fmt.Sprintf(anyPort+`
sources:
  line: {type: mqtt, url: %q, topics: ["line/{machine}"], time: ts}
pipelines:
  raw: {from: line, to: history}
  counts: {from: line, steps: [{window: {size: 1s, by: machine, select: {n: count()}}}], to: history}
sinks:
  history: {type: influxdb, url: %q, database: %s}
`, broker.URL, db.URL, db.Database))
	awaitSubscribed(t, broker, "line/+", 1)
	out, err := publisher.Dial(broker.Addr)
	check(t, err)
	defer out.Close()

	random, start, sent := rand.New(rand.NewPCG(1, 2)), time.Now().UnixMilli(), 0
	for round := range kills {
		switch round {
		case 2:
			db.Stop()
		case 6:
			db.Start()
		}
		killAt := random.IntN(perKill)
		for i := range perKill {
			check(t, out.Send(fmt.Sprint("line/m", sent%machines), fmt.Appendf(nil, `{"ts":%d,"seq":%d}`, start+int64(sent), sent)))
			if sent++; i%10 == 0 {
				check(t, out.Flush())
				time.Sleep(5 * time.Millisecond)
			}
			if i == killAt {
				g.Kill()
				g.Start()
			}
		}
	}
	check(t, out.Flush())

	for _, query := range []string{"SELECT count(seq) AS n FROM raw", "SELECT sum(n) AS n FROM counts"} {
		servers.Eventually(t, func() error {
			if rows := db.Query(query); len(rows) != 1 || rows[0]["n"] != float64(sent) {
				return fmt.Errorf("%s: %v, want %d", query, rows, sent)
			}
			return nil
		})
	}
	expect(t, "events", g.Await(allUp).Sources[0].Counts["emitted"], sent)
}

// Two thousand unusable messages must not stall the one after them.
func TestUnusableMessagesAreCountedAndBlockNothing(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t, logSubscriptions, "max_queued_messages 0")
	results := broker.Subscribe("out")
	g := servers.StartGateway(t, relay(broker.URL, "topics: [in], format: json, version: 3.1.1"))
	awaitSubscribed(t, broker, "in", 1)
	broker.Publish("in", strings.Fields(strings.Repeat("??? ", 2000))...)
	broker.Publish("in", `{"big":"`+strings.Repeat("x", 20<<20)+`"}`, `{"v":1}`)
	expect(t, "result", valuesOf(results.Await(1)), `["v":1}]`)

	g.Kill()
	g.Start()
	counts := g.Await(allUp).Sources[0].Counts
	var rejected uint64
	for outcome, count := range counts {
		if strings.HasPrefix(outcome, "rejected: ") {
			rejected += count
		}
	}
	expect(t, fmt.Sprint("rejected, of ", counts), rejected, 2001)
	rejects := g.Rejects()
	expect(t, "kept", len(rejects), 1000)
	expect(t, "evidence", rejects[0].Evidence, "???")
	expect(t, "last reason", rejects[len(rejects)-1].Reason, "too large")
}

package servers_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/gopcua/opcua"
	"github.com/gopcua/opcua/ua"

	"gateway/test/servers"
)

func refuses(t *testing.T, addr string) {
	t.Helper()
	if conn, err := net.Dial("tcp", addr); err == nil {
		conn.Close()
		t.Fatalf("%s accepts connections while its server is stopped", addr)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func write(t *testing.T, url, lines string) {
	t.Helper()
	response, err := http.Post(url, "text/plain", strings.NewReader(lines))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, response.StatusCode, http.StatusNoContent)
}

func TestMosquittoKeepsSessionsAcrossARestart(t *testing.T) {
	t.Parallel()
	broker := servers.NewMosquitto(t, "max_queued_messages 0")
	refuses(t, broker.Addr)
	broker.Start()
	broker.PublishRetained("plant/state", "on")
	subscriber := broker.Subscribe("plant/#")
	equal(t, subscriber.Await(1), []servers.Message{{Topic: "plant/state", Payload: "on", QoS: 1, Retained: true}})

	broker.Stop()
	refuses(t, broker.Addr)
	broker.Start()
	payloads := make([]string, 20_000) // More than the publisher keeps in flight.
	for i := range payloads {
		payloads[i] = strconv.Itoa(i)
	}
	broker.Publish("plant/count", payloads...)
	var got []string
	servers.Eventually(t, func() error {
		got = nil
		for _, m := range subscriber.Messages() {
			if m.Topic == "plant/count" { // The retained message may have come twice.
				got = append(got, m.Payload)
			}
		}
		if len(got) < len(payloads) {
			return fmt.Errorf("received %d messages", len(got))
		}
		return nil
	})
	equal(t, got, payloads)
}

func TestInfluxDBKeepsPointsAcrossARestart(t *testing.T) {
	t.Parallel()
	db := servers.StartInfluxDB(t)
	write(t, db.URL+"/write?db="+db.Database, "press,machine=a force=1.5 1000000000\npress,machine=b ok=true 2000000000")
	db.Stop()
	refuses(t, db.Addr)
	db.Start()
	equal(t, db.Query("SELECT * FROM press GROUP BY machine"), []servers.Row{
		{"time": "1970-01-01T00:00:01Z", "machine": "a", "force": 1.5},
		{"time": "1970-01-01T00:00:02Z", "machine": "b", "ok": true},
	})
}

func TestVictoriaMetricsStoresVersion2Writes(t *testing.T) {
	t.Parallel()
	db := servers.StartVictoriaMetrics(t)
	write(t, db.URL+"/api/v2/write?org=o&bucket=b", "press,machine=a force=1.5 1700000000000000000")
	servers.Eventually(t, func() error {
		if len(db.Export("press_force")) == 0 {
			return errors.New("no series")
		}
		return nil
	})
	db.Stop()
	db.Start()
	equal(t, db.Export("press_force"), []servers.Series{{
		Labels: map[string]string{"__name__": "press_force", "machine": "a"},
		Values: []float64{1.5},
		Millis: []int64{1700000000000},
	}})
}

func readNodes(t *testing.T, url string, ids ...string) ([]*ua.DataValue, error) {
	t.Helper()
	client, err := opcua.NewClient(url, opcua.AutoReconnect(false))
	if err == nil {
		err = client.Connect(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close(context.Background())
	request := &ua.ReadRequest{}
	for _, id := range ids {
		request.NodesToRead = append(request.NodesToRead, &ua.ReadValueID{NodeID: ua.MustParseNodeID(id)})
	}
	response, err := client.Read(t.Context(), request)
	if err != nil {
		return nil, err
	}
	return response.Results, nil
}

func TestOPCUAServesWhatTheTestSets(t *testing.T) {
	t.Parallel()
	const pressure, counts, state, limit = "ns=2;s=Press.Pressure", "ns=2;i=7", "ns=2;s=State", "i=11705"
	server := servers.StartOPCUA(t, servers.OPCUAOptions{MaxNodesPerRead: 4, Nodes: []servers.Node{
		{ID: pressure, Type: "Double", Value: 3},
		{ID: counts, Type: "Int16", Value: []int{1, 2}},
		{ID: state, Type: "String", Value: "idle"},
	}})
	server.Set(pressure, nil)
	server.Set(pressure, 4.5)
	server.SetNode(servers.Node{ID: state, Status: "BadSensorFailure"})
	check := func() {
		values, err := readNodes(t, server.URL, pressure, counts, state, limit)
		equal(t, err, nil)
		equal(t, values[0].Value.Value(), 4.5)
		equal(t, values[1].Value.Value(), []int16{1, 2})
		equal(t, values[2].Status, ua.StatusBadSensorFailure)
		equal(t, values[3].Value.Value(), uint32(4))
		equal(t, server.Value(pressure), 4.5)
	}
	check()
	server.Stop()
	refuses(t, server.Addr)
	server.Start()
	check()
	server.Set(state, "running")
	equal(t, server.Value(state), "running")
	if _, err := readNodes(t, server.URL, limit, limit, limit, limit, limit); !errors.Is(err, ua.StatusBadTooManyOperations) {
		t.Fatalf("a read past the limit gave %v", err)
	}
}

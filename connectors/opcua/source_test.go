package opcua

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/internal/event"
	"gateway/test/servers"
)

var (
	expect          = connectortest.Expect
	point           = connectortest.Output
	newYear         = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	describeMessage = connectortest.Describe
)

func variable(name, kind string, value any) servers.Node {
	return servers.Node{ID: "ns=2;s=" + name, Type: kind, Value: value, SourceTime: newYear}
}

// fields reads each node of that name into a field of that name.
func fields(names ...string) string {
	text := "fields:"
	for _, name := range names {
		text += fmt.Sprintf("\n  %s: ns=2;s=%[1]s", name)
	}
	return text + "\n"
}

func sourceAt(t testing.TB, env connectors.Env, url, more string) connectors.Live {
	return connectortest.Source(t, Source, env, "url: %s\n%s", url, more)
}

// first returns a source's first message, or its error.
func first(t *testing.T, source connectors.Live) string {
	t.Helper()
	messages, err := connectortest.Read(t, source, 1)
	if err != nil {
		return "error: " + err.Error()
	}
	return describeMessage(messages[0])
}

func TestReading(t *testing.T) {
	t.Parallel()
	broken, doubtful := variable("broken", "Double", 1), variable("doubtful", "Double", 2)
	broken.Status, doubtful.Status = "BadSensorFailure", "UncertainSensorNotAccurate"
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{
		variable("a", "Double", "NaN"), variable("b", "Double", 4), variable("real", "Float", 0.1), variable("big", "UInt64", uint64(1<<53+1)),
		variable("on", "Boolean", true), variable("lot", "String", "007"), variable("at", "DateTime", newYear), variable("label", "LocalizedText", "Press"),
		variable("zones", "Int16", []int{1, -2}), variable("bytes", "Byte", []int{1, 2}), broken, doubtful,
		variable("wave", "Byte", make([]int, 70_000)),
	}})
	for settings, want := range map[string]string{
		fields("a", "b"): "b=4 !invalid value: a at ns=2;s=a: it reads NaN",
		fields("real", "big", "on", "lot", "at", "label", "zones", "bytes"):              `real=0.1 big=9007199254740993 on=true lot="007" at="2026-01-01T00:00:00Z" label="Press" zones=[1,-2] bytes=[1,2]`,
		fields("broken", "doubtful") + "status: true":                                    `broken.status="BadSensorFailure" doubtful=2 doubtful.status="UncertainSensorNotAccurate" !bad status: broken at …BadSensorFailure…`,
		"fields: {x: 'nsu=" + servers.OPCUANamespace + ";s=b', y: /b, z: 'Objects/2:b'}": "x=4 y=4 z=4",
		"fields: {x: /b, y: /labbel, z: 'nsu=urn:gateway:tset;i=1'}":                     `x=4 !unknown node: y at /labbel: …did you mean "label"? !unknown node: …did you mean "urn:gateway:test"?`,
		"fields: {x: /b, y: i=2256}":                                                     "x=4 !unsupported type: …",
		fields("wave", "b"):                                                              "wave=[0,0,…,0] b=4",
		fields("nope"):                                                                   "error: nope at ns=2;s=nope: BadNodeIDUnknown…",
	} {
		for _, mode := range []string{"", "\nsubscribe: true\nevery: 50ms"} {
			expect(t, settings+mode, first(t, sourceAt(t, connectors.Env{}, plc.URL, settings+mode)), want)
		}
	}
}

func TestRequestsAreSplitToTheServersLimit(t *testing.T) {
	t.Parallel()
	options, names := servers.OPCUAOptions{MaxNodesPerRead: 100}, []string{"unknown"}
	for i := range 249 {
		names = append(names, fmt.Sprint("n", i))
		options.Nodes = append(options.Nodes, variable(names[i+1], "Int32", i))
	}
	plc := servers.StartOPCUA(t, options)
	env, board := connectortest.Watched()
	live := sourceAt(t, env, plc.URL, fields(names...))
	messages, err := connectortest.Read(t, live, 1)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "values and faults", fmt.Sprint(len(messages[0].Event.Fields), messages[0].Faults), "249 [{unknown node unknown at ns=2;s=unknown: BadNodeIDUnknown (…)}]")
	expect(t, "warnings", board.Warnings(), "…1 of 250 nodes are unknown…")
	const keepAlive = "read 1\n"
	expect(t, "requests", strings.ReplaceAll(plc.Log(), keepAlive, ""), "…read 5\nread 100\nread 100\nread 50\n…")

	session, err := live.(*source).server.connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer session.close()
	expect(t, "the declared limit", session.perRead, "100")
	session.perRead = largestRequest
	results, err := session.read(t.Context(), slices.Repeat(values(objects), 250))
	expect(t, "with a limit that is not declared", fmt.Sprint(len(results), err), "250 <nil>")
}

func TestSourceTimestamps(t *testing.T) {
	t.Parallel()
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{variable("v", "Double", 1), variable("lot", "String", "A")}})
	set := func(name string, value any, second int) {
		plc.SetNode(servers.Node{ID: "ns=2;s=" + name, Value: value, SourceTime: newYear.Add(time.Duration(second) * time.Second)})
	}
	for settings, c := range map[string]struct {
		change func()
		want   string
	}{
		"time: source":                 {func() { set("v", 2, 1) }, `0 v=1 lot="A"|1 v=2 lot="A"`},
		"subscribe: true":              {func() { set("v", 2, 1); set("v", 3, 2); set("lot", "B", 3) }, `0 v=1 lot="A"|1 v=2 lot="A"|2 v=3 lot="A"|3 v=3 lot="B"`},
		"subscribe: true\ndeadband: 5": {func() { set("v", 2, 1); set("v", 9, 2); set("lot", "B", 3) }, `0 v=1 lot="A"|2 v=9 lot="A"|3 v=9 lot="B"`},
	} {
		set("v", 1, -60)
		set("lot", "A", 0)
		var events []string
		err := connectortest.Run(t, sourceAt(t, connectors.Env{}, plc.URL, fields("v", "lot")+"every: 50ms\n"+settings), func(m connectors.Message) bool {
			if events = append(events, fmt.Sprint(time.Unix(0, m.Event.Time).Sub(newYear).Seconds(), " ", describeMessage(m))); len(events) == 1 {
				c.change()
			}
			return len(events) <= strings.Count(c.want, "|")
		})
		expect(t, settings, fmt.Sprint(err, strings.Join(events, "|")), "<nil>"+c.want)
	}
}

func TestADeadSubscriptionIsNoticedAndRebuilt(t *testing.T) {
	t.Parallel()
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{variable("v", "Double", 1)}})
	for want, kill := range map[string]func(){
		"the subscription has gone silent…":                  plc.MuteSubscriptions,
		"the subscription no longer reports changes: v at …": plc.BlindSubscriptions,
	} {
		plc.Set("ns=2;s=v", 1)
		live := sourceAt(t, connectors.Env{}, plc.URL, fields("v")+"subscribe: true\nevery: 50ms").(*source)
		session, err := live.server.connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		subscription, err := newSubscription(t.Context(), newTable(live, session))
		if err != nil {
			t.Fatal(err)
		}
		// Only the waits for the failure are cut short, so that a busy machine still connects.
		subscription.audit.every = time.Millisecond
		err = connectortest.Run(t, liveFunc(subscription.run), func(connectors.Message) bool {
			if kill(); strings.Contains(want, "silent") {
				live.Timeout = time.Millisecond
			}
			plc.Set("ns=2;s=v", 2)
			return true
		})
		session.close()
		expect(t, "error", err, want)
		live.Timeout = time.Minute
		expect(t, "the next connection", first(t, live), "v=2")
	}
}

func TestChangesWithinTheDeadbandAreNotMissed(t *testing.T) {
	for _, c := range []struct {
		now      event.Value
		deadband float64
		want     bool
	}{{event.Float(1), 0, false}, {event.Float(3), 0, true}, {event.Float(3), 2, false}, {event.Float(3.5), 2, true}, {event.Value{}, 0, false}} {
		expect(t, fmt.Sprint(c), isChange(event.Float(1), c.now, c.deadband), fmt.Sprint(c.want))
	}
}

func TestALostReportIsNoticed(t *testing.T) {
	s := subscription{received: 4}
	err := s.take(&ua.NotificationMessage{SequenceNumber: 7, NotificationData: []*ua.ExtensionObject{{}}})
	expect(t, "error", err, "2 reports of the subscription were lost")
}

type liveFunc func(context.Context, connectors.Intake) error

func (f liveFunc) Run(ctx context.Context, intake connectors.Intake) error { return f(ctx, intake) }

func TestMistakenSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"fields: {a: Press.Pressure}":                             "…write a node like…",
		"fields: {a: 'ns=2;i=x'}":                                 "…write a node like…",
		"fields: {time: i=1}":                                     "…another name",
		"fields: {}":                                              "…at least one node…",
		"fields: {a: i=1}\ndeadband: 1":                           "…need `subscribe: true`",
		"fields: {a: i=1}\nfingerprint: 12:34":                    "…64 hex digits…",
		"fields: {a: i=1}\nsecurity: none\ntls: {insecure: true}": "…no certificate is used…",
	} {
		_, err := Source.BuildFromYAML("url: opc.tcp://plc\n"+settings, "", connectors.Env{})
		expect(t, settings, err, want)
	}
}

func TestANodeThatHasMovedIsFoundAgain(t *testing.T) {
	t.Parallel()
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{variable("v", "Double", 1), variable("w", "Double", 2)}})
	live := sourceAt(t, connectors.Env{}, plc.URL, "fields: {v: /v, w: /w}\nevery: 50ms").(*source)
	session, err := live.server.connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer session.close()
	gone := ua.NewStringNodeID(2, "gone")

	p := poller{table: newTable(live, session)}
	poll := func() string {
		m, err := p.poll(t.Context())
		return fmt.Sprint(err, " ", describeMessage(m))
	}
	poll()
	p.all[0].id, p.reads[0].NodeID = gone, gone
	expect(t, "once it has moved", poll(), "<nil> w=2 !unknown node…")
	p.sought = time.Time{}
	expect(t, "once it is sought", poll(), "<nil> v=1 w=2")

	s, err := newSubscription(t.Context(), newTable(live, session))
	if err != nil {
		t.Fatal(err)
	}
	var events []string
	err = connectortest.Run(t, liveFunc(s.run), func(m connectors.Message) bool {
		switch events = append(events, describeMessage(m)); len(events) {
		case 1:
			s.all[0].update(&ua.DataValue{Status: ua.StatusBadNodeIDUnknown})
			s.sought = time.Time{}
		case 2:
			plc.Set("ns=2;s=v", 3)
			plc.Set("ns=2;s=v", 4)
		}
		return len(events) < 4
	})
	expect(t, "each change comes once", fmt.Sprint(err, events), "<nil> [v=1 w=2 v=1 w=2 v=3 w=2 v=4 w=2]")
}

func TestABusySubscriptionIsAuditedToo(t *testing.T) {
	ago := func(audits float64) time.Time { return time.Now().Add(-time.Duration(audits * float64(time.Hour))) }
	for name, c := range map[string]struct {
		read, reported float64
		due            bool
	}{"just read": {0.5, 9, false}, "quiet": {1.5, 1.5, true}, "busy": {1.5, 0, false}, "busy for long": {busyFactor, 0, true}} {
		expect(t, name, audit{time.Hour, ago(c.read), ago(c.reported)}.isDue(), fmt.Sprint(c.due))
	}
}

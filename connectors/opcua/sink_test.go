package opcua

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/internal/event"
	"gateway/test/servers"
)

func TestWriting(t *testing.T) {
	t.Parallel()
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{
		variable("real", "Float", 0), variable("n", "Int16", 0), variable("on", "Boolean", false), variable("text", "String", ""),
		variable("at", "DateTime", newYear), variable("bytes", "Byte", []int{0, 0}), variable("unset", "Double", nil),
	}})
	env, board := connectortest.Watched()
	sink := connectortest.Sink(t, Sink, env, "url: %s\n%s  fixed: i=2259\nmax_age: 1m", plc.URL, fields("real", "n", "on", "text", "at", "bytes", "unset", "nope"))
	expect(t, "warnings", board.Warnings(), "…nope at ns=2;s=nope: BadNodeIDUnknown…")
	now := time.Now().UnixNano()
	stale := point(now, "n", 99.0)
	stale.Waited = time.Hour
	account := connectortest.Drain(t, sink,
		point(now, "real", 0.5, "n", -7.0, "on", 1.0, "text", 2.5, "at", event.Time(1e18), "bytes", []any{1.0, 255.0}, "unset", 3),
		point(now, "n", 40000.0), point(now, "n", 1.5), point(now, "nope", 1.0, "on", true), point(now, "fixed", 1.0), point(now, "other", 1.0), stale)
	expect(t, "account", account, "[rejected 1: wrong type rejected 2: wrong type rejected 4: refused set aside in 3: unwritable node dropped 1: nothing to write dropped 1: stale]")
	var stored []any
	for _, name := range []string{"real", "n", "on", "text", "at", "bytes", "unset"} {
		stored = append(stored, plc.Value("ns=2;s="+name))
	}
	expect(t, "values", fmt.Sprint(stored), "[0.5 -7 true 2.5 2001-09-09 01:46:40+00:00 [1 255] 3]")

	testSafeValues(t, plc)
}

func testSafeValues(t *testing.T, plc *servers.OPCUA) {
	settings := fmt.Sprintf("url: %s\n%smax_age: 1m\nsafe: ", plc.URL, fields("on", "n"))
	_, err := Sink.BuildFromYAML(settings+"{off: true}", "", connectors.Env{})
	expect(t, "a mistyped field", err, `"off" is not one of the fields…`)
	sink, err := Sink.BuildFromYAML(settings+"{on: false}", "", connectors.Env{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	connect := func() {
		if err = cmp.Or(err, sink.Connect(ctx)); err != nil {
			t.Fatal(err)
		}
	}
	command := func(on bool, waited time.Duration) {
		output := point(time.Now().UnixNano(), "on", on, "n", waited.Hours())
		output.Waited = waited
		connectortest.Drain(t, sink, output)
	}
	for _, c := range []struct {
		after string
		act   func()
		want  string
	}{
		{"the start", connect, "false -7"},
		{"a command", func() { command(true, 0) }, "true 0"},
		{"a new connection", func() { sink.Close(); connect() }, "true 0"},
		{"the same command, stale", func() { command(true, time.Hour) }, "true 0"},
		{"another command, stale", func() { command(false, time.Hour) }, "false 0"},
		{"a stale command to go on", func() { command(true, time.Hour) }, "false 0"},
		{"the stop", func() { command(true, 0); stop(); sink.Close() }, "false 0"},
	} {
		c.act()
		expect(t, "after "+c.after, fmt.Sprint(plc.Value("ns=2;s=on"), plc.Value("ns=2;s=n")), c.want)
	}
}

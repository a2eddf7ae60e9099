package opcua

import (
	"fmt"
	"testing"
	"time"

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
}

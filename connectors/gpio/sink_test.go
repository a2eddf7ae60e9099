package gpio

import (
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
)

func command(age time.Duration, pairs ...any) connectors.Output {
	return connectortest.Output(time.Now().Add(-age).UnixNano(), pairs...)
}

func TestOutputsStartAndStopSafe(t *testing.T) {
	env, _ := connectortest.Watched()
	horn, fan := newPin(t, "A"), newPin(t, "B")
	sink := connectortest.Sink(t, Sink, env, "{max_age: 1h, fields: {horn: {pin: A, invert: true}, fan: {pin: B, safe: true}}}")
	account := connectortest.Drain(t, sink,
		command(0, "horn", true), command(0, "horn", 1.0, "fan", 0), command(0, "horn", false, "fan", "off"), command(0, "hron", false))
	sink.Close()
	connectortest.Expect(t, "account", account, "[rejected 2: wrong type rejected 3: no command]")
	connectortest.Expect(t, "horn", horn.driven, "[High Low High]")
	connectortest.Expect(t, "fan", fan.driven, "[High Low High]")
	connectortest.Expect(t, "closed", horn.closed+fan.closed, "2")
}

func TestAStaleCommandCanOnlyMakeAnOutputSafe(t *testing.T) {
	env, board := connectortest.Watched()
	pin := newPin(t, "A")
	sink := connectortest.Sink(t, Sink, env, "{max_age: 1h, fields: {on: {pin: A}}}")
	buffered := command(0, "on", true)
	buffered.Waited = 2 * time.Hour
	connectortest.Expect(t, "account", connectortest.Drain(t, sink, buffered, command(2*time.Hour, "on", true)), "[dropped 2: stale]")
	connectortest.Expect(t, "after stale ones", pin.Read(), "Low")
	connectortest.Expect(t, "warning", board.Warnings(), "…stale…")
	connectortest.Drain(t, sink, command(0, "on", true))
	connectortest.Expect(t, "warnings", board.Warnings(), "[]")
	connectortest.Drain(t, sink, buffered)
	connectortest.Expect(t, "after one that agrees", pin.Read(), "High")
	connectortest.Drain(t, sink, command(2*time.Hour, "on", false))
	connectortest.Expect(t, "after one that withdraws", pin.Read(), "Low")
}

func TestRestoringTheLastCommand(t *testing.T) {
	for _, c := range []struct{ restore, stopped, want string }{
		{"recent", "just now", "High"},
		{"recent", "", "Low"}, // a crash
		{"recent", bootID() + " " + (uptime() - 2*time.Hour).String(), "Low"},
		{"recent", "another-boot " + uptime().String(), "Low"},
		{"always", "", "High"},
		{"never", "just now", "Low"},
	} {
		t.Run(c.restore, func(t *testing.T) {
			env, board := connectortest.Watched()
			pin := newPin(t, "A")
			const settings = "{max_age: 1h, fields: {alarm: {pin: A, restore: %s}}}"
			sink := connectortest.Sink(t, Sink, env, settings, c.restore)
			connectortest.Drain(t, sink, command(0, "alarm", true))
			if sink.Close(); c.stopped != "just now" {
				env.Notes.Set(stoppedNote, c.stopped)
			}
			sink = connectortest.Sink(t, Sink, env, settings, c.restore)
			connectortest.Expect(t, "level", pin.Read(), c.want)
			if c.want == "Low" {
				connectortest.Expect(t, "warning", board.Warnings(), "…alarm was true before the gateway stopped…")
				sink.Close()
				sink = connectortest.Sink(t, Sink, env, settings, c.restore)
				connectortest.Expect(t, "after a further reload", pin.Read(), "Low")
			}
			connectortest.Drain(t, sink, command(0, "alarm", false))
			connectortest.Expect(t, "warnings", board.Warnings(), "[]")
		})
	}
}

func TestAPinHasOneUser(t *testing.T) {
	env, _ := connectortest.Watched()
	env.Name = "horn"
	pin := newPin(t, "A")
	connectortest.Drain(t, connectortest.Sink(t, Sink, env, "{max_age: 1h, fields: {on: {pin: A}}}"), command(0, "on", true))
	second, _ := Sink.BuildFromYAML("fields: {on: {pin: A}}", "", env)
	connectortest.Expect(t, "second", second.Connect(t.Context()), "A is in use by sink horn")
	connectortest.Expect(t, "level", pin.Read(), "High")
}

func TestACommandIsKeptWhileItsPinFails(t *testing.T) {
	env, _ := connectortest.Watched()
	pin := newPin(t, "A")
	sink := connectortest.Sink(t, Sink, env, "{max_age: 1h, fields: {on: {pin: A}}}")
	pin.broken = true
	outcome, err := sink.Write(t.Context(), []connectors.Output{command(0, "on", true)})
	connectortest.Expect(t, "error", err, "cannot drive A…")
	connectortest.Expect(t, "done", outcome.Done, "0")
}

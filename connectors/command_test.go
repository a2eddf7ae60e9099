package connectors_test

import (
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
)

func TestStaleCommands(t *testing.T) {
	commands := connectors.Commands{MaxAge: time.Hour}
	for name, c := range map[string]struct {
		waited, age time.Duration
		warning     string
	}{
		"fresh":                        {time.Minute, time.Minute, ""},
		"ahead of a box in 1970":       {0, -500_000 * time.Hour, ""},
		"buffered on a box in 1970":    {2 * time.Hour, -500_000 * time.Hour, "…had waited for 2h0m0s…"},
		"from the backlog of a broker": {0, 2 * time.Hour, "…whose time lies 2h…"},
	} {
		env, board := connectortest.Watched()
		output := connectortest.Output(time.Now().Add(-c.age).UnixNano())
		output.Waited = c.waited
		var outcome connectors.Outcome
		stale := commands.DropStale(&output, &outcome, env.Health)
		if stale != (c.warning != "") || stale != (outcome.Dropped["stale"] == 1) {
			t.Errorf("%s: stale is %v, with %+v", name, stale, outcome)
		}
		if stale {
			connectortest.Expect(t, name, board.Warnings(), c.warning)
			commands.ClearStale(connectors.Outcome{}, env.Health)
		}
		connectortest.Expect(t, name, board.Warnings(), "[]")
	}
}

// Package daemon tests the built binary between real servers. The AAS server is
// the gateway's own, since no other can be installed from a package.
package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/test/servers"
)

const anyPort = "web: {listen: \"127.0.0.1:0\"}\n"

// logSubscriptions lets a test see when the gateway has subscribed.
const logSubscriptions = "log_type subscribe"

func awaitSubscribed(t *testing.T, broker *servers.Mosquitto, filter string, times int) {
	t.Helper()
	servers.Eventually(t, func() error {
		return atLeast("subscriptions to "+filter, strings.Count(broker.Log(), " 1 "+filter+"\n"), times)
	})
}

func atLeast[T int | uint64](what string, got, want T) error {
	if got < want {
		return fmt.Errorf("%d %s, want %d", got, what, want)
	}
	return nil
}

func received(count uint64) func(engine.Status) error {
	return func(s engine.Status) error { return atLeast("messages", s.Sources[0].Counts["received"], count) }
}

func allUp(s engine.Status) error {
	for _, c := range slices.Concat(s.Sources, s.Sinks) {
		if !c.Connected {
			return fmt.Errorf("%s is down: %v", c.Name, s.Warnings)
		}
	}
	return nil
}

func warned(part, text string) func(engine.Status) error {
	return func(s engine.Status) error {
		if !slices.ContainsFunc(s.Warnings, func(w health.Warning) bool { return w.Part == part && strings.Contains(w.Text, text) }) {
			return fmt.Errorf("no warning of %s with %q in %v", part, text, s.Warnings)
		}
		return nil
	}
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func awaitRows(t *testing.T, db *servers.InfluxDB, query string, count int) (rows []servers.Row) {
	t.Helper()
	servers.Eventually(t, func() error {
		rows = db.Query(query)
		return atLeast("rows", len(rows), count)
	})
	return rows
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

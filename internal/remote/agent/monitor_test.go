package agent

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/internal/remote"
)

func TestWhatFailsATrial(t *testing.T) {
	now := time.Now()
	plant := func() *engine.Status {
		return &engine.Status{
			Sources:   []engine.Connection{{Name: "line", Connected: true}, {Name: "noisy", Connected: true}, {Name: "dead"}},
			Pipelines: []engine.Pipeline{{Name: "p", Steps: []engine.Step{{Type: "set"}}}},
			Sinks:     []engine.Connection{{Name: "out", Connected: true}, {Name: "radio", Connected: true, Outages: 9, Since: now}},
			Warnings:  []health.Warning{{Part: "source noisy", Code: "no time"}, {Part: "pipeline p, step 1 (set)", Code: "unknown field"}},
		}
	}
	warned := func(part, code string) func(*engine.Status) {
		return func(s *engine.Status) {
			s.Warnings = append(s.Warnings, health.Warning{Part: part, Code: code, Text: code})
		}
	}
	counts := func(received, rejected uint64) engine.Counts {
		return engine.Counts{ledger.Received: received, ledger.Rejected + ": why": rejected}
	}
	for name, c := range map[string]struct {
		change func(*engine.Status)
		blamed string
	}{
		"nothing":                     {func(*engine.Status) {}, ""},
		"a sink hangs":                {func(s *engine.Status) { s.Sinks[0].Connected = false }, "sink out"},
		"a warned source goes down":   {func(s *engine.Status) { s.Sources[1].Connected = false }, "source noisy"},
		"a dead source stays so":      {warned("source dead", "down"), ""},
		"a new sink is down":          {func(s *engine.Status) { s.Sinks = append(s.Sinks, engine.Connection{Name: "new"}) }, ""},
		"a sink starts to flap":       {func(s *engine.Status) { s.Sinks[0].Outages = 3 }, "sink out"},
		"a sink flaps on":             {func(s *engine.Status) { s.Sinks[1].Outages = 20 }, ""},
		"a step is renumbered":        {warned("pipeline p, step 2 (set)", "unknown field"), ""},
		"a step has a new warning":    {warned("pipeline p, step 2 (window)", "too many keys"), "pipeline p"},
		"the page cannot listen":      {warned("gateway", "cannot listen"), "gateway"},
		"a sink was removed":          {warned("gateway", "sink removed"), ""},
		"a source rejects a few":      {func(s *engine.Status) { s.Sources[0].Counts = counts(100, 10) }, ""},
		"a source rejects most":       {func(s *engine.Status) { s.Sources[0].Counts = counts(100, 90) }, "source line"},
		"a source goes on rejecting":  {func(s *engine.Status) { s.Sources[1].Counts = counts(100, 90) }, ""},
		"a step rejects all it takes": {func(s *engine.Status) { s.Pipelines[0].Steps[0].Counts = counts(9, 9) }, "pipeline p"},
	} {
		rejects := []ledger.Reject{{Part: "source noisy", Time: now.UnixNano()}, {Part: "source line", Time: now.Add(-time.Hour).UnixNano()}}
		m := monitor{baseline: newBaseline(*plant(), rejects, now)}
		status := plant()
		first := m.judge(*status)
		c.change(status)
		if err := m.judge(*status); first != nil || (err != nil) != (c.blamed != "") || !strings.HasPrefix(fmt.Sprint(err), c.blamed) {
			t.Errorf("%s: got %v and then %v, want to blame %q", name, first, err, c.blamed)
		}
	}
}

func TestOnlyAConnectionThatHasWorkedCanHaveAnOutage(t *testing.T) {
	sink := func(connected bool) engine.Status {
		return engine.Status{Sinks: []engine.Connection{{Name: "out", Connected: connected}}}
	}
	for _, c := range []struct{ connected, restarted bool }{{false, false}, {true, false}, {false, true}} {
		m := monitor{baseline: newBaseline(sink(true), nil, time.Now()), restarted: c.restarted}
		_ = m.judge(sink(c.connected))
		err := m.judge(sink(false))
		if _, isOutage := errors.AsType[outage](err); err == nil || isOutage != (c.connected || c.restarted) {
			t.Errorf("%+v: got %#v", c, err)
		}
	}
}

func TestAStatusFitsTheBrokersPackets(t *testing.T) {
	status := remote.Status{Presence: remote.Presence{Name: "a"}}
	for range mostListed {
		status.Warnings = append(status.Warnings, health.Warning{Text: strings.Repeat("x", longestWarning)})
	}
	if m := statusMessage(status, 1000); len(m.Payload) > 1000 || !strings.Contains(string(m.Payload), "xxx") {
		t.Errorf("got %s", m.Payload)
	}
}

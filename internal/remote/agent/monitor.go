package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gateway/internal/engine"
	"gateway/internal/flow"
	"gateway/internal/ledger"
)

// Conditions that are no warnings.
const (
	down      = "down"
	flapping  = "flapping"
	rejecting = "rejecting"
)

const (
	// lately is how far back a part's outages and rejects count as trouble that it had anyway.
	lately = 10 * time.Minute
	// It takes so many outages or rejects during a trial to count.
	leastOutages, leastRejects = 3, 5
)

// blameless are the warnings that follow from a deliberate change, or from none.
var blameless = []string{"sink removed", "session lost", "filling up", "clock not set"}

// baseline holds, for each part that worked before a change, the troubles that it had even so.
type baseline map[string][]string

// owner takes a pipeline's steps together, since a change may renumber them.
func owner(part string) string {
	name, _, _ := strings.Cut(part, ", step ")
	return name
}

// connections are the sources and sinks by their parts' names.
func connections(status engine.Status) map[string]engine.Connection {
	all := map[string]engine.Connection{}
	for _, c := range status.Sources {
		all[flow.SourcePart+c.Name] = c
	}
	for _, c := range status.Sinks {
		all[flow.SinkPart+c.Name] = c
	}
	return all
}

func (a *Agent) baseline(ctx context.Context) baseline {
	status, err := a.engineStatus(ctx)
	if err != nil {
		return nil
	}
	e, _ := a.Engine()
	rejects, _ := e.Rejects(ctx) // it fails only when the gateway stops
	return newBaseline(status, rejects, time.Now())
}

func newBaseline(status engine.Status, rejects []ledger.Reject, now time.Time) baseline {
	b := baseline{"gateway": {}}
	for _, p := range status.Pipelines {
		b[flow.PipelinePart+p.Name] = []string{}
	}
	had := func(part, code string) {
		if codes, worked := b[owner(part)]; worked && !slices.Contains(codes, code) {
			b[owner(part)] = append(codes, code)
		}
	}
	for part, c := range connections(status) {
		if c.Connected {
			b[part] = []string{}
		}
		if c.Outages >= leastOutages && now.Sub(c.Since) < lately {
			had(part, flapping)
		}
	}
	for _, warning := range status.Warnings {
		had(warning.Part, warning.Code)
	}
	for _, reject := range rejects {
		if now.Sub(time.Unix(0, reject.Time)) < lately {
			had(reject.Part, rejecting)
		}
	}
	return b
}

// monitor compares the gateway during a trial with how it was before.
type monitor struct {
	baseline
	// restarted says that the box may be back from a power cut, and its neighbours not yet.
	restarted bool
	// connected holds the parts that have been connected during the trial.
	connected map[string]bool
	// first holds the tallies at the start of the trial.
	first map[string]tally
	// remarks is the trouble of parts that are new or were down anyway, which fails no trial.
	remarks string
}

type tally struct{ taken, rejected, outages uint64 }

func tallies(status engine.Status) map[string]tally {
	all := map[string]tally{}
	add := func(part string, counts engine.Counts, outages uint64) {
		t := tally{taken: counts[ledger.Received] + counts[ledger.Queued], outages: outages}
		for outcome, count := range counts {
			if strings.HasPrefix(outcome, ledger.Rejected) {
				t.rejected += count
			}
		}
		all[part] = t
	}
	for part, c := range connections(status) {
		add(part, c.Counts, c.Outages)
	}
	for _, p := range status.Pipelines {
		for i, step := range p.Steps {
			add(fmt.Sprintf("%s%s, step %d (%s)", flow.PipelinePart, p.Name, i+1, step.Type), step.Counts, 0)
		}
	}
	return all
}

type condition struct{ part, code string }

// conditions describes all that is wrong now.
func (m *monitor) conditions(status engine.Status) map[condition]string {
	found := map[condition]string{}
	all := tallies(status)
	if m.first == nil {
		m.first, m.connected = all, map[string]bool{}
	}
	for part, c := range connections(status) {
		if c.Connected {
			m.connected[part] = true
		} else {
			found[condition{part, down}] = "it does not connect"
		}
	}
	for _, warning := range status.Warnings {
		if warning.Part != part && !slices.Contains(blameless, warning.Code) {
			found[condition{warning.Part, warning.Code}] = warning.Text
		}
	}
	for part, now := range all {
		first := m.first[part]
		if now.outages >= first.outages+leastOutages {
			found[condition{part, flapping}] = "it keeps losing its connection"
		}
		if now.rejected >= first.rejected+leastRejects && 2*(now.rejected-first.rejected) > now.taken-first.taken {
			found[condition{part, rejecting}] = "it rejects most of what it gets"
		}
	}
	return found
}

// judge returns what has gone wrong with the parts that worked before.
func (m *monitor) judge(status engine.Status) error {
	troubles, remarks := map[string]bool{}, map[string]bool{}
	onlyOutages := true
	for c, text := range m.conditions(status) {
		if had, worked := m.baseline[owner(c.part)]; !worked {
			remarks[c.part+": "+text] = true
		} else if !slices.Contains(had, c.code) {
			troubles[c.part+" was healthy, and now: "+text] = true
			onlyOutages = onlyOutages && c.code == down && (m.connected[c.part] || m.restarted)
		}
	}
	if m.remarks = strings.Join(slices.Sorted(maps.Keys(remarks)), "; "); len(troubles) == 0 {
		return nil
	}
	trouble := errors.New(strings.Join(slices.Sorted(maps.Keys(troubles)), "; "))
	if onlyOutages {
		return outage{trouble}
	}
	return trouble
}

package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gateway/internal/flow"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/processing"
)

// Status is how the gateway is doing.
type Status struct {
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	// Paused says that nothing is taken in, because it could not be stored.
	Paused    bool             `json:"paused"`
	Warnings  []health.Warning `json:"warnings"`
	Sources   []Connection     `json:"sources"`
	Pipelines []Pipeline       `json:"pipelines"`
	Sinks     []Connection     `json:"sinks"`
	Disk      Disk             `json:"disk"`
	// Gaps are the last times for which the intake was paused, oldest first.
	Gaps []Gap `json:"gaps"`
}

// Counts are a part's counters in the ledger, by outcome. They run on across restarts.
type Counts = map[string]uint64

// Connection is the status of a source or sink.
type Connection struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Connected bool   `json:"connected"`
	// Since is when Connected last changed, and Outages how often the connection was lost since the start.
	Since   time.Time `json:"since"`
	Outages uint64    `json:"outages"`
	Counts  Counts    `json:"counts"`
	// Backlog is how many events a sink has yet to deliver.
	Backlog uint64 `json:"backlog"`
}

// Pipeline is the status of a pipeline.
type Pipeline struct {
	Name    string `json:"name"`
	Emitted uint64 `json:"emitted"`
	Steps   []Step `json:"steps"`
}

// Step is the status of a step.
type Step struct {
	Type   string           `json:"type"`
	Counts Counts           `json:"counts"`
	Held   *processing.Held `json:"held,omitempty"`
}

// Balance returns an error for each source, step and sink whose numbers do not add up.
func (s Status) Balance() error {
	var faults []error
	check := func(name string, counts Counts, held uint64) {
		if ledger.Unexplained(counts, held) != 0 {
			faults = append(faults, fmt.Errorf("the numbers of %s do not add up: %v, and %d held", name, counts, held))
		}
	}
	for _, c := range slices.Concat(s.Sources, s.Sinks) {
		check(c.Name, c.Counts, c.Backlog)
	}
	for _, p := range s.Pipelines {
		for _, step := range p.Steps {
			check(step.Type+" in "+p.Name, step.Counts, uint64(cmp.Or(step.Held, &processing.Held{}).Events))
		}
	}
	return errors.Join(faults...)
}

// Status reports on the running gateway.
func (e *Engine) Status(ctx context.Context) (status Status, err error) {
	err = e.call(ctx, func() { status = e.status() })
	return status, err
}

// Rejects lists the rejects that are kept, oldest first.
func (e *Engine) Rejects(ctx context.Context) (rejects []ledger.Reject, err error) {
	err = e.call(ctx, func() {
		e.catchUp()
		rejects = append([]ledger.Reject{}, e.ledger.Rejects()...)
	})
	return rejects, err
}

func (e *Engine) catchUp() {
	e.process()
	for _, s := range e.sinks {
		s.collect()
	}
}

func (e *Engine) status() Status {
	e.catchUp()
	e.review()
	status := Status{
		Name: string(e.cfg.Name), Started: e.started, Paused: e.paused(), Disk: e.disk.Disk, Gaps: append([]Gap{}, e.gaps...),
		Warnings: append([]health.Warning{}, e.health.Warnings()...), Sources: []Connection{}, Pipelines: []Pipeline{}, Sinks: []Connection{},
	}
	for _, s := range e.sources {
		status.Sources = append(status.Sources, e.connection(s.connector, 0))
	}
	for _, s := range e.sinks {
		status.Sinks = append(status.Sinks, e.connection(s.connector, s.backlog()))
	}
	steps := map[string][]Step{}
	for _, step := range e.flow.Steps() {
		steps[step.Pipeline] = append(steps[step.Pipeline], Step{Type: step.Kind, Counts: e.ledger.Account(step.Part).Counts(), Held: step.Held})
	}
	for _, p := range e.cfg.Pipelines {
		emitted := e.ledger.Account(flow.PipelinePart + p.Name).Counter(ledger.Emitted).N
		status.Pipelines = append(status.Pipelines, Pipeline{Name: p.Name, Emitted: emitted, Steps: append([]Step{}, steps[p.Name]...)})
	}
	return status
}

func (e *Engine) connection(c *connector, backlog uint64) Connection {
	return Connection{
		Name: c.name, Type: c.kind, Connected: c.connected.Load(), Since: time.Unix(0, c.changed.Load()),
		Outages: c.outages.Load(), Counts: e.ledger.Account(c.part).Counts(), Backlog: backlog,
	}
}

// review raises the warnings that no single event gives rise to.
func (e *Engine) review() {
	now := e.clock.now()
	e.lastReview = now.elapsed
	e.flow.SetClock(now.wall, e.journal.steady(now.elapsed))
	e.flow.Review()
	e.reviewCalendar(now)
	e.checkDamage()
	e.reviewDisk(now.elapsed)
	e.reviewOrphans()
}

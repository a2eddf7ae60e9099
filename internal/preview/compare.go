package preview

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"gateway/config"
	"gateway/internal/event"
	"gateway/internal/flow"
)

const (
	comparedPipelines = 20
	comparedResults   = 2000
	shownDifferences  = 5
)

// Effects are what a change of configuration would do.
type Effects struct {
	// Resets names the steps that would forget what they hold.
	Resets  []string     `json:"resets"`
	Results []Comparison `json:"results"`
	Notes   []string     `json:"notes"`
}

// Comparison is a pipeline's results on recent events, before and after a change.
type Comparison struct {
	Pipeline string `json:"pipeline"`
	Before   int    `json:"before"`
	After    int    `json:"after"`
	// Different counts the results that change, come or go. Examples are the last of them.
	Different int          `json:"different"`
	Examples  []Difference `json:"examples"`
}

// Difference is one result. One side is null if it comes or goes.
type Difference struct {
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`

	time int64
}

// results are what one pipeline gave.
type results struct {
	count int
	kept  []Difference // with only After
}

func (r *results) add(e *event.Event) {
	if r.count++; r.count <= comparedResults {
		r.kept = append(r.kept, Difference{After: e.AppendJSON(nil), time: e.Time})
	}
}

// Compare runs the pipelines that a change touches on the same recent events, as they are and as they would be.
func (p *Previewer) Compare(ctx context.Context, before, after *config.Config) (Effects, error) {
	effects := Effects{Resets: []string{}, Results: []Comparison{}, Notes: []string{}}
	next, err := p.newTrial(after, nil)
	if err != nil {
		return effects, err
	}
	old, err := p.newTrial(before, nil)
	if err != nil {
		return effects, err
	}
	steps := next.Steps()
	for _, step := range old.Steps() {
		if step.Held != nil && !slices.ContainsFunc(steps, func(s flow.StepStatus) bool { return s.ID == step.ID }) {
			effects.Resets = append(effects.Resets, step.Part)
		}
	}
	var changed []string
	for _, pipeline := range after.Pipelines {
		if old.StreamID(pipeline.Name) != next.StreamID(pipeline.Name) {
			changed = append(changed, pipeline.Name)
		}
	}
	if len(changed) > comparedPipelines {
		effects.Notes = append(effects.Notes, fmt.Sprintf("%d pipelines change, and the first %d are compared", len(changed), comparedPipelines))
		changed = changed[:comparedPipelines]
	}
	events := inputs{}
	now, notes, err := p.resultsOf(ctx, after, changed, events)
	if err != nil {
		return effects, err
	}
	was, _, err := p.resultsOf(ctx, before, changed, events)
	effects.Notes = append(effects.Notes, notes...)
	for _, name := range changed {
		effects.Results = append(effects.Results, compare(name, was[name], now[name]))
	}
	return effects, err
}

func (p *Previewer) resultsOf(ctx context.Context, cfg *config.Config, pipelines []string, events inputs) (all map[string]*results, notes []string, err error) {
	all = map[string]*results{}
	outputs := map[string]func(*event.Event){}
	for _, name := range pipelines {
		if all[name] = (&results{}); slices.Contains(cfg.Streams(), name) {
			outputs[name] = all[name].add
		}
	}
	t, err := p.newTrial(cfg, outputs)
	if err != nil {
		return all, nil, err
	}
	notes = p.gather(ctx, t, events)
	return all, notes, t.play(ctx, events)
}

// compare leaves out the results that both have, and pairs the rest by their times.
func compare(pipeline string, before, after *results) Comparison {
	unmatched := map[string]int{}
	for _, result := range before.kept {
		unmatched[string(result.After)]++
	}
	differences, waiting := []Difference{}, map[int64][]int{}
	for _, result := range after.kept {
		if unmatched[string(result.After)] > 0 {
			unmatched[string(result.After)]--
			continue
		}
		waiting[result.time] = append(waiting[result.time], len(differences))
		differences = append(differences, result)
	}
	for _, result := range before.kept {
		if unmatched[string(result.After)] == 0 {
			continue
		}
		unmatched[string(result.After)]--
		if partners := waiting[result.time]; len(partners) > 0 {
			differences[partners[0]].Before, waiting[result.time] = result.After, partners[1:]
		} else {
			differences = append(differences, Difference{Before: result.After, time: result.time})
		}
	}
	return Comparison{pipeline, before.count, after.count, len(differences), differences[max(0, len(differences)-shownDifferences):]}
}

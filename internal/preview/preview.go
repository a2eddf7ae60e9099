// Package preview tries a configuration that does not run yet: it tests its
// connections, and runs its steps on recent events. It writes to no sink, and
// touches no stored state.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/flow"
	"gateway/internal/health"
)

const (
	// playedEvents is the most events of one source that a preview uses.
	playedEvents = 1000
	// A test waits so long for a first message, and a preview so long.
	testPatience, previewPatience = 10 * time.Second, 3 * time.Second
	// A sample serves further previews for so long, and the lack of one for so long.
	sampleLife, failureLife = 10 * time.Minute, 15 * time.Second
)

// Previewer is safe for concurrent use.
type Previewer struct {
	DataDir string
	// Recent returns the latest events of those of some sources that run.
	Recent func(ctx context.Context, names ...string) map[string]flow.Recent

	mu      sync.Mutex
	samples map[string]storedSample
}

type storedSample struct {
	settings any
	seen     []flow.Seen
	err      error
	expires  time.Time
}

// Test connects a source for a moment. What it gave serves later previews.
func (p *Previewer) Test(ctx context.Context, cfg *config.Config, source *config.Source) (Sample, error) {
	return p.sample(ctx, cfg, source, testPatience)
}

func (p *Previewer) sample(ctx context.Context, cfg *config.Config, source *config.Source, patience time.Duration) (Sample, error) {
	sample, err := p.takeSample(ctx, cfg, source, patience)
	if ctx.Err() != nil {
		return sample, err
	}
	life := sampleLife
	if len(sample.seen) == 0 {
		life = failureLife
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.samples == nil {
		p.samples = map[string]storedSample{}
	}
	p.samples[source.Name] = storedSample{source.Settings, sample.seen, err, time.Now().Add(life)}
	time.AfterFunc(life, p.forgetExpired)
	return sample, err
}

func (p *Previewer) forgetExpired() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.samples, func(_ string, s storedSample) bool { return !time.Now().Before(s.expires) })
}

// sampled returns the events of a source that does not run. It connects by itself only where that moves no hardware.
func (p *Previewer) sampled(ctx context.Context, cfg *config.Config, source *config.Source) ([]flow.Seen, error) {
	p.mu.Lock()
	stored, found := p.samples[source.Name]
	p.mu.Unlock()
	if found && reflect.DeepEqual(stored.settings, source.Settings) {
		return stored.seen, stored.err
	}
	built, _ := source.Build(p.env(cfg, source.Name))
	if _, recorded := built.(connectors.Recording); !recorded && !isRemote(source.Kind.Settings) {
		return nil, errors.New("test it, to get some")
	}
	sample, err := p.sample(ctx, cfg, source, previewPatience)
	return sample.seen, err
}

// inputs are events to play, by the ID of their source's stream.
type inputs map[string][]flow.Seen

// gather adds the events of the sources that a trial needs, and returns what a person should know of them.
func (p *Previewer) gather(ctx context.Context, t trial, into inputs) (notes []string) {
	running := p.Recent(ctx, t.cfg.Streams()[:len(t.cfg.Sources)]...)
	events, failures := make([][]flow.Seen, len(t.cfg.Sources)), make([]error, len(t.cfg.Sources))
	needed := func(source *config.Source) bool {
		_, gathered := into[t.StreamID(source.Name)]
		return !gathered && t.Source(source.Name).Wanted()
	}
	var sampling sync.WaitGroup
	for i, source := range t.cfg.Sources {
		if latest := running[source.Name]; !needed(source) {
			continue
		} else if latest.ID == t.StreamID(source.Name) && latest.Next > 0 {
			events[i] = latest.From(latest.Next - min(latest.Next, playedEvents))
		} else {
			sampling.Go(func() { events[i], failures[i] = p.sampled(ctx, t.cfg, source) })
		}
	}
	sampling.Wait()
	for i, source := range t.cfg.Sources {
		if !needed(source) {
			continue
		}
		if into[t.StreamID(source.Name)] = events[i]; len(events[i]) == 0 {
			cause := cmp.Or(failures[i], errors.New("none came while the gateway listened"))
			notes = append(notes, t.cfg.Redact(fmt.Sprintf("source %s has no recent events: %v", source.Name, cause)))
		} else if slices.ContainsFunc(events[i][1:], func(e flow.Seen) bool { return e.AfterGap }) {
			notes = append(notes, fmt.Sprintf("source %s is too fast for all its events to be kept, so counts and sums over time come out low", source.Name))
		}
	}
	return notes
}

// Result is what a pipeline's steps make of recent events.
type Result struct {
	// Stages are the pipeline's input, and then each step's output.
	Stages   []*Stage         `json:"stages"`
	Warnings []health.Warning `json:"warnings"`
	Notes    []string         `json:"notes"`
}

// Run previews a pipeline. Its steps start empty, and the end of the events closes their windows.
func (p *Previewer) Run(ctx context.Context, cfg *config.Config, pipeline *config.Pipeline) (Result, error) {
	stages := make([]*Stage, len(pipeline.Steps)+1)
	for i := range stages {
		stages[i] = &Stage{}
	}
	t, err := p.newTrial(cfg, map[string]func(*event.Event){pipeline.Name: stages[len(stages)-1].add})
	if err != nil {
		return Result{}, err
	}
	t.Inspect(pipeline.Name, func(step int, e *event.Event) { stages[step].add(e) })
	events := inputs{}
	notes := p.gather(ctx, t, events)
	if err := t.play(ctx, events); err != nil {
		return Result{}, err
	}
	stages[0].settle(t.book, "")
	own := slices.DeleteFunc(t.Steps(), func(step flow.StepStatus) bool { return step.Pipeline != pipeline.Name })
	for i, step := range own {
		stages[i+1].settle(t.book, step.Part)
	}
	return Result{stages, append([]health.Warning{}, t.health.Warnings()...), append([]string{}, notes...)}, nil
}

package flow

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/internal/suggest"
	"gateway/processing"
)

// Options are a flow's surroundings.
type Options struct {
	Ledger *ledger.Ledger
	Health *health.Board
	// Sources are the built sources, by name. Those of recorded data need not be there.
	Sources map[string]connectors.Source
	// Recorded reports whether a source is played in event time, and ends.
	Recorded func(source string) bool
	// Outputs take the events of the sources and pipelines that they are named
	// after. An event is valid only during the call.
	Outputs map[string]func(*event.Event)
	// Prune leaves out the pipelines that feed no output, and the mistakes in their steps.
	Prune bool
	// AnyData skips the checks that only guess at the data, because it is about to be seen.
	AnyData bool
}

// Parts are named like this in the ledger and in warnings.
const (
	SourcePart   = "source "
	PipelinePart = "pipeline "
	SinkPart     = "sink "
)

// Build makes the steps and wires them. The flow is usable only if cfg.Err is nil afterwards.
func Build(cfg *config.Config, options Options) *Flow {
	b := builder{Flow: &Flow{ledger: options.Ledger, streams: map[string]*stream{}}, Options: options, cfg: cfg, byName: map[string]*pipeline{}}
	for _, source := range cfg.Sources {
		b.addSource(source)
	}
	for _, configured := range cfg.Pipelines {
		b.addPipeline(configured)
	}
	for _, configured := range cfg.Pipelines {
		b.order(b.byName[configured.Name], nil)
	}
	if options.Prune {
		b.prune()
	}
	if cfg.Err() != nil {
		return b.Flow
	}
	for _, p := range b.pipelines {
		b.wire(p)
	}
	for name, take := range options.Outputs {
		b.streams[name].receivers = append(b.streams[name].receivers, output{b.Flow, take})
	}
	for _, p := range b.pipelines {
		p.markEager()
	}
	first := slices.DeleteFunc(slices.Clone(b.Flow.Sources), func(s *Source) bool { return !s.LookedUp() })
	b.Flow.Sources = union(first, b.Flow.Sources)
	return b.Flow
}

type builder struct {
	*Flow
	Options
	cfg    *config.Config
	byName map[string]*pipeline
}

func (b *builder) addSource(configured *config.Source) {
	account := b.Ledger.Account(SourcePart + configured.Name)
	s := &Source{
		Name: configured.Name, Account: account, flow: b.Flow, health: b.Health.Part(SourcePart + configured.Name), origin: event.NewName(configured.Name),
		received: account.Counter(ledger.Received), made: account.Counter(ledger.Made), recorded: b.Recorded(configured.Name), lastStamp: -1,
	}
	s.stream = stream{emitted: account.Counter(ledger.Emitted), sources: []*Source{s}, timed: []*Source{s}, pace: pace{partial: true}}
	if configured.Settings != nil {
		s.id = digest(configured.Name, configured.Kind.Name, b.cfg.Zone().String(), spec.Identity(configured.Settings))
	}
	if encoded, ok := b.Options.Sources[s.Name].(connectors.Encoded); ok {
		s.decoder = encoded.Decoder()
	}
	s.replier, _ = b.Options.Sources[s.Name].(connectors.Replier)
	b.Flow.Sources = append(b.Flow.Sources, s)
	b.streams[s.Name] = &s.stream
}

func (b *builder) addPipeline(configured *config.Pipeline) {
	p := &pipeline{Pipeline: configured}
	p.emitted = b.Ledger.Account(PipelinePart + p.Name).Counter(ledger.Emitted)
	b.byName[p.Name], b.streams[p.Name] = p, &p.stream
	for i, step := range configured.Steps {
		s := &stage{config: step, pipeline: p, part: fmt.Sprintf("%s%s, step %d (%s)", PipelinePart, p.Name, i+1, step.Name)}
		account := b.Ledger.Account(s.part)
		s.received, s.outlet.emitted = account.Counter(ledger.Received), account.Counter(ledger.Emitted)
		s.env = &processing.Env{
			Next: &s.outlet, Clock: &processing.Clock{}, Down: b.isDown, Zone: b.cfg.Zone(), Scripts: b.cfg.Aggregates,
			Lists: b.AnyData || listsReach(b.cfg, configured, i), MaxKeys: b.cfg.Limits.Keys, Account: account, Health: b.Health.Part(s.part),
		}
		if built, ok := step.Build(s.env); ok {
			s.adopt(built)
		}
		p.stages = append(p.stages, s)
	}
}

type visit int

const (
	unvisited visit = iota
	visiting
	visited
)

// order lists p after all that feeds it, and blames unknown streams and cycles. Path is how p was reached.
func (b *builder) order(p *pipeline, path []string) {
	if p.state != unvisited {
		return
	}
	p.state, path = visiting, append(path, p.Name)
	follow := func(name, setting string, blame func(error)) {
		switch feeder := b.byName[name]; {
		case b.streams[name] == nil:
			blame(spec.Errorf(setting, "there is no source or pipeline called %q%s", name, suggest.Hint(name, b.cfg.Streams())))
		case feeder != nil && feeder.state == visiting:
			cycle := append(slices.Clone(path[slices.Index(path, name):]), name)
			blame(spec.Errorf(setting, "pipelines cannot form a cycle: %s", strings.Join(cycle, " reads ")))
		case feeder != nil:
			b.order(feeder, path)
		}
	}
	for _, s := range p.stages {
		for _, side := range s.sides {
			follow(side.Stream, side.Setting, s.config.Blame)
		}
	}
	for _, name := range p.From {
		follow(name, "from", p.Blame)
	}
	p.state = visited
	b.pipelines = append(b.pipelines, p)
}

func (b *builder) prune() {
	needed := map[string]bool{}
	for _, p := range slices.Backward(b.pipelines) {
		if needed[p.Name] = needed[p.Name] || b.Outputs[p.Name] != nil; !needed[p.Name] {
			continue
		}
		for _, name := range p.From {
			needed[name] = true
		}
		for _, s := range p.stages {
			for _, side := range s.sides {
				needed[side.Stream] = true
			}
		}
	}
	for _, p := range b.pipelines {
		p.Unused = !needed[p.Name]
	}
	b.pipelines = slices.DeleteFunc(b.pipelines, func(p *pipeline) bool { return p.Unused })
}

// wire connects a pipeline whose inputs are all wired.
func (b *builder) wire(p *pipeline) {
	var next processing.Receiver = &p.stream
	for _, s := range slices.Backward(p.stages) {
		s.outlet.next, next = next, s
	}
	var inputs []string
	for _, name := range p.From {
		from := b.streams[name]
		from.receivers, from.readers = append(from.receivers, next), append(from.readers, reader{pipeline: p})
		p.sources, p.timed, inputs = union(p.sources, from.sources), union(p.timed, from.timed), append(inputs, from.id)
		p.pace = p.pace.merged(from.pace)
	}
	slices.Sort(inputs)
	p.id = digest(inputs...)
	for i, s := range p.stages {
		identity := []string{p.id, s.config.Name, spec.Identity(s.config.Settings)}
		for _, content := range s.env.Files {
			identity = append(identity, string(content))
		}
		for j, side := range s.sides {
			from := b.streams[side.Stream]
			from.pace.through(side.Step)
			from.receivers = slices.Insert(from.receivers, 0, processing.Receiver(sideInlet{s, side.Step, s.watches[1+j]}))
			from.readers = append(from.readers, reader{pipeline: p, stage: i, side: true})
			if p.sources, identity = union(p.sources, from.sources), append(identity, from.id); side.Timed {
				p.timed = union(p.timed, from.timed)
			}
		}
		p.id, p.pace = digest(identity...), p.pace.through(s.step)
		b.checkWhole(s, p.timed)
		s.timeline = b.timelineOf(p.sources, p.timed)
		s.env.ID, s.env.Clock, s.outlet.origin = p.id, &s.timeline.clock, p.timed[0].origin
		if s.ticker != nil {
			s.timeline.tickers = append(s.timeline.tickers, s)
		}
		b.stages = append(b.stages, s)
	}
}

// checkWhole blames a step that would remember only a part of each key's events.
func (b *builder) checkWhole(s *stage, sources []*Source) {
	for _, side := range s.sides {
		if !side.Timed {
			sources = b.streams[side.Stream].sources // a lookup remembers only these
		}
	}
	for _, source := range sources {
		if shared, ok := b.Options.Sources[source.Name].(connectors.Shared); ok && shared.Partial() && s.stateful != nil {
			s.config.Blame(fmt.Errorf("%s keeps state, but source %s has a shared subscription, so it would see only some of the events; "+
				"split the load by topic instead", s.config.Name, source.Name))
		}
	}
}

// markEager keeps results independent of where batches end.
func (p *pipeline) markEager() {
	notices := func(s *stage) bool { return s.stateful != nil }
	meets := func(r reader) bool { return r.side || len(r.pipeline.From) > 1 }
	for i, s := range p.stages {
		s.eager = s.drainer != nil && (slices.ContainsFunc(p.stages[i+1:], notices) || p.leadsTo(meets, notices))
	}
}

func union(a, b []*Source) []*Source {
	all := slices.Clone(a)
	for _, source := range b {
		if !slices.Contains(all, source) {
			all = append(all, source)
		}
	}
	return all
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:12])
}

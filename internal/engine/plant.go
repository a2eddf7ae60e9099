package engine

import (
	"reflect"
	"slices"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/flow"
)

// plant is all that one configuration builds.
type plant struct {
	cfg     *config.Config
	flow    *flow.Flow
	sources []*source
	sinks   []*sink
	// player plays all sources that are recordings.
	player runner
	ticks  bool
}

// assemble builds a configuration, taking over the engine's connectors whose
// settings are the same. It starts nothing. Mistakes go to cfg.
func (e *Engine) assemble(cfg *config.Config) *plant {
	p := &plant{cfg: cfg}
	built := map[string]connectors.Source{}
	for _, configured := range cfg.Sources {
		c := e.newConnector(cfg, flow.SourcePart, configured.Name, configured.Kind.Name, configured.Settings)
		s := unchanged(e.sources, c)
		if s == nil {
			implementation, _ := configured.Build(e.env(c))
			s = newSource(c, implementation, e.intake)
		}
		p.sources, built[s.name] = append(p.sources, s), s.implementation
	}
	for _, configured := range cfg.Sinks {
		c := e.newConnector(cfg, flow.SinkPart, configured.Name, configured.Kind.Name, configured.Settings)
		s := unchanged(e.sinks, c)
		if s == nil {
			implementation, _ := configured.Build(e.env(c))
			s = newSink(c, implementation, e)
		}
		p.sinks = append(p.sinks, s)
	}
	p.flow = flow.Build(cfg, flow.Options{
		Ledger: e.ledger, Health: e.health, Sources: built, Outputs: p.outputs(),
		Recorded: func(name string) bool { return connectors.IsRecorded(built[name]) },
	})
	p.ticks = p.flow.Ticks()
	return p
}

func (p *plant) outputs() map[string]func(*event.Event) {
	outputs := map[string]func(*event.Event){}
	for _, pipeline := range p.cfg.Pipelines {
		origin := event.NewName(pipeline.Name)
		var sinks []*sink
		for _, name := range pipeline.To {
			sinks = append(sinks, named(p.sinks, name))
		}
		outputs[pipeline.Name] = func(e *event.Event) {
			for _, s := range sinks {
				s.queue(origin, e)
			}
		}
	}
	return outputs
}

// connected is a source or a sink.
type connected interface {
	comparable
	base() *connector
}

func named[T connected](list []T, name string) (found T) {
	if i := slices.IndexFunc(list, func(item T) bool { return item.base().name == name }); i >= 0 {
		found = list[i]
	}
	return found
}

// unchanged returns the item that is configured just like c, or nil.
func unchanged[T connected](list []T, c *connector) (none T) {
	if item := named(list, c.name); item != none && reflect.DeepEqual(item.base().identity, c.identity) {
		return item
	}
	return none
}

func (p *plant) connectors() []*connector {
	var all []*connector
	for _, s := range p.sources {
		all = append(all, s.connector)
	}
	for _, s := range p.sinks {
		all = append(all, s.connector)
	}
	return all
}

func (p *plant) sourceRunners() []*runner {
	runners := []*runner{&p.player}
	for _, s := range p.sources {
		runners = append(runners, &s.runner)
	}
	return runners
}

func (p *plant) sinkRunners() []*runner {
	var runners []*runner
	for _, s := range p.sinks {
		runners = append(runners, &s.runner)
	}
	return runners
}

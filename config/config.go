// Package config loads a configuration and finds its mistakes.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gateway/connectors"
	"gateway/internal/spec"
	"gateway/processing"
)

// Catalog is the kinds of component that a configuration may use.
type Catalog struct {
	Sources []connectors.SourceKind
	Steps   []processing.Kind
	Sinks   []connectors.SinkKind
}

// Config is a loaded configuration. It may hold mistakes, and building its
// components may add more, so that a person sees them all at once: ask Err before using it.
type Config struct {
	General
	Path      string
	Sources   []*Source
	Pipelines []*Pipeline
	Sinks     []*Sink
	// SetsListen says that web.listen is written, and not the default.
	SetsListen bool
	// Files are those that settings name, and VariableFiles those of each ${file:PATH}.
	Files         []NamedFile
	VariableFiles []string

	secrets  []string
	mistakes []spec.Mistake
}

// NamedFile is a file or folder, with the setting that names it.
type NamedFile struct {
	Path, Setting string
	Line, Column  int
}

// Source is a configured source.
type Source = Component[connectors.Env, connectors.Source]

// Step is a configured step.
type Step = Component[*processing.Env, processing.Step]

// Sink is a configured sink.
type Sink = Component[connectors.Env, connectors.Sink]

// Component is one configured source, step or sink.
type Component[E, T any] struct {
	Name string
	Kind spec.Kind[E, T]
	// Settings is nil if they hold a mistake.
	Settings any

	node   *spec.Node
	report func(...spec.Mistake)
}

// Build makes the component. If that fails, the reason is among the configuration's mistakes.
func (c *Component[E, T]) Build(env E) (built T, ok bool) {
	if c.Settings == nil {
		return built, false
	}
	built, err := c.Kind.Build(c.Settings, env)
	c.Blame(err)
	return built, err == nil
}

// Blame adds an error about the component's settings to the configuration's mistakes.
func (c *Component[E, T]) Blame(err error) { c.report(c.node.Locate(err)...) }

// Pipeline is a chain of steps.
type Pipeline struct {
	Name string
	// From names sources and pipelines, and To names sinks.
	From, To []string
	Steps    []*Step
	// Unused excuses the mistakes in its steps, such as a model that a replay is to give the training data for.
	Unused bool

	node         *spec.Node
	config       *Config
	stepMistakes []spec.Mistake
}

func (p *Pipeline) addToSteps(mistakes ...spec.Mistake) {
	p.stepMistakes = append(p.stepMistakes, mistakes...)
}

// Blame adds an error about the pipeline's settings to the configuration's mistakes.
func (p *Pipeline) Blame(err error) { p.config.add(p.node.Locate(err)...) }

// Streams lists the names of all sources and pipelines.
func (c *Config) Streams() []string {
	var names []string
	for _, source := range c.Sources {
		names = append(names, source.Name)
	}
	for _, pipeline := range c.Pipelines {
		names = append(names, pipeline.Name)
	}
	return names
}

// Zone returns the zone of times that are written without one.
func (c *Config) Zone() *time.Location { return cmp.Or(c.Timezone.Location, time.UTC) }

// Redact masks the configuration's secrets in a text that is to be shown.
func (c *Config) Redact(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, spec.Mask)
	}
	return text
}

// shortestSecret keeps Redact from masking bits of ordinary words, which would also give the secret away.
const shortestSecret = 4

func (c *Config) hide(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			c.secrets = append(c.secrets, secret)
		}
	}
	slices.SortFunc(c.secrets, func(a, b string) int { return len(b) - len(a) })
}

func (c *Config) add(mistakes ...spec.Mistake) { c.mistakes = append(c.mistakes, mistakes...) }

// Err returns every mistake found so far, as an *Error, or nil.
func (c *Config) Err() error {
	mistakes := slices.Clone(c.mistakes)
	for _, pipeline := range c.Pipelines {
		if !pipeline.Unused {
			mistakes = append(mistakes, pipeline.stepMistakes...)
		}
	}
	if len(mistakes) == 0 {
		return nil
	}
	for i := range mistakes {
		mistakes[i].Message = c.Redact(mistakes[i].Message)
	}
	slices.SortStableFunc(mistakes, func(a, b spec.Mistake) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return &Error{Path: c.Path, Mistakes: slices.Compact(mistakes)}
}

// Error is the mistakes of one file.
type Error struct {
	Path     string
	Mistakes []spec.Mistake
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Mistakes))
	for i, mistake := range e.Mistakes {
		lines[i] = fmt.Sprintf("%s:%v", e.Path, mistake)
	}
	return strings.Join(lines, "\n")
}

// Package flowtest runs configurations in virtual time, for the tests of steps.
package flowtest

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/catalog"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/flow"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/internal/spec"
)

// T is what a harness needs of a test. Both *testing.T and *rapid.T will do.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// TickEvery is how often a harness ticks while time passes.
const TickEvery = 250 * time.Millisecond

// Options vary a harness.
type Options struct {
	// Replay makes the sources recorded ones.
	Replay bool
	// Dir holds the files that the configuration names.
	Dir string
}

// Harness is a running configuration, whose sources are all of `type: test`.
type Harness struct {
	Flow   *flow.Flow
	Ledger *ledger.Ledger
	Health *health.Board
	// Now is the wall clock, which a test may step.
	Now int64

	t       T
	text    string
	options Options
	elapsed time.Duration
	results map[string][]event.Event
}

// Pipeline returns a configuration with the sources `in` and `other`, and one pipeline, `out`, that reads `in`.
func Pipeline(steps ...string) string {
	return "sources: {in: {type: test}, other: {type: test}}\npipelines:\n  out:\n    from: in\n    steps:\n      - " +
		strings.Join(steps, "\n      - ") + "\n"
}

// New starts a configuration, with its sources connected and caught up.
func New(t T, text string, options Options) *Harness {
	t.Helper()
	h, err := Try(text, options)
	if err != nil {
		t.Fatalf("%v", err)
	}
	h.t = t
	return h
}

// Try is New for a configuration that may hold mistakes.
func Try(text string, options Options) (*Harness, error) {
	h := &Harness{text: text, options: options, Ledger: ledger.New(), results: map[string][]event.Event{}}
	return h, h.build()
}

func (h *Harness) build() error {
	kinds := catalog.All
	kinds.Sources = []connectors.SourceKind{spec.Describe(spec.About{Name: "test"}, func(*testSettings, connectors.Env) (connectors.Source, error) {
		return struct{}{}, nil
	})}
	cfg, err := config.Parse(filepath.Join(h.options.Dir, "gateway.yaml"), []byte(h.text), config.Options{Catalog: kinds, Offline: true})
	if err != nil {
		return err
	}
	outputs := map[string]func(*event.Event){}
	for _, pipeline := range cfg.Pipelines {
		outputs[pipeline.Name] = func(e *event.Event) { h.results[pipeline.Name] = append(h.results[pipeline.Name], e.Clone()) }
	}
	h.Health = health.NewBoard(slog.New(slog.DiscardHandler), cfg.Redact)
	h.Flow = flow.Build(cfg, flow.Options{
		Ledger: h.Ledger, Health: h.Health, Outputs: outputs, Recorded: func(string) bool { return h.options.Replay },
	})
	for _, source := range h.Flow.Sources {
		source.Live = true
	}
	h.Flow.SetClock(h.Now, h.elapsed)
	return cfg.Err()
}

type testSettings struct {
	Variant string `setting:"variant" doc:"Tells one source's settings from another's."`
}

// Feed gives copies of events to a source.
func (h *Harness) Feed(source string, events ...event.Event) {
	h.Flow.SetClock(h.Now, h.elapsed)
	for i := range events {
		h.Flow.Source(source).Take(&connectors.Message{Event: new(events[i].Clone())})
	}
}

// Pass lets time go by without events.
func (h *Harness) Pass(duration time.Duration) {
	for duration > 0 {
		passed := min(duration, TickEvery)
		duration, h.Now, h.elapsed = duration-passed, h.Now+int64(passed), h.elapsed+passed
		h.Flow.SetClock(h.Now, h.elapsed)
		h.Flow.Tick(passed)
	}
	h.Flow.Review()
}

// SetDown disconnects a source, or connects it again.
func (h *Harness) SetDown(source string, down bool) {
	h.Flow.Source(source).Down, h.Flow.Source(source).Live = down, !down
}

// Restart saves all state and loads it into a new flow.
func (h *Harness) Restart() {
	h.t.Helper()
	h.Reconfigure(h.text)
}

// Reconfigure restarts with another configuration, and returns the steps whose state was left behind.
func (h *Harness) Reconfigure(text string) []string {
	h.t.Helper()
	var snapshot codec.Writer
	h.Flow.Drain()
	h.Flow.Save(&snapshot)
	h.text = text
	if err := h.build(); err != nil {
		h.t.Fatalf("%v", err)
	}
	abandoned, err := h.Flow.Load(codec.NewReader(snapshot.Data))
	if err != nil {
		h.t.Fatalf("loading the snapshot: %v", err)
	}
	h.Flow.Resume()
	return abandoned
}

// End ends every source, as the end of a replay does.
func (h *Harness) End() {
	for _, source := range h.Flow.Sources {
		source.End()
	}
}

// Take returns, and forgets, what a pipeline has emitted.
func (h *Harness) Take(pipeline string) []event.Event {
	h.Flow.Drain()
	events := h.results[pipeline]
	delete(h.results, pipeline)
	return events
}

// Lines is Take, with each event as JSON.
func (h *Harness) Lines(pipeline string) []string {
	var lines []string
	for _, e := range h.Take(pipeline) {
		lines = append(lines, e.String())
	}
	return lines
}

// Count sums an outcome, such as "rejected: late", over all steps.
func (h *Harness) Count(outcome string) uint64 {
	var sum uint64
	for _, step := range h.Flow.Steps() {
		sum += h.Ledger.Account(step.Part).Counts()[outcome]
	}
	return sum
}

// Event makes an event, some time after the epoch, from names and values in turn.
func Event(at time.Duration, namesAndValues ...any) event.Event {
	e := event.Event{Time: int64(at)}
	for i := 0; i < len(namesAndValues); i += 2 {
		e.Add(event.NewName(namesAndValues[i].(string)), Value(namesAndValues[i+1]))
	}
	return e
}

// Value converts a Go value: an int becomes a float, as in JSON, and an int64 an integer.
func Value(value any) event.Value {
	switch value := value.(type) {
	case nil:
		return event.Value{}
	case event.Value:
		return value
	case int:
		return event.Float(float64(value))
	case int64:
		return event.Int(value)
	case float64:
		return event.Float(value)
	case bool:
		return event.Bool(value)
	case string:
		return event.Text(value)
	case []any:
		items := make([]event.Value, len(value))
		for i, item := range value {
			items[i] = Value(item)
		}
		return event.List(items)
	}
	panic(fmt.Sprintf("flowtest: no value for a %T", value))
}

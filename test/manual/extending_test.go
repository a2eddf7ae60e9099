//go:build linux

package manual

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/internal/catalog"
	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
	"gateway/internal/spec"
	"gateway/processing"
)

var Negate = spec.Describe(spec.About{
	Name:    "negate",
	Doc:     "Changes the sign of a field.",
	Example: "negate: {field: torque}",
}, newNegate)

type negateSettings struct {
	Field string `setting:"field,required" doc:"The field to change."`
}

func newNegate(settings *negateSettings, env *processing.Env) (processing.Step, error) {
	slot := env.Need(settings.Field)[0]
	return processing.StepFunc(func(e *event.Event) {
		if x, ok := slot.Get(e).Number(); ok {
			slot.Set(e, event.Float(-x))
		}
		env.Next.Event(e)
	}), nil
}

var Load = spec.Describe(spec.About{
	Name:    "load",
	Doc:     "Polls the box's load average.",
	Example: "every: 10s",
}, func(settings *loadSource, _ connectors.Env) (connectors.Source, error) { return settings, nil })

type loadSource struct {
	Every time.Duration `setting:"every" default:"10s" doc:"How often to poll."`
}

func (s *loadSource) Run(ctx context.Context, intake connectors.Intake) error {
	name := event.NewName("load")
	return connectors.Poll(ctx, intake, s.Every, func(context.Context) (connectors.Message, error) {
		var info unix.Sysinfo_t
		err := unix.Sysinfo(&info)
		e := &event.Event{Time: event.NoTime}
		e.Add(name, event.Float(float64(info.Loads[0])/(1<<16)))
		return connectors.Message{Event: e}, err
	})
}

func TestArchitectureShowsThisCode(t *testing.T) {
	page, code := Page{Text: read(t, "docs/architecture.md")}, read(t, "test/manual/extending_test.go")
	for _, block := range page.Blocks("go") {
		if !strings.Contains(code, block.Text) {
			t.Errorf("the code at %s differs from this file's", block.Place)
		}
	}
}

func TestExampleStep(t *testing.T) {
	shipped := catalog.All.Steps
	t.Cleanup(func() { catalog.All.Steps = shipped })
	catalog.All.Steps = []processing.Kind{Negate}
	h := flowtest.New(t, flowtest.Pipeline(Negate.Example), flowtest.Options{})
	h.Feed("in", flowtest.Event(0, "torque", 3))
	if got, want := h.Lines("out"), []string{`{"time":"1970-01-01T00:00:00Z","torque":-3}`}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExampleSource(t *testing.T) {
	messages, err := connectortest.Read(t, connectortest.Source(t, Load, connectors.Env{}, "%s", Load.Example), 1)
	if err != nil {
		t.Fatal(err)
	}
	connectortest.Expect(t, "the reading", connectortest.Describe(messages[0]), "load=…")
}

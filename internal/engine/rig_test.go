package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gateway/cep"
	"gateway/config"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
)

// rig is an engine between a source and a sink that a test works by hand.
type rig struct {
	*Engine
	t        *testing.T
	dir      string
	messages chan connectors.Message
	stop     func()

	connections   atomic.Int32
	sinkIsDown    atomic.Bool
	sinkPanics    atomic.Bool
	deliveredLock sync.Mutex
	delivered     []event.Event
}

type fakeSettings struct {
	Variant string `setting:"variant,neutral"`
}

func newRig(t *testing.T) *rig {
	return &rig{t: t, dir: t.TempDir(), messages: make(chan connectors.Message)}
}

func (r *rig) configuration(variant, pipelines string) *config.Config {
	kinds := config.Catalog{
		Sources: []connectors.SourceKind{spec.Describe(spec.About{Name: "fake"}, func(*fakeSettings, connectors.Env) (connectors.Source, error) { return fakeSource{r}, nil })},
		Sinks:   []connectors.SinkKind{spec.Describe(spec.About{Name: "fake"}, func(*fakeSettings, connectors.Env) (connectors.Sink, error) { return fakeSink{r}, nil })},
		Steps:   []processing.Kind{processing.Set, cep.Rolling, cep.Window, faultyStep},
	}
	text := fmt.Sprintf("sources: {in: {type: fake, variant: %q}}\nsinks: {out: {type: fake}}\npipelines:\n%s", variant, pipelines)
	cfg, err := config.Parse("gateway.yaml", []byte(text), config.Options{Catalog: kinds})
	if err != nil {
		r.t.Fatal(err)
	}
	return cfg
}

func (r *rig) start(pipelines string, clock *clock) {
	e, err := Open(r.configuration("", pipelines), Options{DataDir: r.dir, Log: slog.New(slog.DiscardHandler), clock: clock})
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- e.Run(ctx) }()
	r.Engine, r.stop = e, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.stop)
}

// send returns once the engine has taken a reading of x.
func (r *rig) send(x float64) {
	before := r.now().Sources[0].Counts["received"]
	r.messages <- connectors.Message{Event: &event.Event{Time: event.NoTime, Fields: []event.Field{{Name: event.NewName("x"), Value: event.Float(x)}}}}
	r.await("the reading", func() bool { return r.now().Sources[0].Counts["received"] > before })
}

func (r *rig) now() Status {
	status, err := r.Status(context.Background())
	if err != nil {
		r.t.Fatal(err)
	}
	return status
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s: %+v", what, r.now())
		}
	}
}

func (r *rig) awaitDelivered(count int) (delivered []event.Event) {
	r.t.Helper()
	r.await("delivery", func() bool {
		r.deliveredLock.Lock()
		defer r.deliveredLock.Unlock()
		delivered = slices.Clone(r.delivered)
		return len(delivered) >= count
	})
	return delivered
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("got %s, want %s", text, want)
	}
}

type fakeSource struct{ rig *rig }

func (s fakeSource) Run(ctx context.Context, intake connectors.Intake) error {
	s.rig.connections.Add(1)
	intake.Connected()
	for ctx.Err() == nil {
		select {
		case m := <-s.rig.messages:
			intake.Deliver(m)
			intake.Hurry()
		case <-time.After(tickEvery):
			intake.CaughtUp(tickEvery)
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

type fakeSink struct{ rig *rig }

func (fakeSink) Historian() {}

func (fakeSink) Close() {}

func (s fakeSink) Connect(context.Context) error {
	if s.rig.sinkIsDown.Load() {
		return errors.New("down")
	}
	return nil
}

func (s fakeSink) Write(_ context.Context, outputs []connectors.Output) (connectors.Outcome, error) {
	if s.rig.sinkPanics.Swap(false) {
		panic("a fault in the sink")
	}
	s.rig.deliveredLock.Lock()
	defer s.rig.deliveredLock.Unlock()
	for i := range outputs {
		s.rig.delivered = append(s.rig.delivered, outputs[i].Clone())
	}
	return connectors.Outcome{Done: len(outputs)}, nil
}

// faultyStep panics when x is 13.
var faultyStep = spec.Describe(spec.About{Name: "faulty"}, func(_ *fakeSettings, env *processing.Env) (processing.Step, error) {
	return processing.StepFunc(func(e *event.Event) {
		if event.Equal(e.Get(event.NewName("x")), event.Float(13)) {
			panic("a fault in the step")
		}
		env.Next.Event(e)
	}), nil
})

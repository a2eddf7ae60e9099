package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gateway/cep"
	"gateway/config"
	"gateway/connectors"
	"gateway/internal/codec"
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
	// settings are further top-level ones.
	settings string

	connections   atomic.Int32
	sinkIsDown    atomic.Bool
	sinkPanics    atomic.Bool
	sinkRejects   atomic.Bool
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
		Steps:   []processing.Kind{processing.Set, cep.Rolling, cep.Window, cep.Reorder, faultyStep, forgetfulStep},
	}
	text := fmt.Sprintf("%s\nsources: {in: {type: fake, variant: %q}}\nsinks: {out: {type: fake}}\npipelines:\n%s", r.settings, variant, pipelines)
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
	go func() {
		var err error
		defer func() { done <- err }()
		defer e.abort()
		err = e.Run(ctx)
	}()
	r.Engine, r.stop = e, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.stop)
}

// abort releases what a Run that has crashed still holds, and stores nothing.
func (e *Engine) abort() {
	stopAll(slices.Concat(e.sourceRunners(), e.sinkRunners())...)
	_ = e.closeFolder()
}

// crash ends the engine as kill -9 would.
func (r *rig) crash() {
	_ = r.call(context.Background(), runtime.Goexit)
	r.stop()
}

// commit returns once all that the engine has taken is on disk.
func (r *rig) commit() {
	var err error
	if err = cmp.Or(r.call(context.Background(), func() { err = r.settle() }), err); err != nil {
		r.t.Fatal(err)
	}
}

func reading(x float64) connectors.Message {
	return connectors.Message{Event: &event.Event{Time: event.NoTime, Fields: []event.Field{{Name: event.NewName("x"), Value: event.Float(x)}}}}
}

// send returns once the engine has taken a reading of x.
func (r *rig) send(x float64) {
	before := r.now().Sources[0].Counts["received"]
	r.messages <- reading(x)
	r.await("the reading", func() bool { return r.now().Sources[0].Counts["received"] > before })
}

func (r *rig) now() Status {
	status, err := r.Status(context.Background())
	if err = cmp.Or(err, status.Balance()); err != nil {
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
	if s.rig.sinkPanics.Swap(false) || slices.ContainsFunc(outputs, func(o connectors.Output) bool { return hasX(&o.Event, sinkPoison) }) {
		panic("a fault in the sink")
	}
	if s.rig.sinkRejects.Load() {
		var outcome connectors.Outcome
		for range outputs {
			outcome.Reject(connectors.Fault{Reason: "refused"})
		}
		return outcome, nil
	}
	s.rig.deliveredLock.Lock()
	defer s.rig.deliveredLock.Unlock()
	for i := range outputs {
		s.rig.delivered = append(s.rig.delivered, outputs[i].Clone())
	}
	return connectors.Outcome{Done: len(outputs)}, nil
}

// These values of x make faultyStep panic, make it end the engine past recovery, and make the sink panic.
const stepPoison, fatalPoison, sinkPoison = 13, -13, -26

func hasX(e *event.Event, x float64) bool {
	return event.Equal(e.Get(event.NewName("x")), event.Float(x))
}

var faultyStep = spec.Describe(spec.About{Name: "faulty"}, func(_ *fakeSettings, env *processing.Env) (processing.Step, error) {
	return processing.StepFunc(func(e *event.Event) {
		if hasX(e, stepPoison) {
			panic("a fault in the step")
		} else if hasX(e, fatalPoison) {
			runtime.Goexit()
		}
		env.Next.Event(e)
	}), nil
})

// forgetfulStep panics in the method that its variant names.
var forgetfulStep = spec.Describe(spec.About{Name: "forgetful"}, func(s *fakeSettings, env *processing.Env) (processing.Step, error) {
	return forgetful{func(e *event.Event) { env.Next.Event(e) }, s.Variant}, nil
})

type forgetful struct {
	processing.StepFunc
	faulty string
}

func (f forgetful) enter(method string) {
	if method == f.faulty {
		panic("a fault in " + method)
	}
}

func (f forgetful) Save(w *codec.Writer) { w.Bool(true); f.enter("Save") }

func (f forgetful) Load(r *codec.Reader) { r.Bool(); f.enter("Load") }

func (f forgetful) Held() processing.Held { f.enter("Held"); return processing.Held{} }

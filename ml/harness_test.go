package ml

import (
	"encoding/json"
	"os"
	"testing"

	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// rig runs a model step, and collects what it emits.
type rig struct {
	processing.Step
	env     *processing.Env
	emitted []event.Event
}

type discard struct{}

func (discard) Event(*event.Event)           {}
func (discard) Progress(processing.Progress) {}

type collector struct {
	discard
	rig *rig
}

func (c collector) Event(e *event.Event) { c.rig.emitted = append(c.rig.emitted, e.Clone()) }

func tryRig(dir, settings string) (r *rig, err error) {
	r = &rig{env: &processing.Env{MaxKeys: 1000, Account: ledger.New().Account("test")}}
	r.env.Next = collector{rig: r}
	r.Step, err = Step.BuildFromYAML("{"+settings+"}", dir, r.env)
	return r, err
}

func newRig(t testing.TB, dir, settings string) *rig {
	t.Helper()
	r, err := tryRig(dir, settings)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// send passes one event, given as names and values in turn.
func (r *rig) send(pairs ...any) {
	var e event.Event
	for i := 0; i < len(pairs); i += 2 {
		e.Add(event.NewName(pairs[i].(string)), toValue(pairs[i+1]))
	}
	r.Event(&e)
}

func (r *rig) drain() { r.Step.(processing.Drainer).Drain() }

// outputs drains the step, and returns the result of each event since the last call.
func (r *rig) outputs() []event.Value {
	r.drain()
	var outputs []event.Value
	for _, e := range r.emitted {
		outputs = append(outputs, e.Get(event.NewName("output")))
	}
	r.emitted = nil
	return outputs
}

func toValue(v any) event.Value {
	switch v := v.(type) {
	case float64:
		return event.Float(v)
	case int:
		return event.Int(int64(v))
	case bool:
		return event.Bool(v)
	case string:
		return event.Text(v)
	case []any:
		items := make([]event.Value, len(v))
		for i, item := range v {
			items[i] = toValue(item)
		}
		return event.List(items)
	}
	return event.Value{}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readJSON(t testing.TB, path string, into any) {
	t.Helper()
	if err := json.Unmarshal(readFile(t, path), into); err != nil {
		t.Fatal(err)
	}
}

package cep

import (
	"errors"
	"fmt"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
	"gateway/processing/expr"
)

// Reduce describes the `reduce` step.
var Reduce = spec.Describe(spec.About{
	Name:    "reduce",
	Doc:     "Adds a running value that a formula of your own carries from each event to the next.",
	Example: "reduce: {as: smooth, start: temperature, next: 0.9 * smooth + 0.1 * temperature, by: machine}",
}, newReduce)

type reduceSettings struct {
	As    string    `setting:"as,required" doc:"The field to add. In next, this name is the previous value."`
	Start spec.Expr `setting:"start,required" doc:"The value at a key's first event."`
	Next  spec.Expr `setting:"next,required" doc:"The value at each later event. If it is missing, the event gets none and the previous value is kept."`
	processing.By
}

// maxReduced bounds a running text or list, in bytes and items.
const maxReduced = 4096

type reduce struct {
	env         *processing.Env
	keys        *processing.Keyed[event.Value]
	as          event.Slot
	start, next expr.Eval
	previous    event.Value
}

func newReduce(s *reduceSettings, env *processing.Env) (processing.Step, error) {
	r := &reduce{env: env, keys: processing.NewKeyed[event.Value](env, s.By.By)}
	var asErr, startErr, nextErr error
	r.as, asErr = processing.Output("as", s.As)
	r.start, startErr = env.Compile("start", s.Start)
	r.next, nextErr = env.CompileWith("next", s.Next, func(name string) expr.Eval {
		if name != s.As {
			return nil
		}
		return func(*event.Event) event.Value { return r.previous }
	})
	return r, errors.Join(asErr, startErr, nextErr)
}

// Event takes one event.
func (r *reduce) Event(e *event.Event) {
	k, _ := r.keys.Of(e)
	if k == nil {
		return
	}
	calculate := r.next
	if r.previous = k.State; k.State.Missing() {
		calculate = r.start
	}
	value := calculate(e)
	if bulk(value) > maxReduced {
		r.env.Reject("value too large", fmt.Sprintf("%s would grow past %d characters or items", r.as.Name, maxReduced), e)
		return
	}
	if !value.Missing() {
		k.State = value
	}
	r.keys.Tag(e)
	r.as.Set(e, value)
	r.env.Next.Event(e)
}

func bulk(value event.Value) int {
	sum := len(value.Text())
	for _, item := range value.List() {
		sum += 1 + bulk(item)
	}
	return sum
}

// Rewrites reports whether the step sets a field.
func (r *reduce) Rewrites(name event.Name) bool { return name == r.as.Name }

// Held tells how much the step holds.
func (r *reduce) Held() processing.Held { return processing.Held{Keys: r.keys.Len()} }

// Save writes the state.
func (r *reduce) Save(w *codec.Writer) {
	r.keys.Save(w, func(k *processing.Key[event.Value]) { k.State.Save(w) })
}

// Load restores what Save wrote.
func (r *reduce) Load(reader *codec.Reader) {
	r.keys.Load(reader, func(k *processing.Key[event.Value]) { k.State = event.LoadValue(reader) })
}

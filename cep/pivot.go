package cep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
)

// Pivot describes the `pivot` step.
var Pivot = spec.Describe(spec.About{
	Name:    "pivot",
	Doc:     "Turns labelled values into events that hold the key and each signal's latest value.",
	Example: "pivot: {name: signal, value: value, signals: [temperature, pressure], by: machine}",
}, newPivot)

type pivotSettings struct {
	Name    string        `setting:"name,required" doc:"The field that says which signal an event is about."`
	Value   string        `setting:"value" default:"value" doc:"The field that holds its value. An event without one makes the signal missing."`
	Signals []string      `setting:"signals" doc:"The signals to keep; by default all, up to 1,000 for each key."`
	MaxAge  time.Duration `setting:"max_age" doc:"A value older than this is missing. So is one whose source is down."`
	processing.By
}

const maxSignals = 1000

type pivot struct {
	*results
	keys        *processing.Keyed[[]signal]
	by          []string
	name, value event.Slot
	// listed has the signals to keep, or nil for all.
	listed map[string]event.Name
	order  []signal
	maxAge int64
	others *ledger.Counter
	label  []byte
}

type signal struct {
	name, source event.Name
	value        event.Value
	time         int64
}

func newPivot(s *pivotSettings, env *processing.Env) (processing.Step, error) {
	slots := env.Need(s.Name, s.Value)
	p := &pivot{
		results: newResults(env, nil, true), keys: processing.NewKeyed[[]signal](env, s.By.By), by: s.By.By,
		name: slots[0], value: slots[1], maxAge: int64(s.MaxAge), others: env.Dropped("other signal"),
	}
	var mistakes []error
	if len(s.Signals) > 0 {
		p.listed = map[string]event.Name{}
	}
	for i, name := range s.Signals {
		if p.isTaken(name) {
			mistakes = append(mistakes, spec.Errorf(fmt.Sprint("signals.", i), "a signal cannot be called %q, which is the time or a `by` field", name))
		}
		if _, twice := p.listed[name]; twice {
			continue
		}
		p.listed[name] = event.NewName(name)
		p.order = append(p.order, signal{name: p.listed[name]})
	}
	return p, errors.Join(mistakes...)
}

func (p *pivot) isTaken(name string) bool {
	return name == "" || name == "time" || slices.Contains(p.by, name)
}

// signalOf returns the signal that an event is about. It reports false if it has accounted for the event instead.
func (p *pivot) signalOf(e *event.Event) (event.Name, bool) {
	label := p.name.Get(e)
	if p.listed != nil {
		p.label = label.AppendText(p.label[:0])
		name, wanted := p.listed[string(p.label)]
		if !wanted {
			p.others.N++
		}
		return name, wanted
	}
	text := label.String()
	if p.isTaken(text) {
		p.env.Reject("no signal", fmt.Sprintf("%s must name a signal, and not the time or a `by` field", p.name.Name), e)
		return event.Name{}, false
	}
	return event.NewName(text), true
}

// Event takes one event.
func (p *pivot) Event(e *event.Event) {
	name, ok := p.signalOf(e)
	if !ok {
		return
	}
	k, isNew := p.keys.Of(e)
	if k == nil {
		return
	}
	if isNew {
		k.State = slices.Clone(p.order)
	}
	latest := signal{name, e.Source, p.value.Get(e), e.Time}
	i := slices.IndexFunc(k.State, func(s signal) bool { return s.name == name })
	switch {
	case i >= 0:
		k.State[i] = latest
	case len(k.State) < maxSignals:
		k.State = append(k.State, latest)
	default:
		p.env.Reject("too many signals", fmt.Sprintf("the key has its limit of %d signals; list those you need under `signals`", maxSignals), e)
		return
	}
	out := p.begin(e.Time, p.keys.Fields(k))
	out.Source, out.AtEnd = e.Source, e.AtEnd
	for _, s := range k.State {
		if fresh := p.maxAge == 0 || e.Time-s.time <= p.maxAge; fresh && (s.source == e.Source || !p.env.Down(s.source)) {
			out.Add(s.name, s.value)
		}
	}
	p.env.Next.Event(out)
}

// Rewrites reports that only the key's fields are left as they were.
func (p *pivot) Rewrites(name event.Name) bool { return !slices.Contains(p.by, name.String()) }

// Held tells how much the step holds.
func (p *pivot) Held() processing.Held {
	return held(p.keys, func(signals *[]signal) int { return len(*signals) })
}

// Save writes the state.
func (p *pivot) Save(w *codec.Writer) {
	p.keys.Save(w, func(k *processing.Key[[]signal]) {
		w.Len(len(k.State))
		for _, s := range k.State {
			w.Text(s.name.String())
			w.Text(s.source.String())
			s.value.Save(w)
			w.Int(s.time)
		}
	})
}

// Load restores what Save wrote.
func (p *pivot) Load(r *codec.Reader) {
	p.keys.Load(r, func(k *processing.Key[[]signal]) {
		for range r.Len() {
			k.State = append(k.State, signal{event.NewName(r.Text()), event.NewName(r.Text()), event.LoadValue(r), r.Int()})
		}
	})
}

package ml

import (
	"fmt"
	"math"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
)

// Step describes the `model` step.
var Step = spec.Describe(spec.About{
	Name:    "model",
	Doc:     "Runs a Keras or ONNX model on each event, and adds the probability of the positive class.",
	Example: "model: {file: failure.h5, inputs: [temperature, pressure, mass_flow], as: risk}",
}, newStep)

type settings struct {
	File   spec.File  `setting:"file,required" doc:"The .keras, .h5 or .onnx file, as it was exported."`
	Inputs []string   `setting:"inputs" doc:"The fields that the model reads, in the order in which it was trained. A model with a named input for each field needs none."`
	Order  *spec.File `setting:"order" doc:"In place of inputs, a JSON file like {\"order\": [\"temperature\", \"mass_flow\"]}."`
	Lists  bool       `setting:"lists,neutral" doc:"Says that some inputs are lists, so that fewer fields than the model has inputs are no mistake."`
	By     []string   `setting:"by" doc:"One field or a list of them. A sequence model reads the latest events of each combination of their values."`
	As     string     `setting:"as" default:"output" doc:"The field that gets the result."`
	Impute bool       `setting:"impute" doc:"Hands missing inputs to the model's own imputer or trees, in place of giving no result."`
	Options
}

// step gathers events, and runs them through the model together.
type step struct {
	env    *processing.Env
	model  *Model
	inputs []event.Slot
	output event.Slot
	impute bool
	// histories holds each key's latest inputs, oldest first.
	histories *processing.Keyed[[]float32]

	held      []heldEvent
	heldCount int
	rows      int
	values    []event.Value
	spelling  []byte

	incomplete, early *ledger.Counter
}

type heldEvent struct {
	event.Event
	hasRow bool
}

// sequenceStep is a step that remembers earlier events.
type sequenceStep struct{ *step }

func newStep(s *settings, env *processing.Env) (processing.Step, error) {
	fields, setting, err := s.namedFields()
	if err != nil {
		return nil, err
	}
	options := s.Options
	options.fields = len(fields)
	model, err := Load(s.File, options)
	if err != nil {
		return nil, spec.Errorf("file", "%w", err)
	}
	if fields, err = model.matchFields(fields, s.Lists || env.Lists); err != nil {
		return nil, spec.Errorf(setting, "%w", err)
	}
	output, err := processing.Output("as", s.As)
	if err != nil {
		return nil, err
	}
	if s.Impute && !model.handlesNaN {
		return nil, spec.Errorf("impute", "the model has no imputer, and no trees that know missing values; use a `fill` step before it")
	}
	env.Files = append(env.Files, model.external.digests...)
	st := &step{
		env: env, model: model, inputs: env.Need(fields...), output: output, impute: s.Impute,
		values:     make([]event.Value, 0, len(fields)),
		held:       make([]heldEvent, model.Batch()),
		incomplete: env.Account.Because(ledger.SetAside, "model input missing"),
	}
	if model.Steps() == 1 {
		return st, nil
	}
	st.histories = processing.NewKeyed[[]float32](env, s.By)
	st.early = env.Account.Because(ledger.SetAside, "model needs more events")
	return sequenceStep{st}, nil
}

func (s *step) Event(e *event.Event) {
	var filled bool
	switch values, l := s.read(e), &s.model.layout; {
	case values == nil:
		s.incomplete.N++
	case len(values) == l.width():
		filled = s.fillRow(e, values)
	case len(values) == len(l.columns):
		key, _ := s.histories.Of(e)
		if key == nil {
			return
		}
		s.histories.Tag(e)
		filled = s.extend(&key.State, e, values)
	default:
		s.setAside("wrong number of model inputs", e, "the model takes %s, but the fields hold %d values", s.model.takes(), len(values))
	}
	held := &s.held[s.heldCount]
	held.CopyFrom(e)
	if held.hasRow = filled; filled {
		s.rows++
	}
	if s.heldCount++; s.heldCount == len(s.held) {
		s.Drain()
	}
}

// read returns the values of the input fields with lists spread out, or nil if one is missing.
func (s *step) read(e *event.Event) []event.Value {
	s.values = s.values[:0]
	for i := range s.inputs {
		if !s.appendValue(s.inputs[i].Get(e)) {
			return nil
		}
	}
	return s.values
}

func (s *step) appendValue(v event.Value) (complete bool) {
	if v.Kind() != event.KindList {
		s.values = append(s.values, v)
		return s.impute || !v.Missing()
	}
	for _, item := range v.List() {
		if !s.appendValue(item) {
			return false
		}
	}
	return true
}

// fillRow takes an event that brings all of the model's inputs itself.
func (s *step) fillRow(e *event.Event, values []event.Value) bool {
	l, row := &s.model.layout, s.model.Row(s.rows)
	if l.steps == 1 || len(s.inputs) != len(l.columns) {
		for place, v := range values {
			if !s.convert(&row[place], place, v, e) {
				return false
			}
		}
		return true
	}
	for i, c := range l.columns { // each field is one feature's sequence
		if length := max(len(s.inputs[i].Get(e).List()), 1); length != c.steps {
			s.setAside("wrong number of model inputs", e, "%s holds %d values, but the model takes %d", s.inputs[i].Name, length, c.steps)
			return false
		}
		for step, v := range values[:c.steps] {
			if !s.convert(&row[c.first+step*c.stride], c.first, v, e) {
				return false
			}
		}
		values = values[c.steps:]
	}
	return true
}

// extend adds an event to its key's history, and fills a row once that is long enough.
func (s *step) extend(history *[]float32, e *event.Event, values []event.Value) bool {
	l, row := &s.model.layout, s.model.Row(s.rows)
	for i, v := range values {
		if !s.convert(&row[i], l.columns[i].first, v, e) {
			return false
		}
	}
	full := l.steps * len(values)
	if len(*history) == full {
		*history = (*history)[:copy(*history, (*history)[len(values):])]
	}
	if *history = append(*history, row[:len(values)]...); len(*history) < full {
		s.early.N++
		return false
	}
	l.spread(row, *history)
	return true
}

// convert stores a value as the model takes it at a place in its row.
func (s *step) convert(to *float32, place int, v event.Value, e *event.Event) bool {
	if s.model.layout.text[place] {
		s.spelling = v.AppendText(s.spelling[:0])
		*to = s.model.Word(s.spelling)
		return true
	}
	switch number, ok := v.Number(); {
	case ok && math.Abs(number) <= math.MaxFloat32:
		*to = float32(number)
	case v.Missing():
		*to = float32(nan)
	default:
		s.setAside("model input unusable", e, "the model takes a number, and cannot take %s", v.AppendJSON(nil))
		return false
	}
	return true
}

func (s *step) setAside(reason string, e *event.Event, format string, args ...any) {
	s.env.Account.SetAside(reason, fmt.Sprintf(format, args...), e.AppendJSON(nil))
}

func (s *step) Drain() {
	held := s.held[:s.heldCount]
	if s.rows > 0 {
		s.model.Run(s.rows)
	}
	s.heldCount, s.rows = 0, 0
	row := 0
	for i := range held {
		e := &held[i].Event
		var result event.Value
		if held[i].hasRow {
			if result = event.Float(s.model.Prediction(row)); result.Missing() {
				s.setAside("model gave no result", e, "an input is a category that the model does not know, or leads to no finite number")
			}
			row++
		}
		s.output.Set(e, result)
		s.env.Next.Event(e)
	}
}

func (s *step) Rewrites(name event.Name) bool { return name == s.output.Name }

func (s sequenceStep) Save(w *codec.Writer) {
	s.histories.Save(w, func(key *processing.Key[[]float32]) {
		w.Len(len(key.State))
		for _, v := range key.State {
			w.Uint32(math.Float32bits(v))
		}
	})
}

func (s sequenceStep) Load(r *codec.Reader) {
	s.histories.Load(r, func(key *processing.Key[[]float32]) {
		key.State = make([]float32, r.Len())
		for i := range key.State {
			key.State[i] = math.Float32frombits(r.Uint32())
		}
		if features := s.model.Features(); len(key.State)%features != 0 || len(key.State) > s.model.Steps()*features {
			r.Fail()
		}
	})
}

func (s sequenceStep) Held() processing.Held {
	held := processing.Held{Keys: s.histories.Len()}
	for key := range s.histories.All() {
		held.Items += len(key.State) / s.model.Features()
	}
	return held
}

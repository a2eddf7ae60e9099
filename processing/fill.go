package processing

import (
	"errors"
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/internal/wildcard"
)

// Fill describes the `fill` step.
var Fill = spec.Describe(spec.About{
	Name:    "fill",
	Doc:     "Fills missing values with a constant, the last recorded value, or the mean of those recorded so far.",
	Example: "fill: {last: [temperature], values: {mass_flow: 0.56}, by: machine}",
}, newFill)

type fillSettings struct {
	Values spec.Map[event.Value] `setting:"values" doc:"A constant for each field. For a field that is also in last or mean, it serves while they have nothing."`
	Last   []string              `setting:"last" doc:"Fields that get their last recorded value. A name may hold *."`
	Mean   []string              `setting:"mean" doc:"Fields that get the mean of their recorded values. A name may hold *."`
	MaxAge time.Duration         `setting:"max_age" doc:"How long a last value stays good after its arrival. By default, for as long as its source is connected."`
	By
}

// constants is the part of fill that needs no state.
type constants struct {
	env    *Env
	fields []event.Slot
	values []event.Value
}

type fill struct {
	constants
	maxAge time.Duration
	// learnt numbers the patterns of `last`, then those of `mean`.
	learnt    *byName[int]
	firstMean int
	keys      *recent[tracks[recorded]]
	present   presence
}

// recorded is a field's last value, or with a count its mean.
type recorded struct {
	value  event.Value
	tag    bool
	count  uint64
	at     time.Duration
	source event.Name
}

func newFill(s *fillSettings, env *Env) (Step, error) {
	fixed := constants{env: env}
	var mistakes []error
	for _, entry := range s.Values {
		slot, err := Output("values."+entry.Name, entry.Name)
		if wildcard.In(entry.Name) {
			err = spec.Errorf("values."+entry.Name, "a constant needs the field's full name, without *")
		}
		fixed.fields, fixed.values, mistakes = append(fixed.fields, slot), append(fixed.values, entry.Value), append(mistakes, err)
	}
	for _, name := range s.Mean {
		if slices.Contains(s.Last, name) {
			mistakes = append(mistakes, spec.Errorf("mean", "%s is in both last and mean; choose one", name))
		}
	}
	learnt := slices.Concat(s.Last, s.Mean)
	switch {
	case len(learnt)+len(s.Values) == 0:
		return nil, errors.New("fill needs values, last or mean")
	case len(learnt) == 0:
		return &fixed, errors.Join(mistakes...)
	}
	env.needEach(learnt)
	return &fill{
		constants: fixed, maxAge: s.MaxAge, learnt: choose(learnt), firstMean: len(s.Last), keys: newRecent[tracks[recorded]](env, s.By.By),
	}, errors.Join(mistakes...)
}

func (c *constants) Event(e *event.Event) {
	for i := range c.fields {
		if field := c.fields[i].Find(e); field == nil {
			e.Add(c.fields[i].Name, c.values[i])
		} else {
			field.Value = fillList(field.Value, func(event.Value) event.Value { return c.values[i] })
		}
	}
	c.env.Next.Event(e)
}

// fillList replaces the missing items of a list with what filler makes of the item before.
func fillList(value event.Value, filler func(previous event.Value) event.Value) event.Value {
	if !slices.ContainsFunc(value.List(), event.Value.Missing) {
		return value
	}
	items := slices.Clone(value.List())
	var previous event.Value
	for i := range items {
		if items[i].Missing() {
			items[i] = filler(previous)
		}
		previous = items[i]
	}
	return event.List(items)
}

func (f *fill) Event(e *event.Event) {
	fields, _ := f.keys.of(e)
	if fields == nil {
		return
	}
	now, given := f.env.Clock.Elapsed, 0
	for i := range e.Fields {
		field := &e.Fields[i]
		switch pattern := f.learnt.at(i, field.Name); {
		case pattern < 0:
			continue
		case pattern < f.firstMean:
			field.Value = fillList(field.Value, func(previous event.Value) event.Value { return previous })
			*fields.of(field.Name) = recorded{value: field.Value, tag: field.Tag, at: now, source: e.Source}
		default:
			fields.of(field.Name).average(field.Value)
			field.Value = fillWithMean(field.Value)
		}
		given++
	}
	if given < len(fields.all) {
		f.present.of(e.Fields, len(fields.all))
		for _, track := range fields.all {
			known := track.value
			if !known.value.Missing() && !f.present.has(track.name) && (known.count > 0 || !f.env.stale(known.source, now-known.at, f.maxAge)) {
				e.Fields = append(e.Fields, event.Field{Name: track.name, Value: known.value, Tag: known.tag})
			}
		}
	}
	f.constants.Event(e)
}

func (r *recorded) average(value event.Value) {
	if x, ok := value.Number(); ok {
		mean, _ := r.value.Number()
		r.count++
		r.value = event.Float(mean + (x-mean)/float64(r.count))
	}
}

func fillWithMean(value event.Value) event.Value {
	var mean recorded
	for _, item := range value.List() {
		mean.average(item)
	}
	return fillList(value, func(event.Value) event.Value { return mean.value })
}

func (f *fill) Save(w *codec.Writer) {
	f.keys.save(w, func(fields *tracks[recorded]) {
		fields.save(w, func(known *recorded) {
			known.value.Save(w)
			w.Bool(known.tag)
			w.Uint(known.count)
			w.Int(int64(known.at))
			w.Text(known.source.String())
		})
	})
}

func (f *fill) Load(r *codec.Reader) {
	f.keys.load(r, func(fields *tracks[recorded]) {
		fields.load(r, func(known *recorded) {
			*known = recorded{value: event.LoadValue(r), tag: r.Bool(), count: r.Uint(), at: time.Duration(r.Int()), source: event.NewName(r.Text())}
		})
	})
}

func (f *fill) Held() Held { return Held{Keys: f.keys.Len()} }

package processing

import (
	"fmt"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing/expr"
)

// Delta describes the `delta` step.
var Delta = spec.Describe(spec.About{
	Name:    "delta",
	Doc:     "Adds a counter's increase since its last recorded value. A fall is a reset to zero, or a wrap.",
	Example: "delta: {field: pulses, rollover: 65536, by: machine, as: used}",
}, newDelta)

type deltaSettings struct {
	Field    string  `setting:"field,required" doc:"The counter."`
	Rollover float64 `setting:"rollover" min:"2" doc:"The value at which the counter wraps to zero, such as 65536. A fall from the top tenth of that range is then a wrap."`
	As       string  `setting:"as" default:"delta" doc:"The field for the increase."`
	By
}

// A reading is taken for an overtaken one if its time lies less than this before the last, or if it has also fallen.
const overtakenWithin = time.Minute

type delta struct {
	env      *Env
	field    event.Slot
	as       event.Slot
	rollover float64
	keys     *recent[reading]
}

// reading is a value and its time.
type reading struct {
	time  int64
	value event.Value
}

func (r *reading) save(w *codec.Writer) {
	w.Int(r.time)
	r.value.Save(w)
}

func (r *reading) load(from *codec.Reader) { r.time, r.value = from.Int(), event.LoadValue(from) }

func newDelta(s *deltaSettings, env *Env) (Step, error) {
	as, err := Output("as", s.As)
	return &delta{env: env, field: env.Need(s.Field)[0], as: as, rollover: s.Rollover, keys: newRecent[reading](env, s.By.By)}, err
}

func (d *delta) Event(e *event.Event) {
	last, _ := d.keys.of(e)
	if last == nil {
		return
	}
	var increase event.Value
	if field := d.field.Find(e); field != nil {
		increase = d.increase(last, field, e)
	}
	d.as.Set(e, increase)
	d.env.Next.Event(e)
}

func (d *delta) increase(last *reading, field *event.Field, e *event.Event) event.Value {
	now, isNumber := field.Value.Number()
	before, known := last.value.Number()
	// Subtract keeps the digits of counters that are too large for a float.
	change, _ := expr.Subtract(field.Value, last.value).Number()
	switch {
	case !isNumber:
		d.env.setValuesAside("not a number", fmt.Sprintf("%s is no counter; a source's `types` makes a number of text", field.Name), 1, field, e)
		return event.Value{}
	case known && e.Time < last.time && (change < 0 || last.time-e.Time < int64(overtakenWithin)):
		d.env.setValuesAside("late", "a later reading has already counted this increase; `reorder` sorts readings", 1, field, e)
		return event.Value{}
	}
	*last = reading{e.Time, field.Value}
	switch {
	case !known:
		return event.Value{}
	case change >= 0:
		return event.Float(change)
	case d.rollover > 0 && before >= 0.9*d.rollover && before <= d.rollover:
		return event.Float(d.rollover - before + now)
	}
	return event.Float(now)
}

func (d *delta) Rewrites(name event.Name) bool { return name == d.as.Name }
func (d *delta) Save(w *codec.Writer)          { d.keys.save(w, func(last *reading) { last.save(w) }) }
func (d *delta) Load(r *codec.Reader)          { d.keys.load(r, func(last *reading) { last.load(r) }) }
func (d *delta) Held() Held                    { return Held{Keys: d.keys.Len()} }

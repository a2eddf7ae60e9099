package processing

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing/expr"
)

// Deadband describes the `deadband` step.
var Deadband = spec.Describe(spec.About{
	Name:    "deadband",
	Doc:     "Reports by exception: passes an event only if a value has moved far enough from the one that was last passed.",
	Example: "deadband: {fields: {temperature: 0.5, mass_flow: 2%, state: 0}, by: machine, heartbeat: 10m}",
}, newDeadband)

type deadbandSettings struct {
	Fields    spec.Map[band] `setting:"fields" doc:"For each watched field, the change that it must exceed: a number, or a percentage of the last passed value. A name may hold *. By default any change of any field counts."`
	Heartbeat time.Duration  `setting:"heartbeat" doc:"Also passes the first event that lies this long after the last passed one."`
	By
}

type band struct {
	size     float64
	relative bool
}

func (b *band) UnmarshalText(text []byte) error {
	number, relative := strings.CutSuffix(string(text), "%")
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(size >= 0) {
		return fmt.Errorf("%q is no band; write one like 0.5 or 2%%", text)
	}
	*b = band{size, relative}
	return nil
}

func (b band) String() string {
	if b.relative {
		return fmt.Sprintf("%g%%", b.size)
	}
	return fmt.Sprintf("%g", b.size)
}

func (b band) exceeded(last, now event.Value) bool {
	change, measurable := expr.Subtract(now, last).Number()
	if !measurable || b.size == 0 || now.Kind() == event.KindBool {
		return !event.Equal(last, now)
	}
	limit := b.size
	if before, _ := last.Number(); b.relative {
		limit *= math.Abs(before) / 100
	}
	// In floats 20.3 − 20.2 is a little more than 0.1.
	return math.Abs(change) > limit*(1+1e-9)
}

type deadband struct {
	env       *Env
	bands     spec.Map[band]
	watched   *byName[int]
	heartbeat time.Duration
	keys      *recent[passed]
	unchanged *ledger.Counter
}

// passed is what a key's receivers were last told.
type passed struct {
	time   int64
	values tracks[event.Value]
}

func newDeadband(s *deadbandSettings, env *Env) (Step, error) {
	bands := s.Fields
	if len(bands) == 0 {
		bands = spec.Map[band]{{Name: "*"}}
	}
	env.needEach(bands.Names())
	return &deadband{
		env: env, bands: bands, watched: choose(bands.Names()), heartbeat: s.Heartbeat,
		keys: newRecent[passed](env, s.By.By), unchanged: env.Dropped("within the deadband"),
	}, nil
}

func (d *deadband) Event(e *event.Event) {
	last, isNew := d.keys.of(e)
	if last == nil {
		return
	}
	due := d.heartbeat > 0 && time.Duration(e.Time-last.time).Abs() >= d.heartbeat
	if !isNew && !due && !d.moved(last, e) {
		d.unchanged.N++
		return
	}
	last.time = e.Time
	for i, field := range e.Fields {
		if d.watched.at(i, field.Name) >= 0 {
			*last.values.of(field.Name) = field.Value
		}
	}
	d.env.Next.Event(e)
}

func (d *deadband) moved(last *passed, e *event.Event) bool {
	for i, field := range e.Fields {
		if pattern := d.watched.at(i, field.Name); pattern >= 0 && d.bands[pattern].Value.exceeded(*last.values.of(field.Name), field.Value) {
			return true
		}
	}
	return false
}

func (d *deadband) Save(w *codec.Writer) {
	d.keys.save(w, func(last *passed) {
		w.Int(last.time)
		last.values.save(w, func(value *event.Value) { value.Save(w) })
	})
}

func (d *deadband) Load(r *codec.Reader) {
	d.keys.load(r, func(last *passed) {
		last.time = r.Int()
		last.values.load(r, func(value *event.Value) { *value = event.LoadValue(r) })
	})
}

func (d *deadband) Held() Held { return Held{Keys: d.keys.Len()} }

package gpio

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"gateway/connectors"
	"gateway/connectors/register"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Source describes the `gpio` source.
var Source = spec.Describe(spec.About{
	Name: "gpio",
	Doc:  "Reads the box's input pins: levels, debounced edges and pulse counts. Each event holds every field.",
	Example: `fields:
  door_open: {pin: GPIO17, pull: up}
  parts: {pin: GPIO27, mode: count, debounce: 5ms}`,
}, newSource)

type sourceSettings struct {
	Every  time.Duration           `setting:"every,neutral" default:"1s" min:"1ms" doc:"How often to report all fields, beside the events at edges."`
	Fields spec.Map[inputSettings] `setting:"fields,required" doc:"The inputs, by name."`
}

type inputSettings struct {
	Wiring
	Mode     string         `setting:"mode" default:"edges" choices:"edges,level,count" doc:"edges gives an event at each change; level only looks at each report, and needs no interrupt; count gives a running total of pulses."`
	Pull     string         `setting:"pull" choices:"up,down" doc:"The built-in resistor to switch on. By default the pin stays as it is."`
	Debounce *time.Duration `setting:"debounce" min:"0" max:"10s" doc:"How long a level must hold to count. For edges the default is 10ms; count has no default."`
}

// The values of inputSettings.Mode, beside edges.
const (
	modeLevel = "level"
	modeCount = "count"
)

type source struct {
	*sourceSettings
	env connectors.Env
}

func newSource(s *sourceSettings, env connectors.Env) (connectors.Source, error) {
	mistakes := []error{checkWiring(s.Fields)}
	for _, field := range s.Fields {
		switch path := "fields." + field.Name; {
		case field.Value.Mode == modeCount && field.Value.Debounce == nil:
			// Any default would count either too many of a contact's pulses, or too few of a fast sensor's.
			mistakes = append(mistakes, spec.Errorf(path, "a counter needs `debounce`: about 5ms for a contact, or 0 for an electronic output"))
		case field.Value.Mode == modeLevel && field.Value.Debounce != nil:
			mistakes = append(mistakes, spec.Errorf(path+".debounce", "debounce needs `mode: edges` or `mode: count`"))
		}
	}
	return &source{s, env}, errors.Join(mistakes...)
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	r := &reporter{intake: intake, notes: s.env.Notes}
	for _, field := range s.Fields {
		pin, err := claim(field.Value.Pin, "source "+s.env.Name)
		if err != nil {
			return err
		}
		defer release(pin)
		in := &input{inputSettings: field.Value, name: event.NewName(field.Name), pin: pin, health: s.env.Health}
		if err := in.configure(); err != nil {
			return fmt.Errorf("cannot read %s: %w", in.Pin, err)
		}
		total, _ := strconv.ParseInt(s.env.Notes.Get(field.Name), 10, 64)
		in.total.Store(total)
		r.inputs = append(r.inputs, in)
	}
	intake.Connected()
	r.report()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var watchers sync.WaitGroup
	for _, in := range r.inputs {
		if in.Mode != modeLevel {
			watchers.Go(func() {
				defer connectors.Contain(fail)
				fail(in.watch(ctx, r.report))
			})
		}
	}
	ticker := time.NewTicker(s.Every)
	defer ticker.Stop()
	for {
		intake.CaughtUp(s.Every)
		select {
		case <-ticker.C:
			r.report()
		case <-ctx.Done():
			// A last report carries the pulses since the one before.
			watchers.Wait()
			r.report()
			return context.Cause(ctx)
		}
	}
}

// reporter makes events of all inputs, one at a time, so that they stay in order.
type reporter struct {
	mu     sync.Mutex
	inputs []*input
	intake connectors.Intake
	notes  *connectors.Notes
}

func (r *reporter) report() {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := register.NewEvent(len(r.inputs))
	for _, in := range r.inputs {
		switch in.Mode {
		case modeCount:
			// Noted first, a total is committed no later than its event, and so never falls after a crash.
			total := in.total.Load()
			r.notes.Set(in.name.String(), strconv.FormatInt(total, 10))
			e.Add(in.name, event.Whole(total))
		case modeLevel:
			e.Add(in.name, event.Bool(in.read()))
		default:
			e.Add(in.name, event.Bool(in.on.Load()))
		}
	}
	r.intake.Deliver(connectors.Message{Event: e})
}

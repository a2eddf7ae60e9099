package gpio

import (
	"context"
	"fmt"
	"strings"

	"periph.io/x/conn/v3/gpio"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Sink describes the `gpio` sink.
var Sink = spec.Describe(spec.About{
	Name: "gpio",
	Doc:  "Drives the box's output pins from fields that are true or false. Each has a safe level for start and stop.",
	Example: `fields:
  alarm: {pin: GPIO22}`,
}, newSink)

type sinkSettings struct {
	Fields spec.Map[outputSettings] `setting:"fields,required" doc:"The outputs, by the name of the field that drives each."`
	connectors.Commands
}

type outputSettings struct {
	Wiring
	Safe    bool   `setting:"safe" doc:"The value at start and stop, and in place of a stale command. With invert, false is the high level."`
	Restore string `setting:"restore" default:"recent" choices:"recent,always,never" doc:"When a start brings back the last command: recent if the sink was stopped for less than max_age, as in a reload; always, which suits a lamp; or never."`
}

type sink struct {
	connectors.Commands
	env     connectors.Env
	outputs []*output
}

// output is a pin, which is nil unless it is claimed.
type output struct {
	outputSettings
	field event.Slot
	pin   gpio.PinIO
	on    bool
}

func newSink(settings *sinkSettings, env connectors.Env) (connectors.Sink, error) {
	s := &sink{Commands: settings.Commands, env: env}
	for _, field := range settings.Fields {
		s.outputs = append(s.outputs, &output{outputSettings: field.Value, field: event.NewSlot(field.Name)})
	}
	return s, checkWiring(settings.Fields)
}

func (*sink) Urgent() {}

func (s *sink) Connect(context.Context) error {
	if err := s.start(); err != nil {
		s.release()
		return err
	}
	return nil
}

func (s *sink) start() (err error) {
	for _, out := range s.outputs {
		if out.pin, err = claim(out.Pin, "sink "+s.env.Name); err != nil {
			return err
		}
		if err := out.drive(out.Safe); err != nil {
			return err
		}
	}
	recent := stoppedWithin(s.env.Notes, s.MaxAge)
	for _, out := range s.outputs {
		switch last := lastCommand(s.env.Notes, out); {
		case last == out.Safe:
		case out.Restore == "always" || out.Restore == "recent" && recent:
			if err := out.drive(last); err != nil {
				return err
			}
		default:
			noteCommand(s.env.Notes, out)
			s.env.Health.Warn(out.warning(), "%s was %v before the gateway stopped, and stays at its safe level until the next command; "+
				"`restore: always` would bring it back", out.field.Name, last)
		}
	}
	noteRunning(s.env.Notes)
	return nil
}

func (s *sink) Write(_ context.Context, outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	for i := range outputs {
		// An event that cannot be understood changes no pin.
		if fault := s.check(&outputs[i]); fault != nil {
			outcome.Reject(*fault)
			continue
		}
		stale := s.DropStale(&outputs[i], &outcome, s.env.Health)
		if err := s.obey(&outputs[i], stale); err != nil {
			return outcome, err
		}
		if !stale {
			outcome.Done++
		}
	}
	s.ClearStale(outcome, s.env.Health)
	return outcome, nil
}

func (s *sink) obey(command *connectors.Output, stale bool) error {
	for _, out := range s.outputs {
		value := out.field.Get(&command.Event)
		if value.Missing() {
			continue
		}
		on := value.True()
		if !stale {
			s.env.Health.Clear(out.warning())
		}
		if on == out.on {
			continue
		}
		// Too late to be obeyed, a command still withdraws the one before it.
		if stale {
			on = out.Safe
		}
		if err := out.drive(on); err != nil {
			return err
		}
		noteCommand(s.env.Notes, out)
	}
	return nil
}

func (s *sink) check(command *connectors.Output) *connectors.Fault {
	found := false
	for _, out := range s.outputs {
		value := out.field.Get(&command.Event)
		if _, isNumber := value.Number(); !isNumber && !value.Missing() {
			return &connectors.Fault{Reason: "wrong type", Detail: fmt.Sprintf("%s is a %v, and a pin takes true, false or a number", out.field.Name, value.Kind())}
		}
		found = found || !value.Missing()
	}
	if found {
		return nil
	}
	var names []string
	for _, out := range s.outputs {
		names = append(names, out.field.Name.String())
	}
	return &connectors.Fault{Reason: "no command", Detail: "the event has none of the fields " + strings.Join(names, ", ")}
}

func (s *sink) Close() {
	s.release()
	noteStopped(s.env.Notes)
}

func (s *sink) release() {
	for _, out := range s.outputs {
		if out.pin != nil {
			_ = out.drive(out.Safe) // nothing more can be done for a pin that fails
			release(out.pin)
			out.pin = nil
		}
	}
}

func (o *output) drive(on bool) error {
	if err := o.pin.Out(gpio.Level(on != o.Invert)); err != nil {
		return fmt.Errorf("cannot drive %s: %w", o.Pin, err)
	}
	o.on = on
	return nil
}

func (o *output) warning() string { return "not restored " + o.Pin }

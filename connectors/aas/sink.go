package aas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// Sink describes the `aas` sink.
var Sink = spec.Describe(spec.About{
	Name:    "aas",
	Doc:     "Writes fields to the elements of an Asset Administration Shell. `{field}` in its address gives each key a twin of its own.",
	Example: "url: http://twins:8081/shells/{machine}/submodels/Condition\nfields: {risk: FailureRisk, hot: Overheating}",
}, newSink)

type sinkSettings struct {
	Address
	Fields  spec.Map[string] `setting:"fields" doc:"The path of the element that each field is written to. By default fields go to the elements that are named like them."`
	History bool             `setting:"history,neutral" doc:"Write every value even when the server is behind, in place of each element's newest."`
}

// patience is how long the events of one Write may take before the server counts as behind.
const patience = 2 * time.Second

// mapping is one entry of `fields`.
type mapping struct {
	slot event.Slot
	path string
	// present says that some twin has the element, and seen that some event had the field.
	present, seen bool
}

var timeField = event.NewName("time")

func (m *mapping) valueIn(e *event.Event) event.Value {
	value := m.slot.Get(e)
	if value.Missing() && m.slot.Name == timeField {
		value = event.Time(e.Time)
	}
	m.seen = m.seen || !value.Missing()
	return value
}

type sink struct {
	server  *server
	env     connectors.Env
	history bool
	fields  []mapping
	routes  *routes
	// matched is like a route's, for all that there have been.
	matched bool
	// pace is a running mean of the time that one value takes.
	pace  time.Duration
	judge judge
}

func newSink(settings *sinkSettings, env connectors.Env) (connectors.Sink, error) {
	env.Zone = cmp.Or(env.Zone, time.UTC)
	server, err := settings.server()
	s := &sink{server: server, env: env, history: settings.History, judge: judge{failures: map[string]int{}}}
	for _, field := range settings.Fields {
		if slices.ContainsFunc(s.fields, func(other mapping) bool { return other.path == field.Value }) {
			return nil, spec.Errorf("fields."+field.Name, "two fields are written to %s", field.Value)
		}
		s.fields = append(s.fields, mapping{slot: event.NewSlot(field.Name), path: field.Value})
	}
	return s, err
}

func (s *sink) Connect(ctx context.Context) error {
	s.routes = &routes{template: s.server.url, client: s.server.client(), known: map[string]*route{}}
	for i := range s.fields {
		s.fields[i].present = false
	}
	if s.routes.byKey() {
		return nil
	}
	r, err := s.routes.open(ctx, s.server.url)
	if err != nil {
		return err
	}
	if r.absent != nil {
		return r.absent
	}
	// This is no error yet, so that the other elements are written.
	for _, field := range s.fields {
		if _, found := r.find(field.path); !found {
			s.env.Health.Warn("unknown element", "%v", r.explain(field.path))
			return nil
		}
	}
	s.env.Health.Clear("unknown element")
	return nil
}

func (s *sink) Close() { s.server.http.Close() }

func (s *sink) Write(ctx context.Context, outputs []connectors.Output) (connectors.Outcome, error) {
	plans, err := s.plans(ctx, outputs)
	if err != nil {
		return connectors.Outcome{}, err
	}
	s.checkFields(&outputs[len(outputs)-1].Event)
	done, err := s.writeInOrder(ctx, plans)
	if s.history || err != nil && !errors.As(err, &stuck{}) {
		return outcome(plans[:done]), err
	}
	rest := plans[done:]
	outdated := supersede(rest)
	if err == nil && outdated > len(rest)/2 {
		// The others come again with the events after them, so that a long backlog is passed without a request.
		return outcome(plans[:done+outdated]), nil
	}
	// While nothing at all can be written, the fault is the server's, and nothing is given up.
	if more, wrote, newestErr := s.writeAll(ctx, rest); wrote || err == nil {
		done, err = done+more, newestErr
	}
	return outcome(plans[:done]), err
}

// writeInOrder writes whole events. It stops early when the server is behind,
// or with history so that the progress is stored.
func (s *sink) writeInOrder(ctx context.Context, plans []plan) (done int, err error) {
	left, blocked := 0, false
	for _, p := range plans {
		left += len(p.writes)
		blocked = blocked || slices.ContainsFunc(p.writes, func(w write) bool { return w.blocked != nil })
	}
	for start := time.Now(); done < len(plans); done++ {
		if spent := time.Since(start); s.history && done > 0 && spent > patience ||
			!s.history && (blocked || spent+time.Duration(left)*s.pace > patience) {
			break
		}
		for _, w := range plans[done].writes {
			if err := s.write(ctx, &plans[done], w); err != nil {
				return done, err
			}
			left--
		}
	}
	return done, nil
}

// writeAll goes on past a value that is blocked or stuck. That keeps its event and the later ones for another try.
func (s *sink) writeAll(ctx context.Context, plans []plan) (done int, wrote bool, blocked error) {
	done = len(plans)
	for i := range plans {
		for _, w := range plans[i].writes {
			switch err := s.write(ctx, &plans[i], w); {
			case err == nil:
				wrote = true
			case w.blocked != nil || mayConcernOne(err):
				done, blocked = min(done, i), cmp.Or(blocked, err)
			default:
				return min(done, i), wrote, err
			}
		}
	}
	return done, wrote, blocked
}

func (s *sink) write(ctx context.Context, p *plan, w write) error {
	if w.blocked != nil {
		return w.blocked
	}
	start := time.Now()
	switch err := s.judge.write(ctx, w); {
	case err == nil:
		p.written = true
		s.pace += (time.Since(start) - s.pace) / 16
	case errors.Is(err, aas.ErrRefused):
		p.fault("refused", fmt.Errorf("element %s: %w", w.path, err))
	default:
		return fmt.Errorf("element %s: %w", w.path, err)
	}
	return nil
}

// checkFields warns of a field that no event has had, while one of nearly that name is there.
func (s *sink) checkFields(e *event.Event) {
	for _, field := range s.fields {
		if field.seen {
			continue
		}
		var unused []string
		for _, other := range e.Fields {
			if !slices.ContainsFunc(s.fields, func(m mapping) bool { return m.slot.Name == other.Name }) {
				unused = append(unused, other.Name.String())
			}
		}
		if nearest, found := suggest.Nearest(field.slot.Name.String(), unused); found {
			s.env.Health.Warn("unknown field", "no event has had the field %q; did you mean %q?", field.slot.Name, nearest)
			return
		}
	}
	s.env.Health.Clear("unknown field")
}

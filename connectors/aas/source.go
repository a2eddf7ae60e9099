package aas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Source describes the `aas` source.
var Source = spec.Describe(spec.About{
	Name:    "aas",
	Doc:     "Polls the values of an Asset Administration Shell, or of one submodel. Each poll is one event.",
	Example: "url: http://twins:8081/shells/Press07\nevery: 5s\nfields: {mass_flow: Process.Inlet.MassFlow}",
}, newSource)

type sourceSettings struct {
	Address
	Every  time.Duration    `setting:"every,neutral" default:"5s" doc:"How often to poll."`
	Fields spec.Map[string] `setting:"fields" doc:"The path of the element that each field is read from. By default every value is read, and named by its path."`
}

// A shell is asked for submodels that it did not have before, and sooner while a value is missed: its server may be starting.
const (
	rediscoverEvery = 5 * time.Minute
	seekEvery       = 30 * time.Second
)

type source struct {
	*sourceSettings
	server *server
	env    connectors.Env
	// rediscover is one of the two intervals.
	rediscover time.Duration
}

func newSource(s *sourceSettings, env connectors.Env) (connectors.Source, error) {
	env.Zone = cmp.Or(env.Zone, time.UTC)
	server, err := s.server()
	return &source{sourceSettings: s, server: server, env: env}, errors.Join(err, connectors.CheckFieldNames(s.Fields.Names()...))
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	defer s.server.http.Close()
	var (
		twin       *aas.Twin
		discovered time.Time
	)
	return connectors.Poll(ctx, intake, s.Every, func(ctx context.Context) (message connectors.Message, err error) {
		if twin == nil || twin.IsShell && time.Since(discovered) > s.rediscover {
			discovered = time.Now()
			twin, err = s.server.client().Open(ctx, s.server.url)
		} else {
			err = s.refresh(ctx, twin)
		}
		if err != nil {
			return message, err
		}
		return s.message(twin)
	})
}

func (s *source) refresh(ctx context.Context, twin *aas.Twin) error {
	for _, submodel := range twin.Submodels {
		isChosen := func(field spec.Entry[string]) bool { return strings.HasPrefix(field.Value+".", submodel.IDShort+".") }
		if !twin.IsShell || len(s.Fields) == 0 || slices.ContainsFunc(s.Fields, isChosen) {
			if err := submodel.Read(ctx); err != nil {
				return fmt.Errorf("submodel %s: %w", submodel.IDShort, err)
			}
		}
	}
	return nil
}

func (s *source) message(twin *aas.Twin) (connectors.Message, error) {
	r := reading{zone: s.env.Zone, event: &event.Event{Time: event.NoTime}, named: map[event.Name]bool{}}
	var absent []string
	if len(s.Fields) == 0 {
		r.addTwin(twin)
		if len(twin.Unread) > 0 {
			absent = append(absent, twin.Lack())
		}
	} else {
		absent = r.addChosen(newIndex(twin), s.Fields)
	}
	switch {
	case len(r.named) == 0 && len(absent) > 0:
		return connectors.Message{}, errors.New(absent[0])
	case len(absent) > 0:
		s.rediscover = seekEvery
		s.env.Health.Warn("unknown element", "%s", absent[0])
	default:
		s.rediscover = rediscoverEvery
		s.env.Health.Clear("unknown element")
	}
	return connectors.Message{Event: r.event, Faults: r.faults}, nil
}

// reading is one poll on its way to being an event.
type reading struct {
	zone   *time.Location
	event  *event.Event
	faults []connectors.Fault
	named  map[event.Name]bool
}

func (r *reading) addTwin(twin *aas.Twin) {
	for _, submodel := range twin.Submodels {
		name := ""
		if twin.IsShell {
			name = submodel.IDShort
		}
		r.add(name, submodel.Root())
	}
}

func (r *reading) addChosen(x *index, fields spec.Map[string]) (absent []string) {
	for _, field := range fields {
		if found, ok := x.find(field.Value); ok {
			r.add(field.Name, found.element)
			continue
		}
		// Finding the nearest match takes time, so only the first gets one.
		text := fmt.Sprintf("the twin has no element %q", field.Value)
		if len(absent) == 0 {
			text = x.absence(field.Value)
		}
		absent = append(absent, text)
		r.faults = append(r.faults, connectors.Fault{Reason: "unknown element", Detail: text})
	}
	return absent
}

// add makes a field of a value or a list of values, and of each value within anything else.
func (r *reading) add(name string, element *aas.Element) {
	if !element.IsValue() && !element.IsValueList() {
		for i := range element.Children {
			r.add(element.ChildPath(name, i), &element.Children[i])
		}
		return
	}
	field := event.NewName(connectors.FieldName(name))
	if r.named[field] {
		r.faults = append(r.faults, connectors.Fault{Reason: "same name", Detail: "two elements are both called " + name + "; give each submodel a source of its own"})
		return
	}
	r.named[field] = true
	r.event.Add(field, r.value(name, element))
}

func (r *reading) value(name string, element *aas.Element) event.Value {
	if element.IsValueList() {
		items := make([]event.Value, len(element.Children))
		for i := range items {
			items[i] = r.value(name, &element.Children[i])
		}
		return event.List(items)
	}
	value, err := element.Value(r.zone)
	if err != nil {
		r.faults = append(r.faults, connectors.Fault{Reason: "invalid value", Detail: name + ": " + err.Error()})
	}
	return value
}

package opcua

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// Sink describes the `opcua` sink.
var Sink = spec.Describe(spec.About{
	Name:    "opcua",
	Doc:     "Writes fields to nodes of an OPC UA server, each with the node's own type.",
	Example: "url: opc.tcp://plc:4840\nfields: {hot: \"ns=2;s=Press.SlowDown\"}",
}, newSink)

type sinkSettings struct {
	Address
	Fields spec.Map[nodeName]    `setting:"fields" doc:"At least one field, with the node that it is written to, by id or browse path."`
	Safe   spec.Map[event.Value] `setting:"safe" doc:"A value for some of these fields, which is written at start and stop, and in place of a stale command."`
	connectors.Commands
}

// passing are the refusals of a write that may be over in a moment.
var passing = []ua.StatusCode{
	ua.StatusBadCommunicationError, ua.StatusBadNoCommunication, ua.StatusBadNotConnected, ua.StatusBadTimeout,
	ua.StatusBadResourceUnavailable, ua.StatusBadOutOfService, ua.StatusBadDeviceFailure, ua.StatusBadOutOfMemory,
}

// target is the node that a field is written to.
type target struct {
	slot event.Slot
	name nodeName
	id   *ua.NodeID
	nodeType
	// problem says why it cannot be written.
	problem error
	// safe may be missing, and last is what was written last.
	safe, last event.Value
}

type sink struct {
	server   *server
	commands connectors.Commands
	targets  []target
	session  *session
	sought   time.Time
	// stopping is closed when the sink is to stop, and started says that the safe values were written since it last did.
	stopping <-chan struct{}
	started  bool
}

func newSink(settings *sinkSettings, env connectors.Env) (connectors.Sink, error) {
	server, err := settings.server(env)
	s := &sink{server: server, commands: settings.Commands}
	for _, field := range settings.Fields {
		s.targets = append(s.targets, target{slot: event.NewSlot(field.Name), name: field.Value})
	}
	if len(s.targets) == 0 {
		err = errors.Join(err, spec.Errorf("fields", "fields needs at least one node; `gateway browse URL` lists them"))
	}
	names := settings.Fields.Names()
	for _, safe := range settings.Safe {
		if i := slices.Index(names, safe.Name); i >= 0 {
			s.targets[i].safe = safe.Value
		} else {
			err = errors.Join(err, spec.Errorf("safe."+safe.Name, "%q is not one of the fields%s", safe.Name, suggest.Hint(safe.Name, names)))
		}
	}
	return s, err
}

func (*sink) Urgent() {}

func (s *sink) Alive() context.Context { return s.session.alive }

func (s *sink) Connect(ctx context.Context) (err error) {
	if s.session, err = s.server.connect(ctx); err != nil {
		return err
	}
	if err = s.findTargets(ctx); err == nil && !s.started {
		err = s.makeSafe(ctx, nil)
	}
	if err != nil {
		s.session.close()
		return err
	}
	s.stopping, s.started = ctx.Done(), true
	return nil
}

func (s *sink) Close() {
	select {
	case <-s.stopping:
		ctx, cancel := context.WithTimeout(context.Background(), 2*farewell)
		defer cancel()
		if err := s.makeSafe(ctx, nil); err != nil {
			s.server.env.Health.Warn("not safe", "the safe values could not be written: %v", err)
		}
		s.started = false
	default:
	}
	s.session.close()
}

// makeSafe writes all safe values, or those of the nodes that a stale command would have changed.
// Too late to be obeyed, a command still withdraws the one before it.
func (s *sink) makeSafe(ctx context.Context, stale *event.Event) error {
	var safe event.Event
	for i := range s.targets {
		t := &s.targets[i]
		if stale != nil {
			if wanted := t.slot.Get(stale); wanted.Missing() || event.Equal(wanted, t.last) || event.Equal(t.safe, t.last) {
				continue
			}
		}
		safe.Add(t.slot.Name, t.safe)
	}
	_, faults, err := s.write(ctx, &safe)
	if len(faults) > 0 {
		s.server.env.Health.Warn("not safe", "a safe value cannot be written: %s", faults[0].Detail)
	} else if err == nil && stale == nil {
		s.server.env.Health.Clear("not safe")
	}
	return err
}

func (s *sink) findTargets(ctx context.Context) error {
	s.sought = time.Now()
	finder, ids := s.session.finder(), make([]*ua.NodeID, len(s.targets))
	for i := range s.targets {
		t := &s.targets[i]
		t.id, t.problem = finder.find(ctx, t.name)
		ids[i] = cmp.Or(t.id, objects)
	}
	types, err := s.session.typesOf(ctx, ids)
	if err := cmp.Or(finder.failure, err); err != nil {
		return err
	}
	for i := range s.targets {
		switch t := &s.targets[i]; {
		case t.problem != nil:
		case isUnknown(types[i].present.Status):
			t.problem = errors.New(describe(types[i].present.Status))
		case nativeTypes[types[i].id] == nil:
			t.problem = errors.New("only numbers, booleans, texts and times can be written, and the node is none of these")
		default:
			t.nodeType = types[i]
		}
	}
	if t := s.unwritable(); t != nil {
		s.server.env.Health.Warn("unwritable node", "%s", t.fault("", t.problem).Detail)
	} else {
		s.server.env.Health.Clear("unwritable node")
	}
	return nil
}

func (s *sink) unwritable() *target {
	if i := slices.IndexFunc(s.targets, func(t target) bool { return t.problem != nil }); i >= 0 {
		return &s.targets[i]
	}
	return nil
}

func (t *target) fault(reason string, cause any) connectors.Fault {
	return connectors.Fault{Reason: reason, Detail: fmt.Sprintf("%s at %s: %v", t.slot.Name, t.name, cause)}
}

// Write sends each event in a request of its own, since a server may reorder the values of one.
func (s *sink) Write(ctx context.Context, outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	if time.Since(s.sought) > findEvery && s.unwritable() != nil {
		if err := s.findTargets(ctx); err != nil {
			return outcome, err
		}
	}
	for i := range outputs {
		if s.commands.DropStale(&outputs[i], &outcome, s.server.env.Health) {
			if err := s.makeSafe(ctx, &outputs[i].Event); err != nil {
				s.started = false // the next connection makes up for it
				return outcome, err
			}
			continue
		}
		written, faults, err := s.write(ctx, &outputs[i].Event)
		if err != nil {
			return outcome, err
		}
		outcome.Add(written, faults)
	}
	s.commands.ClearStale(outcome, s.server.env.Health)
	return outcome, nil
}

func (s *sink) write(ctx context.Context, e *event.Event) (written bool, faults []connectors.Fault, err error) {
	var targets []*target
	var writes []*ua.WriteValue
	for i := range s.targets {
		t := &s.targets[i]
		switch value := t.slot.Get(e); {
		case value.Missing():
		case t.problem != nil:
			faults = append(faults, t.fault("unwritable node", t.problem))
		default:
			variant, err := variantOf(value, t.nodeType.id)
			if err != nil {
				faults = append(faults, t.fault("wrong type", err))
				continue
			}
			// Many servers refuse a write that carries a status or a timestamp.
			data := &ua.DataValue{EncodingMask: ua.DataValueValue, Value: variant}
			targets, writes = append(targets, t), append(writes, &ua.WriteValue{NodeID: t.id, AttributeID: ua.AttributeIDValue, Value: data})
		}
	}
	results, err := inParts(&s.session.perWrite, writes, func(part []*ua.WriteValue) ([]ua.StatusCode, error) {
		response, err := call[*ua.WriteResponse](ctx, s.session.channel, &ua.WriteRequest{NodesToWrite: part})
		if err != nil {
			return nil, err
		}
		return response.Results, nil
	})
	for i, status := range results {
		switch {
		case !isBad(status):
			written, targets[i].last = true, targets[i].slot.Get(e)
		case slices.Contains(passing, status&codeBits):
			err = errors.New(targets[i].fault("", describe(status)).Detail)
		case isUnknown(status):
			// It is sought again, since a new program in the PLC may have moved it.
			targets[i].problem = errors.New(describe(status))
			faults = append(faults, targets[i].fault("unwritable node", targets[i].problem))
		default:
			faults = append(faults, targets[i].fault("refused", describe(status)))
		}
	}
	return written, faults, err
}

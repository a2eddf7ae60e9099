package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gateway/connectors"
	"gateway/internal/spec"
)

// Sink describes the `mqtt` sink.
var Sink = spec.Describe(spec.About{
	Name: "mqtt",
	Doc:  "Publishes each event as a JSON object, at QoS 1, as soon as it is on disk.",
	Example: `url: tcp://broker:1883
topic: "alarms/{machine}"`,
}, newSink)

type sinkSettings struct {
	Broker
	Topic  string `setting:"topic" default:"gateway/{gateway}/results/{pipeline}" doc:"The topic. {name} stands for a field's value; {gateway} and {pipeline} for those names."`
	Retain bool   `setting:"retain" doc:"Ask the broker to keep each topic's last message for later subscribers."`
}

const (
	sinkPingEvery = 15 * time.Second
	// inFlight is how many messages are sent before their acknowledgements are awaited.
	inFlight = 500
	// forbiddenShown is how long the warning of a forbidden topic stays.
	forbiddenShown = 10 * time.Minute
)

type sink struct {
	*dialer
	topic      template
	retain     bool
	connection *connection
	// forbidden is when a message was last rejected for its topic.
	forbidden time.Time
}

func newSink(settings *sinkSettings, env connectors.Env) (connectors.Sink, error) {
	dialer, dialerErr := newDialer(settings.Broker, env)
	topic, err := parseTemplate(settings.Topic, env.Gateway)
	return &sink{dialer: dialer, topic: topic, retain: settings.Retain}, errors.Join(dialerErr, err)
}

func (*sink) Urgent() {}

func (s *sink) Connect(ctx context.Context) error {
	c, err := s.connect(ctx, login{clientID: s.clientID("-out")}, sinkPingEvery)
	if err != nil {
		return err
	}
	s.connection = c
	go func() {
		defer connectors.Contain(c.wire.fail)
		pings := time.NewTicker(sinkPingEvery)
		defer pings.Stop()
		for c.ctx.Err() == nil {
			select {
			case <-pings.C:
				_ = c.wire.ping(nil, nil) // a failure ends c.ctx
			case <-c.ctx.Done():
			}
		}
	}()
	return nil
}

func (s *sink) Alive() context.Context { return s.connection.ctx }

func (s *sink) Close() { s.connection.close() }

func (s *sink) Write(_ context.Context, outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	// The connection's context ends with the one given to Connect.
	ctx, cancel := context.WithCancelCause(s.connection.ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(s.Timeout, func() { cancel(fmt.Errorf("the broker has acknowledged nothing for %v", s.Timeout)) })
	defer stalled.Stop()

	var awaits []func(context.Context) error
	for i := range min(len(outputs), inFlight) {
		await, err := s.send(ctx, &outputs[i])
		if err != nil {
			await = func(context.Context) error { return err }
		}
		if awaits = append(awaits, await); err != nil && !errors.As(err, &unsendable{}) {
			break
		}
		stalled.Reset(s.Timeout)
	}
	answers := make([]error, len(awaits))
	for i, await := range awaits {
		answers[i] = await(ctx)
		stalled.Reset(s.Timeout)
	}
	if outcome, err = s.account(answers); err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return outcome, err
}

// account rejects a message on a forbidden topic only if the broker has taken another.
// Keeping it then would hold up all later ones, and send those again at each try.
func (s *sink) account(answers []error) (outcome connectors.Outcome, err error) {
	if time.Since(s.forbidden) > forbiddenShown {
		s.env.Health.Clear("forbidden")
	}
	anyTaken := slices.Contains(answers, nil)
	for _, err := range answers {
		if anyTaken && errors.Is(err, errForbidden) {
			s.env.Health.Warn("forbidden", "%v, so its events are rejected; allow it, and use `gateway resend`", err)
			s.forbidden, err = time.Now(), unsendable{connectors.Fault{Reason: "refused", Detail: err.Error()}}
		}
		if refusal, ok := errors.AsType[unsendable](err); ok {
			outcome.Reject(refusal.Fault)
		} else if err != nil {
			return outcome, err
		} else {
			outcome.Done++
		}
	}
	return outcome, nil
}

func (s *sink) send(ctx context.Context, output *connectors.Output) (func(context.Context) error, error) {
	topic, err := s.topic.fill(output)
	if err != nil {
		return nil, unsendable{connectors.Fault{Reason: "no topic", Detail: err.Error()}}
	}
	return s.connection.publish(ctx, topic, output.AppendJSON(nil), s.retain)
}

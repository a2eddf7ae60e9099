package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
)

type sink struct {
	*dialer
	topic      template
	retain     bool
	connection *connection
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

	awaits := make([]func(context.Context) error, min(len(outputs), inFlight))
	for i := range awaits {
		if awaits[i], err = s.send(ctx, &outputs[i]); err != nil {
			failure := err
			awaits[i] = func(context.Context) error { return failure }
			if !errors.As(err, &unsendable{}) {
				break
			}
		}
		stalled.Reset(s.Timeout)
	}
	for i, await := range awaits {
		err := await(ctx)
		if refusal, ok := errors.AsType[unsendable](err); ok {
			outcome.Rejected = append(outcome.Rejected, connectors.Refusal{Index: i, Fault: refusal.Fault})
		} else if err != nil {
			return outcome, cmp.Or(context.Cause(ctx), err)
		}
		outcome.Done++
		stalled.Reset(s.Timeout)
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

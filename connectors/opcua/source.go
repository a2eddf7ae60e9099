package opcua

import (
	"context"
	"errors"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Source describes the `opcua` source.
var Source = spec.Describe(spec.About{
	Name:    "opcua",
	Doc:     "Reads nodes of an OPC UA server, by polling or by subscription. Each event holds every node's current value.",
	Example: "url: opc.tcp://plc:4840\nevery: 1s\nfields: {pressure: \"ns=2;s=Press.Pressure\"}",
}, newSource)

type sourceSettings struct {
	Address
	Fields    spec.Map[nodeName] `setting:"fields" doc:"At least one field, with the node that it is read from: ns=2;s=Name, nsu=URI;i=7, or a browse path such as /Press/Pressure."`
	Every     time.Duration      `setting:"every,neutral" default:"1s" min:"1ms" doc:"How often to poll, or how often a subscription reports."`
	Subscribe bool               `setting:"subscribe,neutral" doc:"Have the server report changes, in place of polling."`
	Sampling  time.Duration      `setting:"sampling,neutral" doc:"How often the server looks at a subscribed node. By default as often as it reports."`
	Queue     int                `setting:"queue,neutral" min:"1" max:"100000" doc:"How many changes of a node the server keeps between two reports. By default enough for all samples."`
	Deadband  float64            `setting:"deadband,neutral" min:"0" doc:"The least change of a subscribed number that is reported."`
	Time      string             `setting:"time" choices:"arrival,source" doc:"Which time an event carries. By default a poll has its time of arrival, and a reported change its source timestamp."`
	Status    bool               `setting:"status" doc:"Add each node's status, such as Good or BadSensorFailure, as the field NAME.status."`
}

type source struct {
	*sourceSettings
	server *server
	// newest is the last source timestamp that an event has carried.
	newest int64
}

func newSource(s *sourceSettings, env connectors.Env) (connectors.Source, error) {
	server, err := s.server(env)
	if len(s.Fields) == 0 {
		err = errors.Join(err, spec.Errorf("fields", "fields needs at least one node; `gateway browse URL` lists them"))
	}
	if !s.Subscribe && (s.Sampling != 0 || s.Queue != 0 || s.Deadband != 0) {
		err = errors.Join(err, spec.Errorf("subscribe", "sampling, queue and deadband need `subscribe: true`"))
	}
	return &source{sourceSettings: s, server: server, newest: event.NoTime}, errors.Join(err, connectors.CheckFieldNames(s.Fields.Names()...))
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	session, err := s.server.connect(ctx)
	if err != nil {
		return err
	}
	defer session.close()
	table := newTable(s, session)
	if s.Subscribe {
		subscription, err := newSubscription(session.alive, table)
		if err != nil {
			return err
		}
		return subscription.run(session.alive, intake)
	}
	p := poller{table: table}
	return session.cause(connectors.Poll(session.alive, unlessEmpty{intake}, s.Every, p.poll))
}

// unlessEmpty holds back the polls that have nothing new.
type unlessEmpty struct{ connectors.Intake }

func (u unlessEmpty) Deliver(m connectors.Message) {
	if m.Event != nil {
		u.Intake.Deliver(m)
	}
}

type poller struct {
	*table
	// nodes and reads are what readable returned last.
	nodes []*node
	reads []*ua.ReadValueID
}

func (p *poller) poll(ctx context.Context) (connectors.Message, error) {
	sought := p.sought
	if _, err := p.findMore(ctx); err != nil {
		return connectors.Message{}, err
	}
	if !p.sought.Equal(sought) {
		p.nodes, p.reads = p.readable()
	}
	results, err := p.session.read(ctx, p.reads)
	if err != nil {
		return connectors.Message{}, err
	}
	stamp, changed := int64(event.NoTime), false
	for i, n := range p.nodes {
		changed = n.update(results[i]) || changed
		stamp = max(stamp, n.stamp)
	}
	if err := p.review(); err != nil || p.source.Time == "source" && !changed {
		return connectors.Message{}, err
	}
	if p.source.Time != "source" {
		stamp = event.NoTime
	}
	return p.message(stamp), nil
}

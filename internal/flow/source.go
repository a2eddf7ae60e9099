package flow

import (
	"slices"
	"time"

	"gateway/connectors"
	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/processing"
)

// Source is where one source's messages enter the flow.
type Source struct {
	Name    string
	Account *ledger.Account
	// Down says that the source is disconnected, and Live that it is connected and caught up.
	Down, Live bool

	stream
	flow     *Flow
	health   health.Reporter
	origin   event.Name
	received *ledger.Counter
	made     *ledger.Counter
	decoder  *decode.Decoder
	replier  connectors.Replier
	recorded bool
	replayed []*timeline
	ended    bool
	// lastStamp is the time last given to an event that had none.
	lastStamp int64
	decoding  decoding
}

// Take decodes a message, counts it, and runs its events through the pipelines. It may change m.Event.
func (s *Source) Take(m *connectors.Message) {
	s.received.N++
	switch {
	case m.Event != nil:
		s.setAside(m)
		s.feed(m.Event, m.Ahead)
	case len(m.Faults) > 0:
		s.Account.Reject(m.Faults[0].Reason, m.Faults[0].Detail, m.Payload)
	case s.decoder != nil:
		s.decoding = decoding{source: s, payload: m.Payload}
		defer s.decoding.contain()
		s.decoder.Decode(m.Topic, m.Payload, s.flow.ledger.Now, &s.decoding)
		if !s.decoding.accounted {
			s.Account.Because(ledger.Dropped, "no values").N++
		}
	}
}

func (s *Source) setAside(m *connectors.Message) {
	var evidence []byte
	for _, fault := range m.Faults {
		if fault.Detail == "" {
			s.Account.Because(ledger.SetAside, fault.Reason).N++
			continue
		}
		if evidence == nil {
			evidence = m.Event.AppendJSON(nil)
		}
		s.Account.SetAside(fault.Reason, fault.Detail, evidence)
	}
}

func (s *Source) feed(e *event.Event, ahead uint64) {
	if e.Time == event.NoTime {
		e.Time = s.stamp()
	}
	e.Source = s.origin
	for _, line := range s.replayed {
		line.follow(e.Time - int64(ahead))
	}
	s.Event(e)
}

// stamp returns the time of arrival, made distinct, since InfluxDB keeps only one point for each time.
func (s *Source) stamp() int64 {
	now := s.flow.ledger.Now
	if behind := s.lastStamp - now; 0 <= behind && behind < int64(time.Second) {
		now = s.lastStamp + 1
	}
	s.lastStamp = now
	return now
}

// SetDown notes the end or the start of a connection.
func (s *Source) SetDown(down bool) {
	if s.Down, s.Live = down, false; s.decoder != nil {
		s.decoder.Interrupted()
	}
}

// End says that a recording is over. Steps whose inputs have all ended emit what they hold back.
func (s *Source) End() {
	s.ended = true
	for _, st := range s.flow.stages {
		if !st.ended && st.timeline.hasEnded() {
			st.end()
		}
	}
}

// Remembered reports whether the source's messages change any state, so that a rerun needs them.
func (s *Source) Remembered() bool {
	return s.keepsState() || s.leadsTo(func(reader) bool { return false }, func(st *stage) bool { return st.stateful != nil })
}

func (s *Source) keepsState() bool { return s.decoder != nil && s.decoder.Stateful() }

// LookedUp reports whether a step takes the source's latest values without waiting for them.
func (s *Source) LookedUp() bool {
	return s.leadsTo(func(r reader) bool {
		return r.side && slices.ContainsFunc(r.pipeline.stages[r.stage].sides, func(side processing.Side) bool { return !side.Timed })
	}, func(*stage) bool { return false })
}

// Wanted reports whether the source's events can still reach an output.
func (s *Source) Wanted() bool {
	return s.reachesOutput(func(st *stage) bool {
		finisher, ok := st.step.(processing.Finisher)
		return ok && finisher.Finished()
	})
}

// Limited reports whether the source will at some point no longer be Wanted.
func (s *Source) Limited() bool {
	return !s.reachesOutput(func(st *stage) bool {
		_, ok := st.step.(processing.Finisher)
		return ok
	})
}

// decoding is the decode.Output for one message.
type decoding struct {
	source    *Source
	payload   []byte
	accounted bool
}

func (d *decoding) contain() {
	if cause := recover(); cause != nil {
		d.Reject(internalError, blame(cause, d.source.health))
	}
}

// account notes an outcome. The first is the message's own.
func (d *decoding) account() {
	if d.accounted {
		d.source.made.N++
	}
	d.accounted = true
}

func (d *decoding) Event(e *event.Event) {
	d.account()
	d.source.feed(e, 0)
}

func (d *decoding) Reject(reason, detail string) {
	d.account()
	d.source.Account.Reject(reason, detail, d.payload)
}

func (d *decoding) SetAside(reason, detail string) {
	d.source.Account.SetAside(reason, detail, d.payload)
}

func (d *decoding) Reply(topic string, payload []byte) {
	if d.source.replier != nil && !d.source.flow.rerunning {
		d.source.replier.Reply(topic, payload)
	}
}

package mqtt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gateway/connectors"
)

const (
	// pingEvery is how often the source makes sure that it has caught up with the broker.
	pingEvery = time.Second
	// redeliveryTime is how long after connecting a quiet broker is taken to have nothing to send again.
	redeliveryTime = 2 * time.Second
	// lostSessionShown is how long the warning of a lost session stays.
	lostSessionShown = time.Hour
	subscribedNote   = "subscribed"
)

// subscription is a source's work during one connection. The source's mutex guards it.
type subscription struct {
	*source
	intake connectors.Intake
	// begun is closed once messages may be handled, which a broker sends before the library has returned from connecting.
	begun   chan struct{}
	began   time.Time
	wire    *wire
	wake    chan struct{}
	replies chan inbound

	window window
	pause  *time.Timer
	// durable is the number of the last committed message, and firstNew that of the first that was no redelivery.
	durable, firstNew uint64
}

func newSubscription(s *source, intake connectors.Intake) *subscription {
	const waitingReplies = 64
	session := &subscription{
		source: s, intake: intake, begun: make(chan struct{}), wake: make(chan struct{}, 1), replies: make(chan inbound, waitingReplies),
	}
	session.pause = time.AfterFunc(time.Hour, intake.Hurry)
	session.pause.Stop()
	return session
}

func (s *subscription) run(c *connection) error {
	s.mu.Lock()
	if s.receipts.reconnected(); !c.resumed {
		clear(s.receipts.earlier)
	}
	s.session, s.wire, s.began = s, c.wire, time.Now()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.session = nil
		s.pause.Stop()
	}()
	s.intake.Connected()
	close(s.begun)

	// Acknowledging goes on meanwhile, as the answer to subscribing may wait behind a backlog.
	subscribed := make(chan error, 1)
	go func() {
		defer connectors.Contain(c.wire.fail)
		subscribed <- s.subscribe(c)
	}()
	pings := time.NewTicker(pingEvery)
	defer pings.Stop()
	for err := error(nil); ; {
		select {
		case err = <-subscribed:
		case <-s.wake:
		case <-pings.C:
			if time.Since(s.began) > lostSessionShown {
				s.env.Health.Clear("session lost")
			}
		case reply := <-s.replies:
			_, err = c.publish(c.ctx, reply.topic, reply.payload, false)
		case <-c.ctx.Done():
			_ = s.acknowledge(c) // spares a stopping gateway the redeliveries
			return context.Cause(c.ctx)
		}
		if err == nil {
			err = s.acknowledge(c)
		}
		if err != nil {
			return err
		}
	}
}

func (s *subscription) receive(m inbound) {
	<-s.begun
	s.order.Lock()
	defer s.order.Unlock()
	marks, hurry := s.note(&m)
	if marks == 0 {
		return // it is not acknowledged, and so comes again
	}
	s.intake.Deliver(connectors.Message{Topic: m.topic, Payload: m.payload, Receipt: marks})
	if hurry {
		s.intake.Hurry()
	}
}

// note numbers a message, and reports whether to commit now. Once the connection has ended there are no marks.
func (s *subscription) note(m *inbound) (marks uint64, hurry bool) {
	_, content := checksums(m.topic, m.payload)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != s {
		return 0, false
	}
	s.received++
	marks = s.received << flagBits
	if m.retained {
		marks |= flagRetained
	}
	if m.id != 0 {
		if m.duplicate && s.receipts.isRedelivery(m.id, content) {
			marks |= flagRedelivered
		} else if !m.duplicate && s.firstNew == 0 {
			s.firstNew = s.received
		}
		s.receipts.present = append(s.receipts.present, receipt{number: s.received, id: m.id, content: content})
		hurry = s.watchWindow()
		s.wire.mayGather(s.window.roomy())
	}
	return marks, hurry
}

// watchWindow counts a message, and reports whether to commit now.
func (s *subscription) watchWindow() bool {
	wasFull := s.window.full()
	patience, commit := s.window.arrived()
	if commit && patience > 0 {
		s.pause.Reset(patience)
	} else if wasFull {
		s.pause.Stop()
	}
	return commit && patience == 0
}

func (s *subscription) committed(number uint64) {
	if number > s.durable {
		s.durable = number
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// acknowledge sends what is due, and a ping.
func (s *subscription) acknowledge(c *connection) error { return c.wire.ping(s.due()) }

// due returns the ids to acknowledge, and what to do once the broker has them.
func (s *subscription) due() ([]uint16, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	durable, received, wasFull := s.durable, s.received, s.window.full()
	ids := s.receipts.acknowledge(durable)
	if s.window.open -= len(ids); len(ids) > 0 {
		s.pause.Stop()
	}
	return ids, func() {
		if s.answered(durable, received, wasFull && len(ids) > 0) {
			s.intake.CaughtUp(pingEvery)
		}
	}
}

// answered takes the answer to a ping, with what was durable and received when it was sent, and
// whether it opened a full window. It reports whether the broker is holding nothing back.
func (s *subscription) answered(durable, received uint64, opened bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != s {
		return false
	}
	s.receipts.confirm(durable)
	// A broker sends again what it is going to before it sends anything new.
	if s.firstNew != 0 && s.firstNew <= durable || s.window.open == 0 && s.received == received && time.Since(s.began) > redeliveryTime {
		clear(s.receipts.earlier)
	}
	if opened {
		s.window.learn(s.received > received)
	}
	return !s.window.full() && s.window.open < askedWindow/2
}

// subscribe brings the session's subscriptions in line with the settings.
func (s *subscription) subscribe(c *connection) error {
	var before []string
	if noted := s.env.Notes.Get(subscribedNote); noted != "" && c.resumed {
		before = strings.Split(noted, "\x00")
		s.env.Health.Clear("session lost")
	} else if noted != "" {
		s.env.Health.Warn("session lost", "the broker had forgotten this gateway's session, so what was published while it was away is lost; switch on the broker's persistence")
	}
	if stale := without(before, s.filters); len(stale) > 0 {
		if err := c.unsubscribe(c.ctx, stale); err != nil {
			return err
		}
	}
	// Only MQTT 5 can subscribe again, to be sure, without getting the retained messages again.
	wanted := s.filters
	if !c.version5 {
		wanted = without(wanted, before)
	}
	refused, err := s.request(c, wanted)
	if err != nil {
		return err
	}
	if now := strings.Join(without(s.filters, refused), "\x00"); now != s.env.Notes.Get(subscribedNote) {
		s.env.Notes.Set(subscribedNote, now)
		s.intake.Hurry()
	}
	return nil
}

func (s *subscription) request(c *connection, filters []string) (refused []string, err error) {
	if len(filters) == 0 {
		return nil, nil
	}
	answers, err := c.subscribe(c.ctx, filters, s.retained)
	if err != nil {
		return nil, fmt.Errorf("cannot subscribe: %w", err)
	}
	var unreliable []string
	for i, filter := range filters {
		if i >= len(answers) || answers[i] >= firstRefusal {
			refused = append(refused, filter)
		} else if answers[i] == 0 {
			unreliable = append(unreliable, filter)
		}
	}
	s.warnOf("subscription refused", "the broker refuses to let this gateway read %s; check its access rules", refused)
	s.warnOf("QoS 0", "the broker grants only QoS 0 for %s, so it keeps nothing while the gateway is away", unreliable)
	return refused, nil
}

func (s *subscription) warnOf(code, format string, filters []string) {
	if len(filters) == 0 {
		s.env.Health.Clear(code)
	} else {
		s.env.Health.Warn(code, format, strings.Join(filters, ", "))
	}
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(filter string) bool { return slices.Contains(others, filter) })
}

package mqtt

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"gateway/connectors"
)

// Message is what a Link sends or receives.
type Message struct {
	Topic    string
	Payload  []byte
	Retained bool
}

// LinkOptions say who connects.
type LinkOptions struct {
	// ClientID counts unless the settings name one.
	ClientID string
	// Will is what the broker publishes if the connection breaks.
	Will *Message
	// Receive is given each message, one at a time. It must not wait for the link.
	Receive func(Message)
}

// Link is one connection on a clean session, for the parts of the gateway that are neither source
// nor sink. It works at QoS 1, does not reconnect, and is safe for concurrent use.
type Link struct {
	*connection
	wake chan struct{}

	mu             sync.Mutex
	unacknowledged []uint16
}

const linkPingEvery = 15 * time.Second

// Check finds the mistakes in the settings, without touching the network.
func (b Broker) Check() error {
	_, err := newDialer(b, connectors.Env{})
	return err
}

// Dial connects. The link ends with ctx, and must be closed either way.
func Dial(ctx context.Context, broker Broker, options LinkOptions) (*Link, error) {
	d, err := newDialer(broker, connectors.Env{})
	if err != nil {
		return nil, err
	}
	l := &Link{wake: make(chan struct{}, 1)}
	who := login{clientID: options.ClientID, will: options.Will, passing: true, receive: func(m inbound) {
		options.Receive(Message{Topic: m.topic, Payload: m.payload, Retained: m.retained})
		l.note(m.id)
	}}
	if d.ClientID != "" {
		who.clientID = d.ClientID
	}
	if l.connection, err = d.connect(ctx, who, linkPingEvery); err != nil {
		return nil, err
	}
	go l.keepAlive()
	return l, nil
}

func (l *Link) note(id uint16) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id != 0 {
		l.unacknowledged = append(l.unacknowledged, id)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Link) keepAlive() {
	defer connectors.Contain(l.wire.fail)
	for l.ctx.Err() == nil {
		select {
		case <-l.wake:
		case <-time.After(linkPingEvery):
		case <-l.ctx.Done():
			return
		}
		l.acknowledge(nil)
	}
}

func (l *Link) acknowledge(answered func()) {
	l.mu.Lock()
	ids := l.unacknowledged
	l.unacknowledged = nil
	l.mu.Unlock()
	_ = l.wire.ping(ids, answered) // a failure ends l.ctx
}

// Alive ends with the connection, and holds the cause.
func (l *Link) Alive() context.Context { return l.ctx }

// Close disconnects. The will is published only if the connection had already failed.
func (l *Link) Close() {
	if l.ctx.Err() != nil {
		l.wire.Close()
	}
	l.close()
}

// MaxPacket is the broker's limit in bytes, or 0 if it names none.
func (l *Link) MaxPacket() int {
	if v5, ok := l.client.(*client5); ok && v5.limits.MaximumPacketSize != nil {
		return int(min(*v5.limits.MaximumPacketSize, maxPacket))
	}
	return 0
}

// Subscribe brings the retained messages too.
func (l *Link) Subscribe(filters ...string) error {
	answers, err := l.subscribe(l.ctx, filters, true)
	for i, answer := range answers[:min(len(answers), len(filters))] {
		if answer >= firstRefusal {
			return fmt.Errorf("the broker refuses a subscription to %s; check its access rules", filters[i])
		}
	}
	return l.explain(err)
}

// Unsubscribe undoes Subscribe.
func (l *Link) Unsubscribe(filters ...string) error { return l.explain(l.unsubscribe(l.ctx, filters)) }

// Settle waits until the retained messages have arrived. MQTT marks no end of them, so it waits until
// none has come for a while and the broker has answered a ping since. arrivals counts those that matter.
func (l *Link) Settle(arrivals func() int) error {
	const quiet = 150 * time.Millisecond
	for before := -1; before != arrivals(); {
		before = arrivals()
		answered := make(chan struct{})
		time.Sleep(quiet)
		l.acknowledge(func() { close(answered) })
		select {
		case <-answered:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
	}
	return nil
}

// Publish returns once the broker has acknowledged the messages.
func (l *Link) Publish(messages ...Message) error {
	// The wire notices a dead broker. On a slow line a live one's answer may wait behind much else.
	const patience, together = 2 * time.Minute, 8
	stalled := time.AfterFunc(patience, func() { l.wire.fail(fmt.Errorf("the broker has acknowledged nothing for %v", patience)) })
	defer stalled.Stop()
	for batch := range slices.Chunk(messages, together) {
		awaits := make([]func(context.Context) error, len(batch))
		for i, m := range batch {
			var err error
			if awaits[i], err = l.publish(l.ctx, m.Topic, m.Payload, m.Retained); err != nil {
				return l.explain(err)
			}
		}
		for _, await := range awaits {
			if err := await(l.ctx); err != nil {
				return l.explain(err)
			}
		}
		stalled.Reset(patience)
	}
	return nil
}

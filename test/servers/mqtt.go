package servers

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"gateway/test/servers/publisher"
)

// Publish sends each payload at QoS 1, and returns once the broker has acknowledged them all.
// For a long stream, or from another goroutine, use publisher.Dial(m.Addr).
func (m *Mosquitto) Publish(topic string, payloads ...string) {
	m.t.Helper()
	p, err := publisher.Dial(m.Addr)
	must(m.t, err)
	for _, payload := range payloads {
		must(m.t, p.Send(topic, []byte(payload)))
	}
	must(m.t, p.Close())
}

// PublishRetained is Publish for a message that the broker keeps for later subscribers.
func (m *Mosquitto) PublishRetained(topic, payload string) {
	m.t.Helper()
	p, err := publisher.Dial(m.Addr)
	must(m.t, err)
	must(m.t, p.SendRetained(topic, []byte(payload)))
	must(m.t, p.Close())
}

// Message is what a Subscriber received.
type Message struct {
	Topic    string
	Payload  string
	QoS      byte
	Retained bool
}

// Subscriber collects messages until its test ends.
type Subscriber struct {
	t        testing.TB
	mu       sync.Mutex
	messages []Message
}

// Subscribe starts collecting at QoS 1. The session is persistent, so it outlasts Stop and Start.
func (m *Mosquitto) Subscribe(filter string) *Subscriber {
	m.t.Helper()
	s := &Subscriber{t: m.t}
	client := mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker(m.URL).
		SetClientID("collector-" + rand.Text()).
		SetCleanSession(false).
		SetMaxReconnectInterval(100 * time.Millisecond).
		SetLogger(slog.New(slog.DiscardHandler)).
		SetDefaultPublishHandler(s.collect))
	await := func(token mqtt.Token) {
		m.t.Helper()
		if !token.WaitTimeout(patience) {
			m.t.Fatalf("subscribe to %s: the broker did not answer", filter)
		}
		must(m.t, token.Error())
	}
	await(client.Connect())
	m.t.Cleanup(func() { client.Disconnect(100) })
	await(client.Subscribe(filter, 1, nil))
	return s
}

func (s *Subscriber) collect(_ mqtt.Client, m mqtt.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = append(s.messages, Message{m.Topic(), string(m.Payload()), m.Qos(), m.Retained()})
}

// Messages returns those received so far, in order.
func (s *Subscriber) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.messages)
}

// Await waits for at least n messages, and returns all that were received.
func (s *Subscriber) Await(n int) []Message {
	s.t.Helper()
	Eventually(s.t, func() error {
		if got := len(s.Messages()); got < n {
			return fmt.Errorf("received %d of %d messages", got, n)
		}
		return nil
	})
	return s.Messages()
}

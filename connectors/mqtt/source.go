package mqtt

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/decode"
	"gateway/internal/spec"
)

// Source describes the `mqtt` source.
var Source = spec.Describe(spec.About{
	Name: "mqtt",
	Doc:  "Subscribes at QoS 1 on a session that outlasts the connection, and acknowledges each message once it is on disk.",
	Example: `url: tcp://broker:1883
topics: ["plant/{machine}/telemetry"]
time: ts`,
}, newSource)

type sourceSettings struct {
	Broker
	Topics   []string `setting:"topics,required" doc:"The topics to subscribe to, with + and # as usual. {name} matches like + and becomes a field."`
	Retained string   `setting:"retained,neutral" default:"once" choices:"once,never" doc:"Whether to take the retained messages that a new subscription brings. None is taken twice."`
	decode.Settings
}

// source is an MQTT subscriber, and its own connectors.Memory.
type source struct {
	*dialer
	filters  []string
	retained bool
	decoder  *decode.Decoder

	// These belong to the engine's goroutine.
	last            lastMessages
	admitted, saved uint64

	// order keeps messages in the order of their numbers until they are delivered.
	order sync.Mutex

	mu       sync.Mutex
	received uint64
	receipts receipts
	// session is the present connection's, if there is one.
	session *subscription
}

func newSource(settings *sourceSettings, env connectors.Env) (connectors.Source, error) {
	s := &source{
		retained: settings.Retained == "once",
		last:     lastMessages{places: map[uint32]int32{}}, receipts: receipts{earlier: map[uint16]receipt{}},
	}
	var dialerErr, err error
	s.dialer, dialerErr = newDialer(settings.Broker, env)
	if s.filters, err = filtersOf(settings.Topics); err == nil {
		s.decoder, err = decode.New(&settings.Settings, decode.Options{Zone: env.Zone, Topics: settings.Topics, Health: env.Health})
	}
	return s, errors.Join(dialerErr, err)
}

func (s *source) Decoder() *decode.Decoder { return s.decoder }

func (s *source) Partial() bool {
	return slices.ContainsFunc(s.filters, func(filter string) bool { return strings.HasPrefix(filter, sharePrefix) })
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	session := newSubscription(s, intake)
	c, err := s.connect(ctx, login{clientID: s.clientID(""), receive: session.receive}, pingEvery)
	if err != nil {
		close(session.begun)
		return err
	}
	defer c.close()
	return c.explain(session.run(c))
}

// A message's Receipt holds its number, and below that these flags.
const (
	flagRedelivered = 1 << iota
	flagRetained
	flagBits = iota
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksums returns those of a message's topic, and of its topic and payload.
func checksums(topic string, payload []byte) (ofTopic, ofContent uint32) {
	ofTopic = crc32.Checksum(unsafe.Slice(unsafe.StringData(topic), len(topic)), castagnoli)
	return ofTopic, crc32.Update(ofTopic, castagnoli, payload)
}

func (s *source) Admit(m *connectors.Message) bool {
	s.admitted = m.Receipt >> flagBits
	retained := m.Receipt&flagRetained != 0
	if m.Receipt&flagRedelivered != 0 || !s.retained {
		return m.Receipt&flagRedelivered == 0 && !retained
	}
	seen := s.last.note(checksums(m.Topic, m.Payload))
	return !retained || !seen
}

func (s *source) Save(w *codec.Writer, whole bool) {
	s.saved = s.admitted
	s.last.save(w, whole)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receipts.save(w, s.saved)
}

func (s *source) Load(r *codec.Reader) {
	s.last.load(r)
	s.receipts.load(r)
}

func (s *source) Committed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.committed(s.saved)
	}
}

func (s *source) Reply(topic string, payload []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		select {
		case s.session.replies <- inbound{topic: topic, payload: slices.Clone(payload)}:
		default:
		}
	}
}

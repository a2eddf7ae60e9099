package preview

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/flow"
	"gateway/internal/health"
	"gateway/internal/ledger"
)

// A sample ends with so many messages or events, or this long after its first message.
const (
	sampleSize   = 200
	sampleLength = 2 * time.Second
	shownPayload = 400
)

// Sample is what a source gave during a short connection.
type Sample struct {
	// Messages holds the latest payload of each topic.
	Messages []Message `json:"messages"`
	Stage
	seen []flow.Seen
}

// Message is the start of a payload.
type Message struct {
	Topic   string `json:"topic"`
	Payload string `json:"payload"`
}

// env gives a connector the box's certificates, and an id that no running one has.
func (p *Previewer) env(cfg *config.Config, name string) connectors.Env {
	return connectors.Env{Gateway: string(cfg.Name), Name: name, BoxID: rand.Text()[:6], DataDir: p.DataDir, Zone: cfg.Zone(), Notes: &connectors.Notes{}}
}

func quietBoard(cfg *config.Config) *health.Board {
	return health.NewBoard(slog.New(slog.DiscardHandler), cfg.Redact)
}

// errEnough ends a sample.
var errEnough = errors.New("the sample is complete")

// sampling is the connectors.Intake of a sample.
type sampling struct {
	stop context.CancelCauseFunc

	mu        sync.Mutex
	flow      *flow.Flow
	connected bool
	closed    bool
	taken     int
	Sample
}

// takeSample connects a source, and waits at most for patience once it is up.
func (p *Previewer) takeSample(ctx context.Context, cfg *config.Config, source *config.Source, patience time.Duration) (Sample, error) {
	built, ok := source.Build(p.env(cfg, source.Name))
	if !ok {
		return Sample{}, cfg.Err()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s, book := &sampling{stop: stop, Sample: Sample{Messages: []Message{}}}, ledger.New()
	s.flow = flow.Build(&config.Config{General: cfg.General, Sources: []*config.Source{source}}, flow.Options{
		Ledger: book, Health: quietBoard(cfg), Sources: map[string]connectors.Source{source.Name: built},
		Recorded: func(string) bool { return false }, Outputs: map[string]func(*event.Event){source.Name: s.keep},
	})
	defer time.AfterFunc(patience, s.endIfConnected).Stop()
	err := s.read(ctx, built)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; errors.Is(context.Cause(ctx), errEnough) {
		err = nil
	}
	s.settle(book, flow.SourcePart+source.Name)
	return s.Sample, err
}

func (s *sampling) read(ctx context.Context, built connectors.Source) error {
	switch source := built.(type) {
	case connectors.Sampler:
		return source.Sample(ctx, s)
	case connectors.Live:
		return source.Run(ctx, s)
	}
	tape, err := built.(connectors.Recording).Open(false)
	if err != nil {
		return err
	}
	defer tape.Close()
	for ctx.Err() == nil {
		message, err := tape.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.Deliver(message)
	}
	return ctx.Err()
}

// endIfConnected leaves a source that is still connecting to its own timeout, which names the cause.
func (s *sampling) endIfConnected() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connected {
		s.stop(errEnough)
	} else if !s.closed {
		time.AfterFunc(sampleLength, s.endIfConnected)
	}
}

func (s *sampling) Connected() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connected = true
}

func (s *sampling) Deliver(m connectors.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.taken == sampleSize {
		return
	}
	if s.taken++; s.taken == 1 {
		time.AfterFunc(sampleLength, func() { s.stop(errEnough) })
	}
	if m.Event == nil {
		s.note(m)
	}
	s.flow.SetClock(time.Now().UnixNano(), 0)
	if s.flow.Sources[0].Take(&m); s.taken == sampleSize || len(s.seen) == sampleSize {
		s.stop(errEnough)
	}
}

func (s *sampling) note(m connectors.Message) {
	shown := Message{m.Topic, strings.ToValidUTF8(string(m.Payload[:min(len(m.Payload), shownPayload)]), "\uFFFD")}
	for i := range s.Messages {
		if s.Messages[i].Topic == m.Topic {
			s.Messages[i] = shown
			return
		}
	}
	s.Messages = append(s.Messages, shown)
}

func (s *sampling) keep(e *event.Event) {
	if len(s.seen) < sampleSize {
		s.add(e)
		s.seen = append(s.seen, flow.Seen{Event: e.Clone(), Arrived: time.Now().UnixNano()})
	}
}

// CaughtUp ends the sample of a source whose next poll would come too late for it.
func (s *sampling) CaughtUp(next time.Duration) {
	if next >= sampleLength {
		s.stop(errEnough)
	}
}

func (*sampling) Hurry() {}

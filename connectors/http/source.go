package http

import (
	"context"
	"errors"
	"hash/fnv"
	"net/http"
	"time"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/decode"
	"gateway/internal/spec"
)

// Source describes the `http` source.
var Source = spec.Describe(spec.About{
	Name: "http",
	Doc:  "Polls a URL, and decodes each answer like a message.",
	Example: `url: http://meter/status.json
every: 5s`,
}, newSource)

type sourceSettings struct {
	Server
	Every  time.Duration `setting:"every,neutral" default:"5s" min:"1ms" doc:"How often to poll."`
	Method string        `setting:"method" default:"GET" choices:"GET,POST" doc:"The request's method."`
	Body   string        `setting:"body" doc:"What a POST sends. It counts as JSON unless headers has a Content-Type."`
	decode.Settings
}

// source is its own connectors.Memory, to know an answer that it has had already.
type source struct {
	server
	every   time.Duration
	body    []byte
	decoder *decode.Decoder
	// timed says that answers bring their own times, so that an equal one holds no new reading.
	timed bool
	// last is the hash of the last admitted answer.
	last uint64
}

func newSource(settings *sourceSettings, env connectors.Env) (connectors.Source, error) {
	server, serverErr := newServer(settings.Server, settings.Method)
	decoder, err := decode.New(&settings.Settings, decode.Options{Zone: env.Zone, Health: env.Health})
	if settings.Body != "" && settings.Method == http.MethodGet {
		err = errors.Join(err, spec.Errorf("body", "a body needs `method: POST`"))
	}
	return &source{server: server, every: settings.Every, body: []byte(settings.Body), decoder: decoder, timed: settings.Time != ""},
		errors.Join(serverErr, err)
}

func (s *source) Decoder() *decode.Decoder { return s.decoder }

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	defer s.Close()
	return connectors.Poll(ctx, intake, s.every, func(ctx context.Context) (connectors.Message, error) {
		answer, err := s.call(ctx, s.body)
		return connectors.Message{Payload: answer}, err
	})
}

func (s *source) Admit(m *connectors.Message) bool {
	if !s.timed {
		return true
	}
	hash := fnv.New64a()
	hash.Write(m.Payload)
	before := s.last
	s.last = hash.Sum64()
	return s.last != before
}

func (s *source) Save(w *codec.Writer, _ bool) { w.Uint(s.last) }
func (s *source) Load(r *codec.Reader)         { s.last = r.Uint() }
func (s *source) Committed()                   {}

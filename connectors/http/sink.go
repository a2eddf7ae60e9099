package http

import (
	"context"
	"net/http"
	"slices"
	"time"

	"gateway/connectors"
	"gateway/connectors/httpclient"
	"gateway/internal/health"
	"gateway/internal/spec"
)

// Sink describes the `http` sink.
var Sink = spec.Describe(spec.About{
	Name: "http",
	Doc:  "Calls a webhook with each event as a JSON object, or with an array of them.",
	Example: `url: https://mes.example.com/hooks/alarms
batch: 100`,
}, newSink)

type sinkSettings struct {
	Server
	Method string `setting:"method" default:"POST" choices:"POST,PUT,PATCH" doc:"The request's method."`
	Batch  int    `setting:"batch" min:"1" max:"5000" doc:"Sends a JSON array of up to this many events. By default each request is one object."`
}

const (
	// fullBody is the size at which an array takes no further event.
	fullBody = 512 << 10
	// reportEvery keeps the progress that a crash can undo short.
	reportEvery = 100 * time.Millisecond
)

// refusals are the statuses that are about what was sent, so that sending it again cannot help.
var refusals = []int{http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

type sink struct {
	server
	health health.Reporter
	batch  int
	// limit is how many events the next request may hold. It is lower than batch after a refusal.
	limit int
	// lastSize is a guess at the next body's size.
	lastSize int
}

func newSink(settings *sinkSettings, env connectors.Env) (connectors.Sink, error) {
	server, err := newServer(settings.Server, settings.Method)
	return &sink{server: server, health: env.Health, batch: settings.Batch, limit: max(1, settings.Batch)}, err
}

// Historian says that the receiver keeps the events' times for good.
func (*sink) Historian() {}

// Connect sends nothing, since any request to a webhook may have an effect.
func (*sink) Connect(context.Context) error { return nil }

func (s *sink) Write(ctx context.Context, outputs []connectors.Output) (outcome connectors.Outcome, err error) {
	for began := time.Now(); outcome.Done < len(outputs) && (outcome.Done == 0 || time.Since(began) < reportEvery); {
		body, count := s.encode(outputs[outcome.Done:])
		_, err := s.call(ctx, body)
		switch {
		case err == nil:
			outcome.Done += count
			s.limit = max(1, min(s.batch, s.limit+s.limit/4+1))
			s.health.Clear("refused")
		case !slices.Contains(refusals, httpclient.StatusOf(err)):
			return outcome, err
		case count > 1:
			s.limit = count / 2
		default:
			outcome.Reject(connectors.Fault{Reason: "refused", Detail: err.Error()})
			s.health.Warn("refused", "the last event was rejected: %v", err)
		}
	}
	return outcome, nil
}

// encode makes the next body. It is new each time, because net/http may still be reading the last.
func (s *sink) encode(outputs []connectors.Output) (body []byte, count int) {
	body = make([]byte, 0, s.lastSize+s.lastSize/8)
	if s.batch == 0 {
		body, count = outputs[0].AppendJSON(body), 1
	} else {
		for body = append(body, '['); count < min(len(outputs), s.limit) && len(body) < fullBody; count++ {
			body = append(outputs[count].AppendJSON(body), ',')
		}
		body[len(body)-1] = ']'
	}
	s.lastSize = len(body)
	return body, count
}

// Package influxdb is the sink for InfluxDB 1.x, 2.x and 3.
package influxdb

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"gateway/connectors"
	"gateway/connectors/httpclient"
	"gateway/internal/spec"
)

// Sink describes the `influxdb` sink.
var Sink = spec.Describe(spec.About{
	Name:    "influxdb",
	Doc:     "Stores each event as a point in InfluxDB 1.x, 2.x or 3.",
	Example: "url: http://influx:8086\norg: plant\nbucket: line\ntoken: ${INFLUX_TOKEN}",
}, newSink)

type settings struct {
	URL             string      `setting:"url,required,neutral" doc:"The server's address, such as http://influx:8086."`
	Org             string      `setting:"org" doc:"The organization, for InfluxDB 2."`
	Bucket          string      `setting:"bucket" doc:"The bucket of InfluxDB 2, or the database of InfluxDB 3."`
	Token           spec.Secret `setting:"token" doc:"An API token that may write there."`
	Database        string      `setting:"database" doc:"The database of InfluxDB 1.x, in place of org and bucket."`
	RetentionPolicy string      `setting:"retention_policy" doc:"A retention policy of that database, in place of its default."`
	Measurement     string      `setting:"measurement" doc:"The measurement. By default it is the pipeline's name."`
	Tags            []string    "setting:\"tags\" doc:\"The fields to store as tags. By default these are topic fields, and `by` fields other than a session's.\""
	Compress        *bool       `setting:"compress,neutral" doc:"Whether to gzip requests. By default they are, unless the server is on this box."`
	connectors.Access
}

func (s *settings) check() error {
	switch {
	case s.Database == "" && s.Bucket == "":
		return errors.New("say where to write: org and bucket for InfluxDB 2, bucket for InfluxDB 3, or database for InfluxDB 1.x")
	case s.Database != "" && (s.Bucket != "" || s.Org != ""):
		return spec.Errorf("database", "database is for InfluxDB 1.x, org and bucket for later versions; give only one kind")
	case s.RetentionPolicy != "" && s.Database == "":
		return spec.Errorf("retention_policy", "retention_policy goes with database")
	case s.Token != "" && s.Username != "":
		return spec.Errorf("token", "give either token or username")
	case strings.HasPrefix(s.Measurement, "#"):
		return spec.Errorf("measurement", "InfluxDB takes a measurement that starts with # for a comment")
	}
	return nil
}

// Bounds of a request's body, before compression.
const (
	largestBody  = 1 << 20
	smallestBody = 16 << 10
)

type sink struct {
	server     *server
	schema     *schema
	batch      batch
	overwrites overwrites
	// bodySize shrinks on a link that is too slow for it, and grows back up to
	// bodyCeiling, which is below what the server has refused as too large.
	bodySize, bodyCeiling int
}

func newSink(given *settings, env connectors.Env) (connectors.Sink, error) {
	s := new(*given)
	address, err := s.ParseURL(s.URL, "http", "https")
	if err := errors.Join(err, s.check()); err != nil {
		return nil, err
	}
	server, err := newServer(s, address)
	if err != nil {
		return nil, err
	}
	return &sink{
		server: server, schema: newSchema(s, env.Notes), overwrites: overwrites{health: env.Health},
		bodySize: largestBody, bodyCeiling: largestBody,
	}, nil
}

// Connect writes no points, to show a wrong address or token before there is
// data. Servers disagree on whether that is a valid request, so other refusals pass.
func (s *sink) Connect(ctx context.Context) error {
	err := s.server.post(ctx, nil)
	if status := httpclient.StatusOf(err); status != 0 &&
		!slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, status) {
		return nil
	}
	return err
}

func (*sink) Historian() {}

func (s *sink) Close() { s.server.client.Close() }

func (s *sink) Write(ctx context.Context, outputs []connectors.Output) (connectors.Outcome, error) {
	// Each field may need a lesson, but a server that contradicts itself must not keep the loop going.
	for lessons := 0; ; lessons++ {
		s.batch.encode(s.schema, outputs, s.bodySize)
		d := delivery{server: s.server, schema: s.schema, batch: &s.batch, mayLearn: lessons < maxLessons}
		err := d.send(ctx)
		if err == nil {
			return s.delivered(), nil
		}
		size, count := len(s.batch.body), s.batch.events
		// The HTTP transport may still be reading the body of a failed request.
		s.batch.body = nil
		switch {
		case errors.Is(err, errLearned):
			outputs = outputs[:max(1, count/2)]
		case httpclient.StatusOf(err) == http.StatusRequestEntityTooLarge:
			s.bodySize, s.bodyCeiling = size/2, size/2
		default:
			if errors.Is(err, context.DeadlineExceeded) {
				s.bodySize = min(s.bodySize, max(size/2, smallestBody))
			}
			return connectors.Outcome{}, err
		}
	}
}

func (s *sink) delivered() connectors.Outcome {
	s.schema.settle()
	s.overwrites.check(&s.batch)
	s.bodySize = min(s.bodySize+s.bodySize/8, s.bodyCeiling)
	return s.batch.outcome()
}

package influxdb

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	influxhttp "github.com/influxdata/influxdb-client-go/v2/api/http"
	"github.com/klauspost/compress/gzip"

	"gateway/connectors"
	"gateway/connectors/httpclient"
)

// worthCompressing is the size below which gzip saves no packet.
const worthCompressing = 1 << 10

// server is the write endpoint. It uses only the official client's HTTP
// service, since that client's write APIs drop data and don't speak to 1.x.
type server struct {
	client   *httpclient.Client
	service  influxhttp.Service
	target   string
	compress bool
	zipper   *gzip.Writer
}

func newServer(s *settings, address *url.URL) (*server, error) {
	client, err := httpclient.New(&s.Access)
	if err != nil {
		return nil, err
	}
	token, err := httpclient.HeaderValue("token", s.Token)
	if err != nil {
		return nil, err
	}
	if token != "" {
		token = "Token " + token
	}
	compress := !connectors.IsLoopback(address)
	if s.Compress != nil {
		compress = *s.Compress
	}
	options := influxhttp.DefaultOptions().SetHTTPDoer(client).SetApplicationName("gateway")
	return &server{
		client: client, service: influxhttp.NewService(address.String(), token, options),
		target: writeURL(s, *address), compress: compress,
	}, nil
}

// writeURL names no precision: every version defaults to nanoseconds, and they spell it differently.
func writeURL(s *settings, address url.URL) string {
	query := address.Query()
	for name, value := range map[string]string{"org": s.Org, "bucket": s.Bucket, "db": s.Database, "rp": s.RetentionPolicy} {
		if value != "" {
			query.Set(name, value)
		}
	}
	address.RawQuery = query.Encode()
	address.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), "/write"), "/api/v2")
	if s.Database == "" {
		address.Path += "/api/v2"
	}
	address.Path += "/write"
	return address.String()
}

func (s *server) post(ctx context.Context, lines []byte) error {
	zipped := s.compress && len(lines) >= worthCompressing
	if zipped {
		lines = s.zip(lines)
	}
	failure := s.service.DoPostRequest(ctx, s.target, bytes.NewReader(lines), func(request *http.Request) {
		request.Header.Set("Content-Type", "text/plain; charset=utf-8")
		if zipped {
			request.Header.Set("Content-Encoding", "gzip")
		}
		// Marks the request as safe to repeat when a kept connection turns out to be closed.
		request.Header["Idempotency-Key"] = nil
	}, confirm)
	if failure != nil {
		return failure.Err
	}
	return nil
}

// confirm closes the answer to a write. InfluxDB's own has no body, so any that is or claims to be a page is another's.
func confirm(response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if httpclient.IsPage(body) || len(body) > 0 && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return httpclient.ErrPage
	}
	return nil
}

// zip ignores errors, which writing to memory does not have.
func (s *server) zip(lines []byte) []byte {
	out := bytes.NewBuffer(make([]byte, 0, len(lines)/4))
	if s.zipper == nil {
		s.zipper, _ = gzip.NewWriterLevel(out, gzip.BestSpeed)
	}
	s.zipper.Reset(out)
	_, _ = s.zipper.Write(lines)
	_ = s.zipper.Close()
	return out.Bytes()
}

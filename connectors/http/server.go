// Package http is the source that polls a URL, and the sink that calls a webhook.
package http

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"gateway/connectors/httpclient"
)

// Server is the settings that the source and the sink share.
type Server struct {
	URL string `setting:"url,required" doc:"The address, with its path and query."`
	httpclient.Settings
}

type server struct {
	*httpclient.Client
	method, url string
}

// newServer works on a copy of the settings, because ParseURL changes them.
func newServer(settings Server, method string) (server, error) {
	address, err := settings.ParseURL(settings.URL, "https", "http")
	if err != nil {
		return server{}, err
	}
	client, err := settings.Client()
	return server{Client: client, method: method, url: address.String()}, err
}

// call makes one request, and returns the answer's body.
func (s server) call(ctx context.Context, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, s.method, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, whose query may hold a key
	}
	request.Header.Set("Accept", "application/json, */*;q=0.5")
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := s.Do(request) //nolint:bodyclose // ReadBody does
	if err != nil {
		return nil, err
	}
	answer, err := httpclient.ReadBody(response)
	// The content decides, since small devices and scripts call all their answers text/html.
	if err == nil && http.DetectContentType(answer) == "text/html; charset=utf-8" {
		return nil, errors.New("a web page answered in place of an API; check url, and any proxy or login on the way")
	}
	return answer, err
}

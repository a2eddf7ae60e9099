// Package http is the source that polls a URL, and the sink that calls a webhook.
package http

import (
	"context"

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
	answer, err := s.Exchange(ctx, s.method, s.url, body)
	if httpclient.IsPage(answer) {
		return nil, httpclient.ErrPage
	}
	return answer, err
}

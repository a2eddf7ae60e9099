// Package httpclient is what the connectors that speak HTTP share: TLS,
// credentials, time-outs, redirects, and errors that say what to do.
package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"gateway/connectors"
	"gateway/internal/spec"
)

const (
	maxRedirects = 5
	// MaxAnswer is the size of the largest body that is read.
	MaxAnswer = 32 << 20
)

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	http *http.Client
	// authorize adds the credentials to a request.
	authorize func(*http.Request) error
	// refused is told that the server did not accept them.
	refused func()
}

// New makes a client that logs in with the user of access, if there is one.
// Call access.ParseURL first.
func New(access *connectors.Access) (*Client, error) {
	tlsConfig, err := access.TLS.Config()
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = tlsConfig
	return &Client{
		http: &http.Client{Transport: transport, Timeout: access.Timeout, CheckRedirect: checkRedirect},
		authorize: func(request *http.Request) error {
			if access.Username != "" {
				request.SetBasicAuth(access.Username, string(access.Password))
			}
			return nil
		},
		refused: func() {},
	}, nil
}

// checkRedirect refuses a redirect that would drop the body, so that a write
// seems to succeed, or that would show the credentials to somebody else.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	switch {
	case len(via) > maxRedirects:
		return errors.New("the server redirects in a circle")
	case next.Method != first.Method, next.URL.Hostname() != first.URL.Hostname(),
		first.URL.Scheme == "https" && next.URL.Scheme != "https":
		return fmt.Errorf("the server redirects to %s://%s%s; if that is right, put it in url", next.URL.Scheme, next.URL.Host, next.URL.Path)
	}
	return nil
}

// Do sends a request. An answer other than 2xx is a *StatusError.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	if err := c.authorize(request); err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The whole URL stays out of the message, since its query may hold a key.
		if failure.Timeout() {
			return nil, fmt.Errorf("%s did not answer in time: %w", request.URL.Host, context.DeadlineExceeded)
		}
		return nil, fmt.Errorf("%s: %w", request.URL.Host, failure.Err)
	}
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		c.refused()
	}
	return nil, newStatusError(response)
}

// Exchange sends JSON, or nothing if body is nil, and returns the answer's body.
func (c *Client) Exchange(ctx context.Context, method, target string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	if method != http.MethodGet {
		return nil, Confirm(response)
	}
	return ReadBody(response)
}

// ReadBody reads and closes a body of at most MaxAnswer bytes.
func ReadBody(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	var body bytes.Buffer
	body.Grow(int(min(max(response.ContentLength, 0), MaxAnswer)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(response.Body, MaxAnswer+1)); err != nil {
		return nil, fmt.Errorf("the answer broke off: %w", err)
	}
	if body.Len() > MaxAnswer {
		return nil, fmt.Errorf("the answer is larger than %d MB", MaxAnswer>>20)
	}
	return body.Bytes(), nil
}

// Confirm closes the answer to a write. It fails on a web page, which login
// portals and user interfaces send with status 200 while storing nothing.
func Confirm(response *http.Response) error {
	defer response.Body.Close()
	size, _ := io.CopyN(io.Discard, response.Body, maxErrorBody)
	if size > 0 && isPage(response) {
		return errors.New("a web page answered in place of the server's API; check url, and any proxy on the way")
	}
	return nil
}

func isPage(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}

// Close ends the connections that are kept for reuse. The client stays usable.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// HeaderValue checks a setting that is sent in a header, and trims the line end that a file leaves on it.
func HeaderValue(setting string, value spec.Secret) (string, error) {
	text := strings.TrimSpace(string(value))
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return "", spec.Errorf(setting, "%s must be one line of text", setting)
	}
	return text, nil
}

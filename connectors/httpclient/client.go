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
	// maxAnswer is the size of the largest body that is read.
	maxAnswer = 32 << 20
)

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	http               *http.Client
	username, password string
	headers            http.Header
	// tokens is nil without OAuth2.
	tokens *tokens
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
		http:     &http.Client{Transport: transport, Timeout: access.Timeout, CheckRedirect: checkRedirect},
		username: access.Username, password: string(access.Password),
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

// Do sends a request whose body is in memory. An answer other than 2xx is a *StatusError.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.send(request)
	if c.tokens == nil || StatusOf(err) != http.StatusUnauthorized {
		return response, err
	}
	// A token may end before its time, which is no outage.
	c.tokens.forget()
	request = request.Clone(request.Context())
	request.Body, _ = request.GetBody() // it cannot fail in memory
	return c.send(request)
}

func (c *Client) send(request *http.Request) (*http.Response, error) {
	if err := c.logIn(request); err != nil {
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
	return nil, newStatusError(request, response)
}

// Exchange sends JSON, unless body is empty, and returns the answer's body. A web page confirms no write.
func (c *Client) Exchange(ctx context.Context, method, target string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL
	}
	request.Header.Set("Accept", "application/json, */*;q=0.5")
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer bytes.Buffer
	answer.Grow(int(min(max(response.ContentLength, 0), maxAnswer)) + bytes.MinRead)
	switch _, err := answer.ReadFrom(io.LimitReader(response.Body, maxAnswer+1)); {
	case err != nil:
		return nil, fmt.Errorf("the answer broke off: %w", err)
	case answer.Len() > maxAnswer:
		return nil, fmt.Errorf("the answer is larger than %d MB", maxAnswer>>20)
	case method != http.MethodGet && IsPage(answer.Bytes()):
		return nil, ErrPage
	}
	return answer.Bytes(), nil
}

// ErrPage is for what login portals and user interfaces send with status 200, while storing nothing.
var ErrPage = errors.New("a web page answered in place of the server's API; check url, and any proxy or login on the way")

// IsPage goes by the content, since small devices and scripts call all their answers text/html.
func IsPage(body []byte) bool {
	start := bytes.ToLower(bytes.TrimLeft(body[:min(len(body), 512)], "\ufeff \t\r\n"))
	return strings.HasPrefix(http.DetectContentType(start), "text/html") ||
		bytes.HasPrefix(start, []byte("<")) && bytes.Contains(start, []byte("<html"))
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

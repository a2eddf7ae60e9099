package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"gateway/connectors"
	"gateway/internal/spec"
)

// Settings are Access and the other ways to log in to an HTTP server. Embed them.
type Settings struct {
	connectors.Access
	Token   spec.Secret           `setting:"token" doc:"A bearer token."`
	OAuth2  *OAuth2               `setting:"oauth2,neutral" doc:"Client credentials, with which the gateway fetches and renews its own tokens."`
	Headers spec.Map[spec.Secret] `setting:"headers,neutral" doc:"Headers to send with every request, such as an API key."`
}

// OAuth2 is the `oauth2` setting.
type OAuth2 struct {
	TokenURL     string      `setting:"token_url,required" doc:"The token endpoint of the identity provider."`
	ClientID     string      `setting:"client_id,required" doc:"The gateway's client id."`
	ClientSecret spec.Secret `setting:"client_secret,required" doc:"That client's secret."`
	Scopes       []string    `setting:"scopes" doc:"The scopes to ask for."`
}

// Client makes a client that logs in as the settings say. Call ParseURL first.
func (s *Settings) Client() (*Client, error) {
	if s.Username != "" && (s.Token != "" || s.OAuth2 != nil) || s.Token != "" && s.OAuth2 != nil {
		return nil, errors.New("give only one of username, token and oauth2")
	}
	client, err := New(&s.Access)
	if err != nil {
		return nil, err
	}
	if s.OAuth2 != nil {
		if client.tokens, err = s.OAuth2.tokens(client.http); err != nil {
			return nil, err
		}
	}
	client.headers, err = s.headers()
	return client, err
}

func (c *Client) logIn(request *http.Request) error {
	maps.Copy(request.Header, c.headers)
	request.Host = cmp.Or(c.headers.Get("Host"), request.Host) // net/http ignores that header
	if c.username != "" {
		request.SetBasicAuth(c.username, c.password)
	}
	if c.tokens != nil {
		return c.tokens.authorize(request)
	}
	return nil
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func (s *Settings) headers() (http.Header, error) {
	headers := http.Header{}
	for _, header := range s.Headers {
		if !headerName.MatchString(header.Name) {
			return nil, spec.Errorf("headers."+header.Name, "a header's name has only letters, digits and hyphens, as in X-Api-Key")
		}
		value, err := HeaderValue("headers."+header.Name, header.Value)
		if err != nil {
			return nil, err
		}
		headers.Set(header.Name, value)
	}
	token, err := HeaderValue("token", s.Token)
	if token != "" {
		headers.Set("Authorization", "Bearer "+token)
	}
	return headers, err
}

// tokens keeps an access token until it expires or is refused.
type tokens struct {
	config clientcredentials.Config
	client *http.Client

	mu      sync.Mutex
	current *oauth2.Token
}

func (o *OAuth2) tokens(client *http.Client) (*tokens, error) {
	address, err := url.Parse(o.TokenURL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, spec.Errorf("oauth2.token_url", "token_url must look like https://host/path")
	}
	return &tokens{client: client, config: clientcredentials.Config{
		ClientID: o.ClientID, ClientSecret: string(o.ClientSecret), TokenURL: o.TokenURL, Scopes: o.Scopes,
	}}, nil
}

func (t *tokens) authorize(request *http.Request) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.current.Valid() {
		token, err := t.config.Token(context.WithValue(request.Context(), oauth2.HTTPClient, t.client))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			// The body stays out of the message, since it may repeat the secret.
			return fmt.Errorf("the identity provider answered %s %s; check oauth2", refusal.Response.Status, refusal.ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("no token from the identity provider: %w", err)
		}
		t.current = token
	}
	t.current.SetAuthHeader(request)
	return nil
}

func (t *tokens) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = nil
}

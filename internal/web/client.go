package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"gateway/internal/engine"
	"gateway/internal/ledger"
	"gateway/internal/web/access"
)

const clientTimeout = 15 * time.Second

// Client asks a gateway that runs on the same box.
type Client struct {
	// Address is the gateway's host and port.
	Address string
	Token   string
}

// Status returns how the gateway is doing.
func (c Client) Status(ctx context.Context) (status engine.Status, err error) {
	err = c.Do(ctx, http.MethodGet, "/api/status", nil, &status)
	return status, err
}

// Rejects returns the rejects that the gateway keeps, oldest first.
func (c Client) Rejects(ctx context.Context) (rejects []ledger.Reject, err error) {
	err = c.Do(ctx, http.MethodGet, "/api/rejects", nil, &rejects)
	return rejects, err
}

// Resend queues a sink's rejected events again, or with no name every sink's, and returns how many.
func (c Client) Resend(ctx context.Context, sink string) (count int, err error) {
	err = c.Do(ctx, http.MethodPost, "/api/resend?sink="+url.QueryEscape(sink), nil, &count)
	return count, err
}

// Discard gives up a sink's backlog, and returns its size.
func (c Client) Discard(ctx context.Context, sink string) (count int, err error) {
	err = c.Do(ctx, http.MethodPost, "/api/discard?sink="+url.QueryEscape(sink), nil, &count)
	return count, err
}

// SetPassword replaces the page's password.
func (c Client) SetPassword(ctx context.Context, password string) error {
	return c.Do(ctx, http.MethodPut, "/api/password", passwordChange{Password: password}, nil)
}

// Tokens lists the API tokens.
func (c Client) Tokens(ctx context.Context) (tokens []access.Token, err error) {
	err = c.Do(ctx, http.MethodGet, "/api/tokens", nil, &tokens)
	return tokens, err
}

// CreateToken returns a new API token with its secret.
func (c Client) CreateToken(ctx context.Context, name string, readOnly bool) (token access.Token, err error) {
	err = c.Do(ctx, http.MethodPost, "/api/tokens", tokenOrder{Name: name, ReadOnly: readOnly}, &token)
	return token, err
}

// RevokeToken ends an API token.
func (c Client) RevokeToken(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodDelete, "/api/tokens/"+url.PathEscape(name), nil, nil)
}

// Do sends in and reads out, both as JSON. Either may be nil.
func (c Client) Do(ctx context.Context, method, path string, in, out any) error {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address+path, body)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	client := http.Client{Timeout: clientTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no gateway answers at %s (%w); if one is running, name its folder with --data", c.Address, cause.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	return readAnswer(response, out)
}

func readAnswer(response *http.Response, out any) error {
	if response.StatusCode != http.StatusOK {
		refusal := problem{Error: fmt.Sprintf("%s answers %s", response.Request.URL.Host, response.Status)}
		_ = json.NewDecoder(response.Body).Decode(&refusal) // without a reason, the status stands
		return failure{response.StatusCode, refusal.Error}
	}
	if out == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(out)
}

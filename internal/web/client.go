package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"gateway/internal/engine"
	"gateway/internal/ledger"
)

const (
	clientTimeout = 15 * time.Second
	longestError  = 500
)

// Client asks a running gateway.
type Client struct {
	// Address is the gateway's host and port.
	Address string
}

// Status returns how the gateway is doing.
func (c Client) Status(ctx context.Context) (status engine.Status, err error) {
	err = c.ask(ctx, http.MethodGet, statusPath, &status)
	return status, err
}

// Rejects returns the rejects that the gateway keeps, oldest first.
func (c Client) Rejects(ctx context.Context) (rejects []ledger.Reject, err error) {
	err = c.ask(ctx, http.MethodGet, rejectsPath, &rejects)
	return rejects, err
}

// Resend queues a sink's rejected events again, or with no name every sink's, and returns how many.
func (c Client) Resend(ctx context.Context, sink string) (count int, err error) {
	err = c.ask(ctx, http.MethodPost, resendPath+"?sink="+url.QueryEscape(sink), &count)
	return count, err
}

// Discard gives up a sink's backlog, and returns its size.
func (c Client) Discard(ctx context.Context, sink string) (count int, err error) {
	err = c.ask(ctx, http.MethodPost, discardPath+"?sink="+url.QueryEscape(sink), &count)
	return count, err
}

func (c Client) ask(ctx context.Context, method, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address+path, nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: clientTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no gateway answers at %s (%w); if one is running, name its folder with --data", c.Address, failure.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, longestError))
		return fmt.Errorf("%s answers %s: %s", c.Address, response.Status, strings.TrimSpace(string(text)))
	}
	return json.NewDecoder(response.Body).Decode(into)
}

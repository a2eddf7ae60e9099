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
	err = c.get(ctx, statusPath, &status)
	return status, err
}

// Rejects returns the rejects that the gateway keeps, oldest first.
func (c Client) Rejects(ctx context.Context) (rejects []ledger.Reject, err error) {
	err = c.get(ctx, rejectsPath, &rejects)
	return rejects, err
}

func (c Client) get(ctx context.Context, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Address+path, nil)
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

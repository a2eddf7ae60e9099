package appliance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// StallTimeout ends a transfer that brings nothing for so long.
	StallTimeout = 5 * time.Minute
	// downloadPatience is how long a download is tried again, since it last brought something.
	downloadPatience = 2 * time.Minute
)

// InstallFrom is Install for an update on a web server. Its signature is what is trusted, so HTTP will do.
func InstallFrom(ctx context.Context, address string) (State, error) {
	if !Present() {
		return State{}, ErrAbsent
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return State{}, Refusal("an update's URL starts with http:// or https://")
	}
	d := &download{ctx: ctx, address: address}
	defer d.close()
	return Install(ctx, d)
}

// download goes on where it was, when a poor link breaks the connection.
type download struct {
	ctx     context.Context
	address string
	offset  int64
	body    io.ReadCloser
	stall   *time.Timer
	cancel  context.CancelFunc
}

func (d *download) Read(into []byte) (int, error) {
	return backoff.Retry(d.ctx, func() (int, error) {
		n, err := d.readOnce(into)
		switch d.offset += int64(n); {
		case n > 0 || err == nil:
			return n, nil
		case err == io.EOF: //nolint:errorlint // a connection that ends early wraps it
			return 0, backoff.Permanent(err)
		}
		d.close()
		return 0, err
	}, backoff.WithMaxElapsedTime(downloadPatience))
}

func (d *download) readOnce(into []byte) (int, error) {
	if d.body == nil {
		if err := d.open(); err != nil {
			return 0, err
		}
	}
	d.stall.Reset(downloadPatience / 2)
	defer d.stall.Stop()
	return d.body.Read(into)
}

func (d *download) open() error {
	ctx, cancel := context.WithCancel(d.ctx)
	d.cancel, d.stall = cancel, time.AfterFunc(downloadPatience/2, cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.address, nil)
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // close does
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return cause.Err // without the URL, which may hold a secret
	} else if err != nil {
		return err
	}
	d.body = response.Body
	switch err = fmt.Errorf("the server answers %s", response.Status); {
	case response.StatusCode == http.StatusPartialContent:
		return nil
	case response.StatusCode == http.StatusOK:
		return d.skip()
	case response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests:
		return backoff.Permanent(err)
	}
	return err
}

// skip passes over what was read before, for a server that can only start at the beginning.
func (d *download) skip() error {
	for left := d.offset; left > 0; {
		d.stall.Reset(downloadPatience / 2)
		n, err := io.CopyN(io.Discard, d.body, min(left, 64<<10))
		if left -= n; err != nil {
			return fmt.Errorf("the file broke off: %w", err)
		}
	}
	return nil
}

func (d *download) close() {
	if d.cancel != nil {
		d.stall.Stop()
		d.cancel()
	}
	if d.body != nil {
		d.body.Close()
	}
	d.body, d.cancel = nil, nil
}

package opcua

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/gopcua/opcua/ua"
	"github.com/gopcua/opcua/uacp"
	"github.com/gopcua/opcua/uasc"

	"gateway/connectors"
)

// The library's own limit of 65,535 is below a vibration sensor's waveform, and fails the whole answer.
func init() { ua.MaxVariantArrayLength = 1 << 20 }

// channel is one connection. It is built on the library's secure channel and not
// on its Client, which trusts any certificate, hides a subscription's keep-alives,
// and leaves a goroutine spinning for good whenever a server refuses a channel.
type channel struct {
	*uasc.SecureChannel
	conn    *uacp.Conn
	host    string
	timeout time.Duration
	// token names the session, once there is one.
	token *ua.NodeID
	// alive ends with the connection, for its cause.
	alive context.Context
	end   context.CancelCauseFunc
}

func (s *server) open(ctx context.Context, config *uasc.Config) (_ *channel, err error) {
	c := &channel{host: s.url.Host, timeout: s.Timeout}
	dialing, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	// An endpoint's own URL is ignored: it often names a host that only the server knows.
	if c.conn, err = uacp.Dial(dialing, s.url.String()); err != nil {
		return nil, c.explain(err)
	}
	config.RequestTimeout, config.Lifetime = s.Timeout, uint32(s.keyLifetime.Milliseconds())
	failures := make(chan error, 1)
	if c.SecureChannel, err = uasc.NewSecureChannel(s.url.String(), c.conn, config, failures); err != nil {
		c.conn.Close()
		return nil, err
	}
	c.alive, c.end = context.WithCancelCause(ctx)
	go c.watch(failures)
	if err := c.Open(c.alive); err != nil {
		err = c.cause(c.explain(err))
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *channel) watch(failures <-chan error) {
	defer connectors.Contain(c.end)
	select {
	case err := <-failures:
		c.end(c.explain(err))
		c.close()
	case <-c.alive.Done():
	}
}

func (c *channel) close() {
	c.end(nil)
	_ = c.conn.SetWriteDeadline(time.Now().Add(farewell))
	_, _ = c.Close(), c.conn.Close()
}

// call sends a request, and waits for its answer.
func call[R ua.Response](ctx context.Context, c *channel, request ua.Request) (R, error) {
	return await[R](ctx, c, request, c.timeout)
}

// await keeps ctx from the library, which on a cancelled one skips a sequence
// number. The server would then refuse the last writes, and keep the session.
func await[R ua.Response](ctx context.Context, c *channel, request ua.Request, timeout time.Duration) (none R, err error) {
	var answer R
	done, token := make(chan error, 1), c.token
	if err = ctx.Err(); err == nil {
		go func() {
			defer connectors.Contain(func(err error) { done <- err })
			done <- c.SendRequestWithTimeout(context.WithoutCancel(ctx), request, token, timeout, func(response ua.Response) error {
				var expected bool
				if answer, expected = response.(R); !expected {
					return ua.StatusBadUnknownResponse
				}
				return nil
			})
		}()
		select {
		case err = <-done:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return none, c.cause(c.explain(err))
	}
	return answer, nil
}

// cause returns why the connection has ended, if it has, and otherwise err.
func (c *channel) cause(err error) error {
	if c.alive.Err() != nil {
		return context.Cause(c.alive)
	}
	return err
}

// refusal is a status that a server has answered, in plain words.
type refusal struct {
	host   string
	status ua.StatusCode
}

func (r refusal) Error() string { return r.host + " answered " + describe(r.status) }

func statusOf(err error) ua.StatusCode {
	refused, _ := errors.AsType[refusal](err)
	return refused.status
}

var errSilent = errors.New("did not answer in time")

func (c *channel) explain(err error) error {
	status, isStatus := errors.AsType[ua.StatusCode](err)
	if farewell, isFarewell := errors.AsType[*uacp.Error](err); isFarewell {
		status, isStatus = ua.StatusCode(farewell.ErrorCode), true
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded), status == ua.StatusBadTimeout:
		return fmt.Errorf("%s %w", c.host, errSilent)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET),
		strings.Contains(err.Error(), "read header failed"):
		return fmt.Errorf("%s has closed the connection", c.host)
	case isStatus:
		return refusal{c.host, status}
	}
	return err
}

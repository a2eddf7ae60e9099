package servers

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"
)

// Cable passes TCP connections on to a server, until it is cut.
type Cable struct {
	Addr string // host:port

	mu    sync.Mutex
	conns []net.Conn
}

// NewCable listens on loopback, and leads to target.
func NewCable(t testing.TB, target string) *Cable {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &Cable{Addr: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		c.Cut()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.connect(near, target)
		}
	}()
	return c
}

func (c *Cable) connect(near net.Conn, target string) {
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, near, far)
	go pass(near, far)
	go pass(far, near)
}

func pass(to, from net.Conn) {
	if _, err := io.Copy(to, from); !errors.Is(err, os.ErrDeadlineExceeded) {
		to.Close()
	}
}

// Mute makes the present connections carry nothing more, without closing them. New ones work.
func (c *Cable) Mute() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.SetReadDeadline(time.Now()) // fails only on one that is closed
	}
}

// Cut closes the present connections. New ones work.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.conns = nil
}

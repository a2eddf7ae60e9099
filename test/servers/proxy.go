package servers

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// Direction is one way through a Proxy, or both.
type Direction int32

// The directions of a connection.
const (
	ToServer Direction = 1 << iota
	ToClient
)

// Proxy passes TCP connections on to a server, as a network that fails on request.
type Proxy struct {
	Addr string // host:port

	target  string
	hanging atomic.Int32
	mu      sync.Mutex
	conns   map[net.Conn]bool
}

// StartProxy forwards to host:port until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: FreeAddr(t), target: target, conns: map[net.Conn]bool{}}
	listener, err := net.Listen("tcp", p.Addr)
	must(t, err)
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	p.mu.Lock()
	p.conns[client], p.conns[server] = true, true
	p.mu.Unlock()
	go p.pass(client, server, ToServer)
	p.pass(server, client, ToClient)
}

func (p *Proxy) pass(from, to net.Conn, direction Direction) {
	chunk, hung := make([]byte, 32<<10), false
	for {
		n, err := from.Read(chunk)
		if hung = hung || Direction(p.hanging.Load())&direction != 0; !hung && err == nil {
			_, err = to.Write(chunk[:n])
		}
		if err != nil {
			break
		}
	}
	if !hung {
		to.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, to)
	}
}

// Hang swallows all that goes in the given directions, even that a connection was closed.
// A connection that has lost something stays so until Cut.
func (p *Proxy) Hang(directions Direction) { p.hanging.Store(int32(directions)) }

// Heal lets new connections work again.
func (p *Proxy) Heal() { p.Hang(0) }

// Cut closes every connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		conn.Close()
	}
	clear(p.conns)
}

// Fault answers a request in a server's place. If it calls pass, the server gets the request, and
// pass writes the answer to the given writer.
type Fault func(w http.ResponseWriter, r *http.Request, body []byte, pass func(http.ResponseWriter))

// Front stands before an HTTP server, and fails on request.
type Front struct {
	URL   string // http://host:port
	fault atomic.Pointer[Fault]
}

// StartFront passes requests on to server until the test ends.
func StartFront(t testing.TB, server http.Handler) *Front {
	t.Helper()
	f := &Front{}
	f.Fail(nil)
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		pass := func(w http.ResponseWriter) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			server.ServeHTTP(w, r)
		}
		if fault := *f.fault.Load(); fault != nil {
			fault(w, r, body, pass)
		} else {
			pass(w)
		}
	}))
	t.Cleanup(func() {
		listening.CloseClientConnections()
		listening.Close()
	})
	f.URL = listening.URL
	return f
}

// Fail makes a fault answer all further requests. With nil the server does again.
func (f *Front) Fail(fault Fault) { f.fault.Store(&fault) }

// Answer is the Fault of a server that refuses everything with a status.
func Answer(status int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte, _ func(http.ResponseWriter)) {
		http.Error(w, http.StatusText(status), status)
	}
}

// NeverAnswer is the Fault of a server that takes requests, and hangs.
func NeverAnswer(_ http.ResponseWriter, r *http.Request, _ []byte, _ func(http.ResponseWriter)) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// LoseAnswer is the Fault of a connection that breaks after the server has done its work.
func LoseAnswer(_ http.ResponseWriter, _ *http.Request, _ []byte, pass func(http.ResponseWriter)) {
	pass(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

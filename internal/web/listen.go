package web

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"gateway/config"
)

const (
	headerTimeout = 10 * time.Second
	// transferTimeout ends a request or an answer that has stalled. It leaves time for a large upload.
	transferTimeout = 10 * time.Minute
	closeTimeout    = 2 * time.Second
	acceptPause     = 100 * time.Millisecond
)

// Listener is a Server at one address.
type Listener struct {
	// Address is where commands on the box reach it, over HTTP, and URL where a browser does.
	Address, URL string
	// Fingerprint is that of the certificate, if HTTPS is spoken.
	Fingerprint string
	server      *http.Server
	socket      net.Listener
}

// Listen starts serving. Unless the address is a loopback one, it speaks HTTPS there as well.
func (s *Server) Listen(settings config.Web) (*Listener, error) {
	socket, err := net.Listen("tcp", string(settings.Listen))
	if err != nil {
		return nil, err
	}
	address := socket.Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(string(settings.Listen))
	names := ownNames(append([]string{host}, settings.Hosts...))
	s.hosts.Store(&names)
	l := &Listener{Address: address.String(), URL: "http://" + address.String()}
	if !address.IP.IsLoopback() || settings.Cert.Path != "" {
		certificate, err := s.certificate(settings, names)
		if err != nil {
			return nil, errors.Join(err, socket.Close())
		}
		socket = newDualListener(socket, &tls.Config{Certificates: []tls.Certificate{certificate}})
		l.URL, l.Fingerprint = "https://"+address.String(), Fingerprint(certificate.Certificate[0])
	}
	if address.IP.IsUnspecified() {
		name, _ := os.Hostname()
		port := strconv.Itoa(address.Port)
		l.Address, l.URL = net.JoinHostPort("127.0.0.1", port), "https://"+net.JoinHostPort(name, port)
	}
	l.socket, l.server = socket, &http.Server{
		Handler: s, ReadHeaderTimeout: headerTimeout, ReadTimeout: transferTimeout, WriteTimeout: transferTimeout, IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	go l.server.Serve(socket) //nolint:errcheck // it returns only once it is closed
	return l, nil
}

// checkMove refuses a new address that cannot be had, since the page would then be out of reach to mend it.
func (s *Server) checkMove(c call, address config.Address) error {
	if before, err := s.Store.Parse(s.Store.Latest()); s.Store.Running().Hash == "" || err == nil && before.Web.Listen == address {
		return nil
	}
	socket, err := net.Listen("tcp", string(address))
	if err == nil {
		return socket.Close()
	}
	own, _ := c.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if _, port, _ := net.SplitHostPort(string(address)); errors.Is(err, syscall.EADDRINUSE) && port == strconv.Itoa(own.Port) {
		return nil
	}
	return badRequest("the page cannot move to web.listen: %v", err)
}

// Close frees the address, and lets the answers on their way finish, such as the one to a change of address.
func (l *Listener) Close() {
	l.socket.Close()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = l.server.Shutdown(ctx) // what is left is cut off next
		l.server.Close()
	}()
}

// dualListener takes HTTPS and HTTP on one port, so that a browser given no scheme can be redirected.
type dualListener struct {
	net.Listener
	config *tls.Config
	sorted chan net.Conn
	closed chan struct{}
}

func newDualListener(socket net.Listener, config *tls.Config) net.Listener {
	l := &dualListener{Listener: socket, config: config, sorted: make(chan net.Conn), closed: make(chan struct{})}
	go func() {
		defer close(l.closed)
		for {
			switch conn, err := socket.Accept(); {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(acceptPause)
			default:
				go l.sort(conn)
			}
		}
	}()
	return l
}

func (l *dualListener) sort(conn net.Conn) {
	const handshakeRecord = 0x16
	peeked := peekedConn{conn, bufio.NewReaderSize(conn, 0)}
	_ = conn.SetReadDeadline(time.Now().Add(headerTimeout)) // the server sets its own
	first, err := peeked.reader.Peek(1)
	if err != nil {
		conn.Close()
		return
	}
	if conn = peeked; first[0] == handshakeRecord {
		conn = tls.Server(peeked, l.config)
	}
	select {
	case l.sorted <- conn:
	case <-l.closed:
		conn.Close()
	}
}

func (l *dualListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.sorted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(into []byte) (int, error) { return c.reader.Read(into) }

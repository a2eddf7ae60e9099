// Package mqtt is the MQTT source and sink. They speak MQTT 5 where the broker
// does and 3.1.1 where it doesn't, through one small adapter for each library.
package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"syscall"
	"time"

	paho3 "github.com/eclipse/paho.mqtt.golang"

	"gateway/connectors"
)

// Broker is the settings that the source and the sink share.
type Broker struct {
	URL      string `setting:"url,required,neutral" doc:"The broker, as tcp://host:1883. Use ssl:// or mqtts:// for TLS, and ws:// or wss:// for WebSockets."`
	Version  string `setting:"version,neutral" default:"auto" choices:"auto,5,3.1.1" doc:"The version of MQTT. With auto it is 5 if the broker speaks that."`
	ClientID string `setting:"client_id,neutral" doc:"The client id. By default it is made of the gateway's name, this name, and an id stored on the box."`
	connectors.Access
}

// keepAlive is how soon the broker gives up on a gateway that is gone.
const keepAlive = 60

// client is what the two libraries have in common.
type client interface {
	// subscribe returns the broker's answer for each filter: the QoS granted, or a refusal from 0x80 on.
	subscribe(ctx context.Context, filters []string, retained bool) ([]byte, error)
	unsubscribe(ctx context.Context, filters []string) error
	// publish sends a message at QoS 1. The function that it returns waits for the broker's acknowledgement.
	publish(ctx context.Context, topic string, payload []byte, retain bool) (await func(context.Context) error, err error)
	disconnect()
}

// inbound is a message from the broker. One at QoS 0 has no id.
type inbound struct {
	topic               string
	payload             []byte
	id                  uint16
	duplicate, retained bool
}

// login is what a client tells the broker when it connects.
type login struct {
	clientID, username, password string
	timeout                      time.Duration
	// receive takes the messages of a session that outlives the connection. Without it the session is a clean one.
	receive func(inbound)
	// passing makes the session a clean one even so.
	passing bool
	will    *Message
}

func (l login) clean() bool { return l.receive == nil || l.passing }

// connection is one connection to a broker.
type connection struct {
	client
	wire *wire
	// ctx ends with the connection, and holds the cause.
	ctx      context.Context
	resumed  bool
	version5 bool
}

func (c *connection) close() {
	if c.client != nil {
		c.disconnect()
	}
	c.wire.Close()
	c.wire.fail(net.ErrClosed)
}

// explain prefers the connection's cause of death to what a library made of it.
func (c *connection) explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(c.ctx), err)
}

// dialer connects to one broker, again and again.
type dialer struct {
	*Broker
	env     connectors.Env
	address *url.URL
	tls     *tls.Config
	// spoke5 keeps a broker that is only restarting from being taken for an old one.
	spoke5 bool
}

func newDialer(broker Broker, env connectors.Env) (*dialer, error) {
	d := &dialer{Broker: &broker, env: env}
	var addressErr, tlsErr error
	d.address, addressErr = d.ParseURL(d.URL, "tcp", "mqtt", "ssl", "tls", "mqtts", "ws", "wss")
	d.tls, tlsErr = d.TLS.Config()
	if err := errors.Join(addressErr, tlsErr); err != nil {
		return nil, err
	}
	d.tls.ServerName = cmp.Or(d.tls.ServerName, d.address.Hostname())
	return d, nil
}

// clientID stays as first chosen, because the broker's queue would be left behind with it.
func (d *dialer) clientID(suffix string) string {
	if d.ClientID != "" {
		return d.ClientID
	}
	id := cmp.Or(d.env.Notes.Get("client id"), fmt.Sprintf("%s-%s-%s%s", d.env.Gateway, d.env.Name, d.env.BoxID, suffix))
	d.env.Notes.Set("client id", id)
	return id
}

// errNoVersion5 is a broker's refusal of MQTT 5.
var errNoVersion5 = errors.New("the broker does not speak MQTT 5")

func (d *dialer) connect(ctx context.Context, l login, pingEvery time.Duration) (*connection, error) {
	l.username, l.password, l.timeout = d.Username, string(d.Password), d.Timeout
	if d.Version == "3.1.1" {
		return d.attempt(ctx, l, pingEvery, connect3)
	}
	c, err := d.attempt(ctx, l, pingEvery, connect5)
	// Some old brokers just hang up.
	hungUp := errors.Is(err, errClosed) || errors.Is(err, syscall.ECONNRESET)
	if d.Version == "auto" && (errors.Is(err, errNoVersion5) || hungUp && !d.spoke5) {
		return d.attempt(ctx, l, pingEvery, connect3)
	}
	d.spoke5 = d.spoke5 || err == nil
	return c, err
}

func (d *dialer) attempt(ctx context.Context, l login, pingEvery time.Duration, handshake func(*connection, login) error) (*connection, error) {
	conn, socket, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	alive, fail := context.WithCancelCause(ctx)
	c := &connection{wire: newWire(conn, socket, l, pingEvery, fail), ctx: alive}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := handshake(c, l); err != nil {
		c.close()
		return nil, fmt.Errorf("%s: %w", d.address.Host, err)
	}
	return c, nil
}

func (d *dialer) dial(ctx context.Context) (net.Conn, *socket, error) {
	scheme, port := d.address.Scheme, "8883"
	if scheme == "ws" || scheme == "wss" {
		conn, err := paho3.NewWebsocket(d.address.String(), d.tls, d.Timeout, nil, nil)
		return conn, nil, err
	}
	plain := scheme == "tcp" || scheme == "mqtt"
	if plain {
		port = "1883"
	}
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(d.address.Hostname(), cmp.Or(d.address.Port(), port)))
	if err != nil {
		return nil, nil, err
	}
	socket := &socket{TCPConn: conn.(*net.TCPConn)}
	if plain {
		return socket, socket, nil
	}
	secure := tls.Client(socket, d.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, nil, fmt.Errorf("TLS with %s: %w", d.address.Host, err)
	}
	return secure, socket, nil
}

var (
	errNotLetIn  = errors.New("the broker refuses this login; check username and password")
	errForbidden = errors.New("the broker's access rules forbid publishing on")
)

// unsendable is a message that no further try would get past the broker.
type unsendable struct {
	connectors.Fault
}

func (u unsendable) Error() string { return u.Detail }

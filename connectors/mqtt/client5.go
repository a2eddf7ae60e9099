package mqtt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session"
	"github.com/eclipse/paho.golang/paho/session/state"
	"github.com/eclipse/paho.golang/paho/store/memory"

	"gateway/connectors"
)

// Reason codes of MQTT 5.
const (
	firstRefusal         = 0x80
	unsupportedVersion   = 0x84
	badLogin             = 0x86
	notAuthorized        = 0x87
	sessionTakenOver     = 0x8E
	topicNameInvalid     = 0x90
	packetTooLarge       = 0x95
	payloadFormatInvalid = 0x99
)

// client5 speaks MQTT 5, through paho.golang.
type client5 struct {
	paho    *paho.Client
	session session.SessionManager
	conn    *packetConn
	limits  paho.ConnackProperties
}

func connect5(c *connection, l login) error {
	v5 := &client5{session: state.New(forgetful{memory.New()}, memory.New()), conn: &packetConn{Conn: c.wire}}
	v5.paho = paho.NewClient(paho.ClientConfig{
		Conn: v5.conn, Session: v5.session, PingHandler: idlePinger{paho.NewDefaultPinger()}, PacketTimeout: l.timeout,
		OnClientError:      c.wire.fail,
		OnServerDisconnect: func(d *paho.Disconnect) { c.wire.fail(disconnected(d)) },
	})
	request := &paho.Connect{
		ClientID: l.clientID, KeepAlive: keepAlive, CleanStart: l.clean(),
		Username: l.username, UsernameFlag: l.username != "", Password: []byte(l.password), PasswordFlag: l.password != "",
		Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(askedWindow)), RequestProblemInfo: true},
	}
	if l.will != nil {
		request.WillMessage = &paho.WillMessage{Topic: l.will.Topic, Payload: l.will.Payload, QoS: 1, Retain: l.will.Retained}
	}
	if !l.clean() {
		request.Properties.SessionExpiryInterval = new(uint32(math.MaxUint32))
	}
	answer, err := v5.paho.Connect(c.ctx, request)
	switch {
	case c.wire.level.Load() == level311 || answer != nil && answer.ReasonCode == unsupportedVersion:
		return errNoVersion5
	case answer != nil && (answer.ReasonCode == badLogin || answer.ReasonCode == notAuthorized):
		return errNotLetIn
	case answer != nil && answer.ReasonCode >= firstRefusal:
		return fmt.Errorf("the broker refuses: %s", (&packets.Connack{ReasonCode: answer.ReasonCode}).Reason())
	case err != nil:
		return c.explain(err)
	}
	c.client, c.resumed, c.version5, v5.limits = v5, answer.SessionPresent, true, *answer.Properties
	return nil
}

func disconnected(d *paho.Disconnect) error {
	if d.ReasonCode == sessionTakenOver {
		return errors.New("another client with the same id has connected; give each gateway its own data folder, or its own client_id")
	}
	return fmt.Errorf("the broker ended the connection: %s", (&packets.Disconnect{ReasonCode: d.ReasonCode}).Reason())
}

func (c *client5) subscribe(ctx context.Context, filters []string, retained bool) ([]byte, error) {
	const onlyIfNew, never = 1, 2
	request := &paho.Subscribe{}
	for _, filter := range filters {
		options := paho.SubscribeOptions{Topic: filter, QoS: 1, RetainHandling: never}
		if retained {
			options.RetainHandling = onlyIfNew
		}
		request.Subscriptions = append(request.Subscriptions, options)
	}
	answer, err := c.paho.Subscribe(ctx, request)
	if answer == nil {
		return nil, err
	}
	return answer.Reasons, nil
}

func (c *client5) unsubscribe(ctx context.Context, filters []string) error {
	if answer, err := c.paho.Unsubscribe(ctx, &paho.Unsubscribe{Topics: filters}); answer == nil {
		return err
	}
	return nil
}

// publish goes to the session itself, since the library's own calls either wait for each message or hide its fate.
func (c *client5) publish(ctx context.Context, topic string, payload []byte, retain bool) (func(context.Context) error, error) {
	const overhead = 10
	if most := c.limits.MaximumPacketSize; most != nil && uint64(len(topic)+len(payload)+overhead) > uint64(*most) {
		return nil, unsendable{connectors.Fault{Reason: "too large", Detail: fmt.Sprintf("the broker takes at most %d bytes", *most)}}
	}
	if c.limits.MaximumQoS != nil && *c.limits.MaximumQoS == 0 {
		return nil, errors.New("the broker allows only QoS 0, and so cannot confirm a delivery")
	}
	if retain && !c.limits.RetainAvailable {
		return nil, errors.New("the broker keeps no retained messages; remove `retain`")
	}
	packet := &packets.Publish{Topic: topic, Payload: payload, QoS: 1, Retain: retain, Properties: &packets.Properties{}}
	answers, err := c.session.AddToSession(ctx, packet)
	if err != nil {
		return nil, err
	}
	_, err = packet.WriteTo(c.conn)
	return func(ctx context.Context) error {
		select {
		case answer := <-answers:
			return outcomeOf(answer, topic)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}, err
}

func outcomeOf(answer packets.ControlPacket, topic string) error {
	switch ack, ok := answer.Content.(*packets.Puback); {
	case !ok:
		return errClosed
	case ack.ReasonCode == topicNameInvalid || ack.ReasonCode == payloadFormatInvalid:
		return unsendable{connectors.Fault{Reason: "refused", Detail: ack.Reason()}}
	case ack.ReasonCode == packetTooLarge:
		return unsendable{connectors.Fault{Reason: "too large", Detail: "the broker refuses a message of this size"}}
	case ack.ReasonCode == notAuthorized:
		return fmt.Errorf("%w %s", errForbidden, topic)
	case ack.ReasonCode >= firstRefusal:
		return fmt.Errorf("the broker refuses a message on %s with code %#x: %s", topic, ack.ReasonCode, ack.Reason())
	}
	return nil
}

func (c *client5) disconnect() {
	_ = c.paho.Disconnect(&paho.Disconnect{}) // the connection is closed either way
	_ = c.session.Close()
}

// forgetful spares the library a copy of each message, which the buffer already holds.
type forgetful struct {
	*memory.Store
}

func (forgetful) Put(uint16, byte, io.WriterTo) error { return nil }
func (forgetful) Delete(uint16) error                 { return nil }

// idlePinger leaves pinging to the source and the sink.
type idlePinger struct {
	paho.Pinger
}

func (idlePinger) Run(context.Context, net.Conn, uint16) error { return nil }
func (idlePinger) PacketReceived()                             {}
func (idlePinger) PingResp()                                   {}

// packetConn joins the pieces in which the library writes a packet, between its calls of Lock and Unlock.
type packetConn struct {
	net.Conn
	mu     sync.Mutex
	packet []byte
}

func (c *packetConn) Lock() { c.mu.Lock() }

func (c *packetConn) Write(piece []byte) (int, error) {
	c.packet = append(c.packet, piece...)
	return len(piece), nil
}

func (c *packetConn) Unlock() {
	if _, err := c.Conn.Write(c.packet); err != nil {
		c.Close() // the wire has the cause
	}
	c.packet = c.packet[:0]
	c.mu.Unlock()
}

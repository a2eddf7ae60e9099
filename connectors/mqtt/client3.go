package mqtt

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

// client3 speaks MQTT 3.1.1, through paho.mqtt.golang.
type client3 struct {
	paho paho.Client
}

func connect3(c *connection, l login) error {
	options := paho.NewClientOptions().
		AddBroker("tcp://" + c.wire.RemoteAddr().String()).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return c.wire, nil }).
		SetProtocolVersion(level311).SetClientID(l.clientID).SetUsername(l.username).SetPassword(l.password).
		SetCleanSession(l.clean()).SetKeepAlive(keepAlive * time.Second).SetConnectTimeout(l.timeout).
		SetAutoReconnect(false).SetStore(noStore{}).
		SetLogger(slog.New(slog.DiscardHandler)).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.wire.fail(err) })
	if l.will != nil {
		options.SetBinaryWill(l.will.Topic, l.will.Payload, 1, l.will.Retained)
	}
	v3 := client3{paho.NewClient(options)}
	token := v3.paho.Connect()
	<-token.Done()
	if err := token.Error(); errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		return errNotLetIn
	} else if err != nil {
		return c.explain(err)
	}
	c.client, c.resumed = v3, token.(*paho.ConnectToken).SessionPresent()
	return nil
}

func (c client3) subscribe(ctx context.Context, filters []string, _ bool) ([]byte, error) {
	wanted := map[string]byte{}
	for _, filter := range filters {
		wanted[filter] = 1
	}
	token := c.paho.SubscribeMultiple(wanted, nil)
	if err := await(ctx, token); err != nil {
		return nil, err
	}
	answers := make([]byte, len(filters))
	for i, filter := range filters {
		answers[i] = token.(*paho.SubscribeToken).Result()[filter]
	}
	return answers, nil
}

func (c client3) unsubscribe(ctx context.Context, filters []string) error {
	return await(ctx, c.paho.Unsubscribe(filters...))
}

func (c client3) publish(_ context.Context, topic string, payload []byte, retain bool) (func(context.Context) error, error) {
	token := c.paho.Publish(topic, 1, retain, payload)
	return func(ctx context.Context) error { return await(ctx, token) }, nil
}

func (c client3) disconnect() {
	const milliseconds = 250
	c.paho.Disconnect(milliseconds)
}

func await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// noStore keeps nothing: the buffer holds what is to be sent, and the broker what is not acknowledged.
type noStore struct{}

func (noStore) Open()                             {}
func (noStore) Put(string, packets.ControlPacket) {}
func (noStore) Get(string) packets.ControlPacket  { return nil }
func (noStore) All() []string                     { return nil }
func (noStore) Del(string)                        {}
func (noStore) Close()                            {}
func (noStore) Reset()                            {}

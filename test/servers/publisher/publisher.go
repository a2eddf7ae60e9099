// Package publisher sends MQTT messages at QoS 1, pipelined, at little cost to the machine under test.
package publisher

import (
	"bufio"
	"fmt"
	"net"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// window bounds the unacknowledged messages. Half of it keeps a broker busy
	// for longer than TCP's delayed acknowledgements can hold back its PUBACKs.
	window  = 16384
	timeout = time.Minute
)

// impatientConn fails a read or write that stalls.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(b []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}

func (c impatientConn) Write(b []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}

// Publisher is one MQTT 3.1.1 connection. It does not reconnect, and is for one goroutine.
type Publisher struct {
	conn    net.Conn
	in      *bufio.Reader
	out     *bufio.Writer
	lastID  uint16
	unacked int
}

// Dial connects to the broker at host:port.
func Dial(addr string) (*Publisher, error) {
	conn, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return nil, err
	}
	conn = impatientConn{conn}
	p := &Publisher{conn: conn, in: bufio.NewReader(conn), out: bufio.NewWriterSize(conn, 64<<10)}
	if err := p.connect(); err != nil {
		conn.Close()
		return nil, fmt.Errorf("connect to %s: %w", addr, err)
	}
	return p, nil
}

func (p *Publisher) connect() error {
	connect := packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	connect.ProtocolName, connect.ProtocolVersion, connect.CleanSession = "MQTT", 4, true
	if err := connect.Write(p.conn); err != nil {
		return err
	}
	reply, err := packets.ReadPacket(p.in)
	if err != nil {
		return err
	}
	if ack, ok := reply.(*packets.ConnackPacket); !ok || ack.ReturnCode != packets.Accepted {
		return fmt.Errorf("the broker answered %s", reply)
	}
	return nil
}

// Send queues a message. It may stay in memory until Push or Flush.
func (p *Publisher) Send(topic string, payload []byte) error { return p.send(topic, payload, false) }

// SendRetained is Send for a message that the broker keeps for later subscribers.
func (p *Publisher) SendRetained(topic string, payload []byte) error {
	return p.send(topic, payload, true)
}

func (p *Publisher) send(topic string, payload []byte, retain bool) error {
	p.lastID = p.lastID%window + 1
	p.unacked++
	publish := packets.PublishPacket{
		FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Qos: 1, Retain: retain},
		TopicName:   topic,
		MessageID:   p.lastID,
		Payload:     payload,
	}
	if err := publish.Write(p.out); err != nil || p.unacked < window {
		return err
	}
	return p.awaitAcks(window / 2)
}

// Push writes the queued messages to the broker, and does not wait for its answer.
func (p *Publisher) Push() error { return p.out.Flush() }

// Flush returns once the broker has acknowledged every message sent.
func (p *Publisher) Flush() error { return p.awaitAcks(0) }

func (p *Publisher) awaitAcks(leave int) error {
	if err := p.Push(); err != nil {
		return err
	}
	for ; p.unacked > leave; p.unacked-- {
		reply, err := packets.ReadPacket(p.in)
		if err != nil {
			return fmt.Errorf("%d messages are unacknowledged: %w", p.unacked, err)
		}
		if _, ok := reply.(*packets.PubackPacket); !ok {
			return fmt.Errorf("the broker answered a message with %s", reply)
		}
	}
	return nil
}

// Close flushes and disconnects.
func (p *Publisher) Close() error {
	defer p.conn.Close()
	if err := p.Flush(); err != nil {
		return err
	}
	return packets.NewControlPacket(packets.Disconnect).Write(p.conn)
}

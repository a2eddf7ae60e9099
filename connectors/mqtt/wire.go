package mqtt

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"gateway/connectors"
	"gateway/internal/decode"
)

// The first bytes of the packets that the wire looks at.
const (
	typeMask    = 0xF0
	connackType = 0x20
	publishType = 0x30
	pubackType  = 0x40
	pingType    = 0xC0
	pongType    = 0xD0
)

const level311, level5 = 4, 5

const (
	readBuffer, writeBuffer = 64 << 10, 32 << 10
	// maxPacket leaves room for the longest topic and some properties beside a payload that is just too large.
	maxPacket = decode.MaxMessageSize + 256<<10
)

var pingPacket = []byte{pingType, 0}

// wire is the connection that either client library speaks over. It does what
// neither does: it buffers reads, cuts packets that would exhaust the memory,
// sends many packets in one write, and tells when a ping is answered.
// It also takes the messages out, for a decoder that allocates less than theirs.
type wire struct {
	net.Conn
	// socket is what lies beneath, unless that is a WebSocket.
	socket *socket
	// silence is how long the broker may send nothing, though it is pinged.
	silence time.Duration
	timeout time.Duration
	// fail ends the connection for a cause.
	fail    context.CancelCauseFunc
	receive func(inbound)

	// These belong to the library's reading goroutine.
	in *bufio.Reader
	// Of the present packet, header and then left bytes are still to be passed on.
	header     []byte
	headerRoom [1 + binary.MaxVarintLen32]byte
	left       int
	// level is the version of the protocol that the CONNACK was in, once there was one.
	level atomic.Uint32

	writing sync.Mutex
	unsent  []byte
	pinging sync.Mutex
	// answered holds, for each ping on its way, what to do at its answer.
	answered []func()
}

func newWire(conn net.Conn, socket *socket, l login, pingEvery time.Duration, fail context.CancelCauseFunc) *wire {
	w := &wire{Conn: conn, socket: socket, silence: l.timeout + pingEvery, timeout: l.timeout, fail: fail, receive: l.receive}
	w.in = bufio.NewReaderSize(readerFunc(w.fill), readBuffer)
	return w
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (w *wire) fill(p []byte) (int, error) {
	_ = w.SetReadDeadline(time.Now().Add(w.silence)) // on a closed connection the read fails too
	n, err := w.Conn.Read(p)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		w.fail(fmt.Errorf("the broker has not answered for %v", w.timeout))
	case errors.Is(err, io.EOF):
		w.fail(errClosed)
	case err != nil:
		w.fail(err)
	}
	return n, err
}

var errClosed = errors.New("the broker closed the connection")

// Read passes on the broker's packets, except for messages.
func (w *wire) Read(p []byte) (n int, err error) {
	defer connectors.Contain(func(fault error) { w.fail(fault); err = fault })
	for len(w.header) == 0 && w.left == 0 {
		if err := w.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(w.header) > 0 {
		n := copy(p, w.header)
		w.header = w.header[n:]
		return n, nil
	}
	n, err = w.in.Read(p[:min(len(p), w.left)])
	w.left -= n
	return n, err
}

func (w *wire) nextPacket() error {
	first, err := w.in.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(w.in)
	if err != nil {
		return err
	}
	switch {
	case first&typeMask == publishType && length < 1<<28 && w.level.Load() != 0:
		return w.takeMessage(first, int(length))
	case length > maxPacket:
		return errors.New("the server does not speak MQTT")
	case first == connackType && length == 2:
		w.level.Store(level311)
	case first == connackType:
		w.level.Store(level5)
	case first == pongType:
		w.pong()
	}
	w.header, w.left = binary.AppendUvarint(append(w.headerRoom[:0], first), length), int(length)
	return nil
}

func (w *wire) takeMessage(first byte, length int) error {
	body := make([]byte, min(length, maxPacket))
	if _, err := io.ReadFull(w.in, body); err != nil {
		return err
	}
	if _, err := w.in.Discard(length - len(body)); err != nil {
		return err
	}
	p := packets.Packet{ProtocolVersion: byte(w.level.Load())}
	if err := cmp.Or(p.FixedHeader.Decode(first), p.PublishDecode(body)); err != nil {
		return fmt.Errorf("the broker sent a message that is not valid MQTT: %w", err)
	}
	if p.FixedHeader.Qos > 1 {
		return errors.New("the broker sends at QoS 2, as another program with this client id has asked; choose another client_id")
	}
	if w.receive != nil {
		// A topic that is remembered must not keep its payload in memory.
		w.receive(inbound{topic: strings.Clone(p.TopicName), payload: p.Payload, id: p.PacketID, duplicate: p.FixedHeader.Dup, retained: p.FixedHeader.Retain})
	}
	return nil
}

// Write sends whole packets.
func (w *wire) Write(p []byte) (n int, err error) {
	defer connectors.Contain(func(fault error) { w.fail(fault); err = fault })
	if bytes.Equal(p, pingPacket) {
		return len(p), w.ping(nil, nil)
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	if p[0]&typeMask != publishType || len(w.unsent)+len(p) > writeBuffer {
		return len(p), w.send(p)
	}
	// The messages that follow before this goroutine runs share one write.
	if len(w.unsent) == 0 {
		go w.flush()
	}
	w.unsent = append(w.unsent, p...)
	return len(p), nil
}

func (w *wire) flush() {
	defer connectors.Contain(w.fail)
	w.writing.Lock()
	defer w.writing.Unlock()
	if len(w.unsent) > 0 {
		_ = w.send(nil) // a failure ends the connection
	}
}

// send writes p, after the messages that are waiting.
func (w *wire) send(p []byte) error {
	if len(w.unsent) > 0 {
		p, w.unsent = append(w.unsent, p...), w.unsent[:0]
	}
	_ = w.SetWriteDeadline(time.Now().Add(w.timeout)) // on a closed connection the write fails too
	_, err := w.Conn.Write(p)
	if err != nil {
		w.fail(err)
	}
	return err
}

// ping acknowledges the given packets and sends a ping after them. Its answer
// shows that the broker has dealt with all that was sent before; then answered is called.
func (w *wire) ping(acknowledged []uint16, answered func()) error {
	out := make([]byte, 0, 4*len(acknowledged)+len(pingPacket))
	for _, id := range acknowledged {
		out = binary.BigEndian.AppendUint16(append(out, pubackType, 2), id)
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	w.pinging.Lock()
	w.answered = append(w.answered, answered)
	w.pinging.Unlock()
	return w.send(append(out, pingPacket...))
}

// mayGather says whether reading may wait a little for more to arrive.
func (w *wire) mayGather(may bool) {
	if w.socket != nil && w.socket.mayGather.Load() != may {
		w.socket.mayGather.Store(may)
	}
}

func (w *wire) pong() {
	var answered func()
	w.pinging.Lock()
	if len(w.answered) > 0 {
		answered, w.answered = w.answered[0], w.answered[1:]
	}
	w.pinging.Unlock()
	if answered != nil {
		answered()
	}
}

package mqtt

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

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

const (
	readBuffer = 64 << 10
	// maxPacket leaves room for the longest topic and some properties beside a payload that is just too large.
	maxPacket = decode.MaxMessageSize + 256<<10
)

var pingPacket = []byte{pingType, 0}

// wire is the connection that either client library speaks over. It does what
// neither does: it buffers reads, cuts packets that would exhaust the memory,
// sends many acknowledgements in one write, and tells when a ping is answered.
type wire struct {
	net.Conn
	// socket is what lies beneath, unless that is a WebSocket.
	socket *socket
	// silence is how long the broker may send nothing, though it is pinged.
	silence time.Duration
	timeout time.Duration
	// fail ends the connection for a cause.
	fail context.CancelCauseFunc

	// These belong to the library's reading goroutine.
	in *bufio.Reader
	// Of the present packet, header and then left bytes are still to be passed on, and skip bytes to be thrown away.
	header     []byte
	headerRoom [1 + binary.MaxVarintLen32]byte
	left, skip int
	// oldBroker says that the CONNACK was too short for MQTT 5.
	oldBroker atomic.Bool

	writing sync.Mutex
	pinging sync.Mutex
	// answered holds, for each ping on its way, what to do at its answer.
	answered []func()
}

func newWire(conn net.Conn, socket *socket, timeout, pingEvery time.Duration, fail context.CancelCauseFunc) *wire {
	w := &wire{Conn: conn, socket: socket, silence: timeout + pingEvery, timeout: timeout, fail: fail}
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

// Read passes on the broker's packets.
func (w *wire) Read(p []byte) (int, error) {
	if len(w.header) == 0 && w.left == 0 {
		if err := w.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(w.header) > 0 {
		n := copy(p, w.header)
		w.header = w.header[n:]
		return n, nil
	}
	n, err := w.in.Read(p[:min(len(p), w.left)])
	w.left -= n
	return n, err
}

func (w *wire) nextPacket() error {
	if _, err := w.in.Discard(w.skip); err != nil {
		return err
	}
	first, err := w.in.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(w.in)
	if err != nil {
		return err
	}
	if length >= 1<<28 || length > maxPacket && first&typeMask != publishType {
		return errors.New("the server does not speak MQTT")
	}
	w.left = min(int(length), maxPacket)
	w.skip = int(length) - w.left
	w.header = binary.AppendUvarint(append(w.headerRoom[:0], first), uint64(w.left))
	switch first {
	case connackType:
		w.oldBroker.Store(length == 2)
	case pongType:
		w.pong()
	}
	return nil
}

// Write sends whole packets.
func (w *wire) Write(p []byte) (int, error) {
	if bytes.Equal(p, pingPacket) {
		return len(p), w.ping(nil, nil)
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	return len(p), w.send(p)
}

func (w *wire) send(p []byte) error {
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
	packets := make([]byte, 0, 4*len(acknowledged)+len(pingPacket))
	for _, id := range acknowledged {
		packets = binary.BigEndian.AppendUint16(append(packets, pubackType, 2), id)
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	w.pinging.Lock()
	w.answered = append(w.answered, answered)
	w.pinging.Unlock()
	err := w.send(append(packets, pingPacket...))
	if len(acknowledged) > 0 && w.socket != nil {
		w.socket.quickAck()
	}
	return err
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

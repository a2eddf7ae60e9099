package modbus

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/simonvetter/modbus"

	"gateway/connectors"
)

// line is a connection on which sources take turns: a serial bus carries one
// request at a time, and many TCP devices accept only one client.
type line struct {
	endpoint
	key   string
	users int
	// turn holds the client, or nil, while nobody uses it.
	turn chan *modbus.ModbusClient
	// suspect says that a late answer may be waiting, which opening the line anew throws away.
	suspect atomic.Bool
}

var (
	// linesMu guards lines and each one's users.
	linesMu sync.Mutex
	lines   = map[string]*line{}
)

func join(e endpoint) (*line, error) {
	key := e.identity()
	linesMu.Lock()
	defer linesMu.Unlock()
	l := lines[key]
	switch {
	case l == nil:
		l = &line{endpoint: e, key: key, turn: make(chan *modbus.ModbusClient, 1)}
		l.turn <- nil
		lines[key] = l
	case e.rtu() && (e.Serial != l.Serial || e.timeout != l.timeout):
		return nil, fmt.Errorf("another source uses %s with another baud, parity, stop_bits or timeout; make them the same", e.url)
	case e.rtu():
		l.suspect.Store(true)
	}
	l.users++
	return l, nil
}

// leave closes the line behind its last user.
func (l *line) leave() {
	linesMu.Lock()
	defer linesMu.Unlock()
	if l.users--; l.users == 0 {
		delete(lines, l.key)
		hangUp(<-l.turn)
	}
}

// use waits for its turn, opens the line if need be, and makes one exchange after a pause.
func (l *line) use(ctx context.Context, pause time.Duration, exchange func(*modbus.ModbusClient) error) (err error) {
	var client *modbus.ModbusClient
	select {
	case client = <-l.turn:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { l.turn <- client }()
	for fresh := l.suspect.Swap(false) || client == nil; ; fresh = true {
		if fresh {
			hangUp(client)
			if client, err = l.dial(ctx); err != nil {
				return err
			}
		}
		if err := connectors.Pause(ctx, pause); err != nil {
			return err
		}
		if err = exchange(client); answered(err) {
			return err
		}
		hangUp(client)
		// Many devices close a connection that has been idle, which is no outage.
		if client = nil; fresh || !isAny(err, io.EOF, syscall.ECONNRESET, syscall.EPIPE) {
			return err
		}
	}
}

// dial gives up when ctx ends, which the library cannot: a host that is away must not hold up a reload.
func (l *line) dial(ctx context.Context) (*modbus.ModbusClient, error) {
	opened, failed := make(chan *modbus.ModbusClient), make(chan error, 1)
	go func() {
		defer connectors.Contain(func(err error) { failed <- err })
		client, err := l.open()
		if err != nil {
			failed <- err
			return
		}
		select {
		case opened <- client:
		case <-ctx.Done():
			hangUp(client)
		}
	}()
	select {
	case client := <-opened:
		return client, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func hangUp(client *modbus.ModbusClient) {
	if client != nil {
		client.Close()
	}
}

package mqtt

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A stream of messages is read in portions of at most so long, or so large.
const (
	gatherTime  = 4 * time.Millisecond
	gatherBytes = 32 << 10
)

// socket is a TCP connection that can let data gather in the kernel, since
// being woken for each message costs more than all that is done with it.
type socket struct {
	*net.TCPConn
	// mayGather says that the broker has room to go on sending meanwhile.
	mayGather atomic.Bool

	// These belong to the reading goroutine.
	gathering bool
	lastRead  time.Time
	deadline  time.Time
}

// SetReadDeadline takes effect with the next Read.
func (s *socket) SetReadDeadline(deadline time.Time) error {
	s.deadline = deadline
	return nil
}

func (s *socket) Read(p []byte) (int, error) {
	for {
		now := time.Now()
		s.gather(s.mayGather.Load() && now.Sub(s.lastRead) < 2*gatherTime)
		deadline := s.deadline
		if s.gathering {
			deadline = now.Add(gatherTime)
		} else {
			s.quickAck()
		}
		_ = s.TCPConn.SetReadDeadline(deadline) // on a closed connection the read fails too
		n, err := s.TCPConn.Read(p)
		if !s.gathering || !errors.Is(err, os.ErrDeadlineExceeded) {
			s.lastRead = time.Now()
			return n, err
		}
	}
}

// gather sets how much must have arrived to wake a waiting Read. A fresh Read takes whatever is there.
func (s *socket) gather(on bool) {
	if on == s.gathering {
		return
	}
	least := 1
	if s.gathering = on; on {
		least = gatherBytes
	}
	s.tune(unix.SOL_SOCKET, unix.SO_RCVLOWAT, least)
}

func (s *socket) tune(level, option, value int) {
	if raw, err := s.SyscallConn(); err == nil {
		// This fails only on a closed connection, which the next read reports.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), level, option, value) })
	}
}

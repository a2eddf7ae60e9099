package mqtt

import (
	"crypto/tls"
	"net"

	"golang.org/x/sys/unix"
)

// quickAck keeps the kernel from delaying its next TCP acknowledgement. A broker
// with Nagle's algorithm would hold back the rest of its window for those 40 ms.
func quickAck(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			// This is only about speed, so a failure does not matter.
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
		}
	}
}

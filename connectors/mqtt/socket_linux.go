package mqtt

import "golang.org/x/sys/unix"

// quickAck keeps the kernel from delaying its next TCP acknowledgement. A broker
// with Nagle's algorithm would hold back its next packets for those 40 ms.
func (s *socket) quickAck() { s.tune(unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) }

package process

import (
	"net"
	"strconv"
)

// Port is a TCP port on 127.0.0.1 that refuses connections until a server listens on it.
// On Linux the kernel hands it to nobody else until Release, however often that server restarts.
type Port struct {
	Number  int
	Release func()
}

// Addr is the port as host:port.
func (p Port) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(p.Number)) }

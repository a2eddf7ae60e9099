//go:build !linux

package process

import (
	"net"
	"os/exec"
)

func dieWithParent(*exec.Cmd) {}

// ReservePort finds a port that is free now. Only Linux can hold one for another process.
func ReservePort() (Port, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Port{}, err
	}
	return Port{Number: listener.Addr().(*net.TCPAddr).Port, Release: func() {}}, listener.Close()
}

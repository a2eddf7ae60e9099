package process

import (
	"cmp"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
)

func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

// ReservePort holds a free port with a socket that is bound but never listens.
// A server that sets SO_REUSEADDR, as nearly all do, can listen beside it.
func ReservePort() (Port, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return Port{}, fmt.Errorf("reserve a port: %w", err)
	}
	release := sync.OnceFunc(func() { _ = syscall.Close(fd) })
	number, err := bindShared(fd)
	if err != nil {
		release()
		return Port{}, fmt.Errorf("reserve a port: %w", err)
	}
	return Port{Number: number, Release: release}, nil
}

func bindShared(fd int) (port int, err error) {
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	addr, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return addr.(*syscall.SockaddrInet4).Port, nil
}

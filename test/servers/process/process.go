// Package process runs the child programs of tests and benchmarks, and reserves their ports.
package process

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	listenTimeout = 90 * time.Second
	stopTimeout   = 30 * time.Second
	logTailBytes  = 8 << 10
)

// Process is one run of a program. On Linux it dies with its parent.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	err     error
}

// Start runs cmd, and appends its output to the file at logPath.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)

	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel takes the starting thread for the parent, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the process as kill -9 does, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only if it has exited already.
	<-p.exited
}

// Stop sends SIGTERM and waits. It returns an error unless the process exits in time with status 0.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM) // Fails only if it has exited already.
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s was still running %s after SIGTERM", p.cmd.Path, stopTimeout)
	}
}

// AwaitListening waits until addr accepts connections. If it never does, the process is killed.
func (p *Process) AwaitListening(addr string) error {
	deadline := time.Now().Add(listenTimeout)
	for p.Running() && time.Now().Before(deadline) {
		if conn, err := net.DialTimeout("tcp", addr, time.Second); err == nil {
			return conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	p.Kill()
	return fmt.Errorf("%s did not listen on %s (%s):\n%s", p.cmd.Path, addr, p.cmd.ProcessState, p.LogTail())
}

// Log is all the output in the log file, that of earlier runs included.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail is the end of Log, short enough for a failure message.
func (p *Process) LogTail() string {
	text := p.Log()
	return text[max(0, len(text)-logTailBytes):]
}

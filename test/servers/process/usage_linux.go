package process

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process has consumed since it started.
type Usage struct {
	CPU       time.Duration // user and system, of all threads
	DiskBytes int64
	PeakRSS   int64 // bytes, mapped files included
	OwnRSS    int64 // bytes now, without mapped files, which the kernel can drop
}

// Usage reads the running process's figures.
func (p *Process) Usage() (Usage, error) {
	// The id that clock_getcpuclockid(3) gives. Unlike /proc, this clock is finer than a 10 ms tick.
	clock := int32(^p.PID()<<3 | 2)
	var cpu unix.Timespec
	clockErr := unix.ClockGettime(clock, &cpu)
	disk, diskErr := p.procNumber("io", "write_bytes")
	peakKiB, peakErr := p.procNumber("status", "VmHWM")
	ownKiB, ownErr := p.procNumber("status", "RssAnon")
	return Usage{time.Duration(cpu.Nano()), disk, peakKiB << 10, ownKiB << 10}, errors.Join(clockErr, diskErr, peakErr, ownErr)
}

// Since leaves out the time and the writes of an earlier reading.
func (u Usage) Since(earlier Usage) Usage {
	u.CPU, u.DiskBytes = u.CPU-earlier.CPU, u.DiskBytes-earlier.DiskBytes
	return u
}

func (p *Process) procNumber(file, key string) (int64, error) {
	path := fmt.Sprintf("/proc/%d/%s", p.PID(), file)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\n"+key+":")
	var n int64
	if _, err := fmt.Sscan(rest, &n); err != nil {
		return 0, fmt.Errorf("%s in %s: %w", key, path, err)
	}
	return n, nil
}

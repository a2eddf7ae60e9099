//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// splitCores confines this process, and so the broker, to one core. It returns another, for the subject.
func splitCores() (int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, err
	}
	if allowed.Count() < 2 {
		return 0, errors.New("the benchmark needs two cores")
	}
	var cores []int
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	runtime.GOMAXPROCS(1)
	pin := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", strconv.Itoa(cores[0]), strconv.Itoa(os.Getpid()))
	if out, err := pin.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("taskset: %w: %s", err, out)
	}
	return cores[1], nil
}

// pinned is the command that runs binary on one core, under the pid of the command itself.
func pinned(core int, binary string, args []string) *exec.Cmd {
	return exec.Command("taskset", append([]string{"--cpu-list", strconv.Itoa(core), binary}, args...)...)
}

// requireDisk refuses a folder in memory, where a sync is free and no write is counted.
func requireDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("-dir %s: %w", dir, err)
	}
	if stat.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is in memory: give -dir a folder on a disk", dir)
	}
	return nil
}

package gpio

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gateway/connectors"
)

// stoppedNote holds the boot and the uptime at which a sink was stopped. It is empty after a crash.
const stoppedNote = "stopped"

// commandNote names the note of an output's last command, which holds only for the same field and wiring.
func commandNote(o *output) string { return fmt.Sprintf("%s %v %s", o.Pin, o.Invert, o.field.Name) }

func noteCommand(notes *connectors.Notes, o *output) {
	notes.Set(commandNote(o), strconv.FormatBool(o.on))
}

func lastCommand(notes *connectors.Notes, o *output) bool {
	on, err := strconv.ParseBool(notes.Get(commandNote(o)))
	if err != nil {
		return o.Safe
	}
	return on
}

func noteRunning(notes *connectors.Notes) { notes.Set(stoppedNote, "") }

func noteStopped(notes *connectors.Notes) { notes.Set(stoppedNote, bootID()+" "+uptime().String()) }

// stoppedWithin does not ask the wall clock, which may be anywhere after a boot.
func stoppedWithin(notes *connectors.Notes, limit time.Duration) bool {
	boot, since, _ := strings.Cut(notes.Get(stoppedNote), " ")
	stopped, err := time.ParseDuration(since)
	return err == nil && boot != "" && boot == bootID() && uptime()-stopped <= limit
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, no stop counts as recent
	return strings.TrimSpace(string(id))
}

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock is always there
	return time.Duration(now.Nano())
}

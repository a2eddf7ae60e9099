package engine

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/codec"
)

// moment is a time of arrival.
type moment struct {
	// wall is in nanoseconds since the epoch, as far as the box knows.
	wall int64
	// elapsed never steps, and runs on across restarts.
	elapsed time.Duration
}

// clock tells the moment. It is safe for concurrent use once resumed.
type clock struct {
	boot    string
	started time.Time
	// uptime and elapsed are what they were when the process started.
	uptime, elapsed time.Duration
}

// plausible is a time before which a box's clock has surely not been set.
var plausible = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

func newClock() *clock {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, each start counts as a new boot
	return &clock{boot: string(boot), started: time.Now(), uptime: uptime()}
}

func (c *clock) now() moment {
	now := time.Now()
	return moment{wall: now.UnixNano(), elapsed: c.elapsed + now.Sub(c.started)}
}

func (c *clock) save(w *codec.Writer) {
	now := c.now()
	w.Text(c.boot)
	w.Int(int64(c.uptime + now.elapsed - c.elapsed))
	w.Int(now.wall)
	w.Int(int64(now.elapsed))
}

// load goes on from a saved moment, adding the time since as far as that can be known.
func (c *clock) load(r *codec.Reader) {
	boot, uptime, wall, elapsed := r.Text(), time.Duration(r.Int()), r.Int(), time.Duration(r.Int())
	switch {
	case boot == c.boot && boot != "":
		c.elapsed = elapsed + max(0, c.uptime-uptime)
	case wall > plausible:
		c.elapsed = elapsed + max(c.uptime, time.Duration(c.started.UnixNano()-wall))
	default:
		c.elapsed = elapsed + c.uptime
	}
}

// uptime is the time since the box booted.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock is always there
	return time.Duration(now.Nano())
}

package engine

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/codec"
)

// moment is a time of arrival.
type moment struct {
	// wall is in nanoseconds since the epoch, or a provisional time.
	wall int64
	// elapsed never steps, and runs on across restarts.
	elapsed time.Duration
}

// clock tells the moment. It is safe for concurrent use once resumed.
type clock struct {
	boot string
	// step moves the box's clock, in tests.
	step atomic.Int64
	// patience is how long a sink that could deliver waits for the clock to be set.
	patience time.Duration
	started  time.Time
	// guessed is the time to which systemd sets, at boot, a clock that is earlier.
	guessed int64
	// uptime and elapsed are what they were when the process started.
	uptime, elapsed time.Duration
}

var (
	// plausible is a time before which a box's clock has surely not been set.
	plausible = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	// Until it is set, the time is provisional plus the elapsed time. So two
	// boots never share a time, nor does a device that believes in 1970.
	provisional = time.Date(1971, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()
)

func newClock() *clock {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, each start counts as a new boot
	c := &clock{boot: string(boot), patience: 10 * time.Minute, started: time.Now(), uptime: uptime()}
	if epoch, err := os.Stat("/usr/lib/clock-epoch"); err == nil {
		c.guessed = epoch.ModTime().UnixNano()
	}
	return c
}

func (c *clock) now() moment {
	now := time.Now()
	m := moment{wall: now.UnixNano() + c.step.Load(), elapsed: c.elapsed + now.Sub(c.started)}
	// A clock that has only run on from systemd's guess puts the boot before that.
	if booted := m.wall - int64(c.uptime+now.Sub(c.started)); m.wall < plausible || booted <= c.guessed {
		m.wall = provisional + int64(m.elapsed)
	}
	return m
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
		c.elapsed = elapsed + max(c.uptime, time.Duration(c.started.UnixNano()+c.step.Load()-wall))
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

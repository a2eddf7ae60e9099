//go:build linux

package crash

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gateway/internal/ledger"
	"gateway/test/servers"
	"gateway/test/servers/process"
)

// watchDisk samples the buffer's size, until the function that it returns is asked for the greatest.
func (r *rig) watchDisk() (greatest func() int64) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var peak int64
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			peak = max(peak, r.onDisk())
		}
	})
	return func() int64 {
		cancel()
		watching.Wait()
		return peak
	}
}

func (r *rig) awaitPaused() status {
	r.t.Helper()
	return r.await(func(s status) error { return expect(s.Paused, "the intake is not paused") })
}

// expectAllCollected waits for the backlog, and checks that every reading was counted once, and has arrived.
func (r *rig) expectAllCollected(sink *collector) {
	r.t.Helper()
	s, got := r.awaitDrained(), distinct(numbersIn(sink.take()...))
	if !slices.Equal(got, span(0, r.sent)) || s.received() != r.sent || s.sink(ledger.Delivered) != r.sent {
		r.t.Fatalf("%d were sent and %d have arrived: %+v", r.sent, len(got), s)
	}
}

func TestFullBufferDrainsUnaidedThroughASinkThatTakesOnlySmallRequests(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, forwarding+"buffer: {quota: 50MB}\n")
	peak := r.watchDisk()
	r.sinkDown()
	r.startSubscribed()
	r.send(3000, 10_000)
	r.awaitWarning("filling up")
	r.send(3000, 10_000)
	s := r.awaitPaused()
	contains(t, s.warning("full"), "intake is paused")
	if code, _ := r.get("/healthz"); code != http.StatusServiceUnavailable || len(s.Gaps) != 1 || !s.Gaps[0].Until.IsZero() {
		t.Errorf("/healthz answers %d: %+v", code, s)
	}

	r.front.Fail(func(w http.ResponseWriter, _ *http.Request, body []byte, pass func(http.ResponseWriter)) {
		if len(body) > 100_000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			pass(w)
		}
	})
	r.expectAllCollected(&sink)
	r.await(func(s status) error {
		return expect(len(s.Warnings) == 0 && !s.Gaps[len(s.Gaps)-1].Until.IsZero() && r.onDisk() < 5e6, "it has not recovered, or given the space back")
	})
	if peak := peak(); peak > 50e6 || peak < 35e6 {
		t.Errorf("the buffer took %d bytes", peak)
	}
}

func TestWarningSaysHowLongTheRoomLasts(t *testing.T) {
	t.Parallel()
	r := newRigBefore(t, &collector{}, forwarding+"buffer: {quota: 20MB}\n")
	r.sinkDown()
	r.startSubscribed()
	s := r.await(func(s status) error {
		r.send(1, 10_000)
		return expect(strings.Contains(s.warning("filling up"), "will be full in"), "there is no forecast")
	})
	if s.Disk.Used > s.Disk.Quota/2 || s.Disk.Lasts <= 0 {
		t.Errorf("the warning came at %+v", s.Disk)
	}
}

func TestReloadsAndRestartsWhilePaused(t *testing.T) {
	t.Parallel()
	const config = forwarding + "buffer: {quota: 1MB}\n"
	var sink collector
	r := newRigBefore(t, &sink, config)
	peak := r.watchDisk()
	r.sinkDown()
	r.startSubscribed()
	r.send(1500, 2000)
	r.awaitPaused()
	r.Stop()
	r.Start()
	r.awaitPaused()
	r.Kill()
	r.Start()
	r.await(func(s status) error {
		return expect(s.Paused && s.Sources[0].Connected, "it is not paused and connected")
	})
	r.reload(edit(config, "time: ts", "time: ts, timeout: 20s"))
	if peak := peak(); peak > 1e6 {
		t.Errorf("the buffer took %d bytes", peak)
	}
	r.reload(edit(config, "1MB", "20MB"))
	r.awaitReceived()
	r.sinkUp()
	r.expectAllCollected(&sink)
}

func TestPauseThatOutlastsTheBrokersPatience(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"5", "3.1.1"} {
		t.Run("MQTT "+version, func(t *testing.T) {
			t.Parallel()
			var sink collector
			r := newRigBefore(t, &sink, edit(forwarding, "time: ts", `time: ts, timeout: 1s, version: "`+version+`"`)+"buffer: {quota: 1MB}\n")
			r.sinkDown()
			r.startSubscribed()
			r.send(1000, 2000)
			r.awaitPaused()
			time.Sleep(3 * time.Second)
			r.broker.Stop()
			r.broker.Start()
			r.sinkUp()
			r.expectAllCollected(&sink)
		})
	}
}

// The journal of a large state may be several times its size.
func TestJournalDoesNotKeepTheBufferFull(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, edit(forwarding, "to: [history]", "steps: [{rolling: {events: 300, set: {pad: first(pad)}}}], to: [history]")+"buffer: {quota: 3MB}\n")
	r.startSubscribed()
	r.send(2000, 2000)
	r.expectAllCollected(&sink)
}

func TestDroppingTheOldestIsCounted(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, forwarding+"buffer: {quota: 2MB, when_full: drop_oldest}\n")
	peak := r.watchDisk()
	r.sinkDown()
	r.startSubscribed()
	r.send(3000, 2000)
	r.awaitReceived()
	r.awaitWarning("dropping")
	r.Kill()
	r.Start()
	r.awaitReceived()
	r.sinkUp()
	s := r.awaitDrained()
	lost := int(s.Sinks[0].Counts["lost: buffer full"])
	if got := numbersIn(sink.take()...); !slices.Equal(got, span(lost, r.sent)) || len(got) < 400 || lost != s.sink(ledger.Lost) || len(s.Gaps) > 0 {
		t.Errorf("%d of %d have arrived: %+v", len(got), r.sent, s)
	}
	if peak := peak(); peak > 2e6 {
		t.Errorf("the buffer took %d bytes", peak)
	}
}

// smallFileSystem mounts one where only a child process has it, and returns the way there.
func smallFileSystem(t *testing.T, size string) string {
	if out, err := exec.Command("unshare", "--map-root-user", "--mount", "true").CombinedOutput(); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this test mounts a file system in a user namespace, which the kernel must allow, with unshare (apt-get install util-linux): %v: %s", err, out)
	}
	dir := t.TempDir()
	holder, err := process.Start(exec.Command("unshare", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size="$1" tmpfs "$2" && mkdir "$2/mounted" && exec sleep 3600`, "sh", size, dir), filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(holder.Kill)
	path := fmt.Sprintf("/proc/%d/root%s/mounted", holder.PID(), dir)
	servers.Eventually(t, func() error {
		_, err := os.Stat(path)
		return expect(err == nil, "%v: %s", err, holder.Log())
	})
	return path
}

// fill takes every byte that is free, as another program might.
func fill(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	defer file.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

func TestDefaultQuotaLeavesAReserve(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, forwarding)
	r.DataDir = filepath.Join(smallFileSystem(t, "8m"), "data")
	r.sinkDown()
	r.startSubscribed()
	r.send(1200, 10_000)
	contains(t, r.awaitPaused().warning("full"), "free some space")
	if used := r.onDisk(); used < 4<<20 || used > 7<<20 {
		t.Errorf("the buffer takes %d bytes", used)
	}
	r.sinkUp()
	r.expectAllCollected(&sink)
}

func TestFileSystemThatIsReallyFull(t *testing.T) {
	t.Parallel()
	for _, cure := range []string{"space is freed", "the sink comes back", "the backlog is discarded"} {
		t.Run(cure, func(t *testing.T) {
			t.Parallel()
			var sink collector
			r, disk := newRigBefore(t, &sink, forwarding), smallFileSystem(t, "16m")
			r.DataDir = filepath.Join(disk, "data")
			r.sinkDown()
			r.startSubscribed()
			r.sendCommitted(400, 10_000, forwarding)
			fill(t, filepath.Join(disk, "ballast"))
			r.send(400, 10_000)
			contains(t, r.awaitWarning("cannot commit"), "no space left")

			// What was taken in meanwhile dies with the process, so it must not have been acknowledged.
			if cure == "space is freed" {
				r.Signal(syscall.SIGTERM)
				servers.Eventually(t, func() error { return expect(!r.Running(), "it has not stopped") })
			}
			r.Kill()
			fill(t, filepath.Join(disk, "ballast"))
			r.Start()
			if s := r.awaitPaused(); s.Sinks[0].Backlog < 400 || len(s.Gaps) == 0 {
				t.Errorf("after a start on the full disk: %+v", s)
			}
			switch cure {
			case "space is freed":
				must(t, os.Remove(filepath.Join(disk, "ballast")))
				r.awaitReceived()
			case "the backlog is discarded":
				r.ask("discard", "history")
				r.await(func(s status) error { return expect(s.received() > 500, "the intake has not resumed") })
			}
			r.sinkUp()
			lost := r.awaitDrained().sink(ledger.Lost)
			if got := distinct(numbersIn(sink.take()...)); !slices.Equal(got, span(lost, r.sent)) || r.status().received() != r.sent || (lost > 0) != (cure == "the backlog is discarded") {
				t.Errorf("%d of %d have arrived: %+v", len(got), r.sent, r.status())
			}
		})
	}
}

func TestReloadCuresAFileSystemThatIsReallyFull(t *testing.T) {
	t.Parallel()
	for _, cure := range []string{"the sink's address", "drop_oldest"} {
		t.Run(cure, func(t *testing.T) {
			t.Parallel()
			var sink collector
			astray := edit(forwarding, "SINK", "http://"+servers.FreeAddr(t))
			r, disk := newRigBefore(t, &sink, astray), smallFileSystem(t, "16m")
			r.DataDir = filepath.Join(disk, "data")
			r.startSubscribed()
			r.sendCommitted(400, 10_000, astray)
			fill(t, filepath.Join(disk, "ballast"))
			r.send(400, 10_000)
			r.awaitWarning("cannot commit")

			// The sink leaves, and the source gets a new connection, while both have a share in the failed commit.
			r.reload(edit(astray, "history", "archive", "time: ts", "time: ts, timeout: 20s"))
			if cure == "drop_oldest" {
				r.reload(astray + "buffer: {when_full: drop_oldest}\n")
				r.awaitReceived()
			}
			r.reload(forwarding)
			r.awaitReceived()
			s := r.awaitDrained()
			lost := int(s.Sinks[0].Counts["lost: buffer full"])
			if got := numbersIn(sink.take()...); !slices.Equal(got, span(lost, r.sent)) || s.sink(ledger.Lost) != lost || (lost > 0) != (cure == "drop_oldest") {
				t.Errorf("%d of %d have arrived: %+v", len(got), r.sent, s)
			}
		})
	}
}

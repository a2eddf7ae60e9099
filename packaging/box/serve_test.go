package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"gateway/internal/appliance"
	"gateway/packaging/box/slots"
	"gateway/packaging/disk"
)

// onTrial serves a box that has booted its spare slot, and returns what it does to the machine.
func onTrial(t *testing.T) (*server, chan string) {
	dir, actions := t.TempDir(), make(chan string, 10)
	s := &server{
		started: time.Now(), trial: &slots.Trial{}, restart: func() { actions <- "restart" }, rename: func(name string) error { actions <- name; return nil },
		slots: &slots.Slots{Device: func(int) string { return filepath.Join(dir, "choice") }, Booted: disk.B, RecordPath: filepath.Join(dir, "record"), KeysDir: dir},
	}
	t.Setenv(appliance.SocketVariable, filepath.Join(dir, "s"))
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	err = errors.Join(err, os.WriteFile(s.slots.Device(0), append(make([]byte, disk.StateOffset), disk.State{Good: disk.A}.Bytes()...), 0o600),
		os.WriteFile(s.slots.RecordPath, []byte(`{"version": "2", "outcome": "pending", "slot": "b"}`), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.answer(conn)
		}
	}()
	return s, actions
}

func TestAReportKeepsTheSlotAndNamesTheBox(t *testing.T) {
	s, actions := onTrial(t)
	before, askErr := appliance.Ask(t.Context(), appliance.Request{Report: &appliance.Report{Name: "Süd_7."}})
	judgeErr := s.judge()
	after, err := appliance.Current(t.Context())
	if err := errors.Join(askErr, judgeErr, err); err != nil || !before.OnTrial || after.OnTrial || after.Last.Outcome != appliance.Kept || <-actions != "sud-7" {
		t.Errorf("from %+v to %+v: %v", before, after, err)
	}
}

func TestOnlyACrashEndsTheTrial(t *testing.T) {
	s, actions := onTrial(t)
	t.Setenv("EXIT_STATUS", "ABRT")
	for restarts, result := range []string{"success", "watchdog"} {
		t.Setenv("SERVICE_RESULT", result)
		if err := errors.Join(ended(), s.judge()); err != nil || len(actions) != restarts {
			t.Fatalf("after %s: %d restarts, %v", result, len(actions), err)
		}
	}
	if last := s.slots.Last(); last.Outcome != appliance.FellBack || last.Reason != "the gateway failed (watchdog ABRT)" {
		t.Errorf("the record is %+v", last)
	}
}

func TestARefusalArrivesWhileTheUploadGoesOn(t *testing.T) {
	onTrial(t)
	_, err := appliance.Install(t.Context(), strings.NewReader(strings.Repeat("x", 8<<20)))
	if _, refused := errors.AsType[appliance.Refusal](err); !refused || !strings.Contains(err.Error(), "still on trial") {
		t.Errorf("got %v", err)
	}
	if _, err := appliance.Install(t.Context(), iotest.ErrReader(io.ErrClosedPipe)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the upload's own failure is reported as %v", err)
	}
}

func TestStatus(t *testing.T) {
	got := status{
		hostname: "press-7", id: "1d", state: appliance.State{Version: "1.0", Slot: "a"}, mistakes: "a\x1b[2J.csv is wrong",
		report: &appliance.Report{Listen: ":8080", SetupCode: "ABCD", Problem: "/etc/gateway/gateway.yaml:1:1: wrong"},
		ports:  []port{{"eth0", "02:01", true, []netip.Prefix{netip.MustParsePrefix("10.0.0.2/24")}}, {name: "eth1", mac: "02:02"}},
	}.String()
	const want = `Gateway      press-7 COLLECTS NOTHING, because its configuration has mistakes
Page         https://press-7.local:8080
             https://10.0.0.2:8080
Set-up code  ABCD
eth0         02:01  10.0.0.2/24
eth1         02:02  no cable
System       version 1.0 in slot a, id 1d
             No update has been installed.

Mistakes
a?[2J.csv is wrong
gateway.yaml:1:1: wrong
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
	if pages := fmt.Sprint(status{}.pages("127.0.0.1:8080")); !strings.Contains(pages, "closed to the network") {
		t.Errorf("a page on loopback is shown as %s", pages)
	}
}

func TestRootRunsLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("this runs go")
	}
	imports, err := exec.Command("go", "list", "-deps").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, large := range []string{"gateway/config", "gateway/connectors", "gateway/processing", "gateway/internal/web\n", "gateway/buffer"} {
		if strings.Contains(string(imports), large) {
			t.Errorf("the program that runs as root imports %s", large)
		}
	}
}

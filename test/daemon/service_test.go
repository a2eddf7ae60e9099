package daemon

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"

	"gateway/internal/appliance"
	"gateway/internal/engine"
	"gateway/test/servers"
)

// The test stands in for systemd and for the appliance's root program. test/appliance has the real ones.
func TestADeadUplinkAndAFullBufferStillCountAsAlive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	systemd, err := net.ListenPacket("unixgram", filepath.Join(dir, "n"))
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	box, err := net.Listen("unix", filepath.Join(dir, "b"))
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	var ready, fed, reports atomic.Uint64
	go func() {
		message := make([]byte, 100)
		for n, _, err := systemd.ReadFrom(message); err == nil; n, _, err = systemd.ReadFrom(message) {
			map[string]*atomic.Uint64{"READY=1": &ready, "WATCHDOG=1": &fed}[string(message[:n])].Add(1)
		}
	}()
	go func() {
		for conn, err := box.Accept(); err == nil; conn, err = box.Accept() {
			var request appliance.Request
			if json.NewDecoder(conn).Decode(&request) == nil && request.Report != nil && request.Report.Problem == "" {
				reports.Add(1)
			}
			_ = json.NewEncoder(conn).Encode(appliance.Answer{State: appliance.State{OnTrial: true}})
			conn.Close()
		}
	}()

	gateway := servers.NewGateway(t, anyPort+fmt.Sprintf(`buffer: {quota: 1MB}
sources:
  beat: {type: heartbeat, every: 20us}
pipelines:
  all: {from: beat, to: [uplink]}
sinks:
  uplink: {type: mqtt, url: "tcp://%s", topic: out}
`, servers.FreeAddr(t)))
	gateway.Env = []string{"NOTIFY_SOCKET=" + systemd.LocalAddr().String(), "WATCHDOG_USEC=400000", appliance.SocketVariable + "=" + box.Addr().String()}
	gateway.Start()
	gateway.Await(func(s engine.Status) error {
		if !s.Paused {
			return fmt.Errorf("the buffer is not full: %+v", s.Disk)
		}
		return nil
	})
	for name, count := range map[string]*atomic.Uint64{"feeds": &fed, "reports": &reports} {
		before := count.Load()
		servers.Eventually(t, func() error { return atLeast(name, count.Load(), before+2) })
	}
	if ready.Load() != 1 {
		t.Errorf("it said %d times that it is ready", ready.Load())
	}
}

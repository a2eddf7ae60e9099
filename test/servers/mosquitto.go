package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gateway/test/servers/process"
)

// FindMosquitto returns the path of the broker's program.
func FindMosquitto() (string, error) { return find("mosquitto", "apt-get install mosquitto") }

// MosquittoCommand writes a configuration into dir, and returns the command that serves it on port.
// Limits are Mosquitto's defaults unless config lines change them. Sessions survive a clean stop.
func MosquittoCommand(dir string, port process.Port, config ...string) (*exec.Cmd, error) {
	binary, err := FindMosquitto()
	if err != nil {
		return nil, err
	}
	lines := append([]string{
		fmt.Sprintf("listener %d 127.0.0.1", port.Number),
		"allow_anonymous true",
		"persistence true",
		"persistence_location " + dir + "/",
		// Ignored unless run as root, where changing user would lose dir and the parent-death signal.
		"user root",
	}, config...)
	path := filepath.Join(dir, "mosquitto.conf")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		return nil, err
	}
	return exec.Command(binary, "-c", path), nil
}

// Mosquitto is an MQTT broker.
type Mosquitto struct {
	*program
	Addr string // host:port
	URL  string // tcp://host:port
}

// NewMosquitto returns a stopped broker. Each of config is a line of mosquitto.conf,
// such as "max_queued_messages 0".
func NewMosquitto(t testing.TB, config ...string) *Mosquitto {
	t.Helper()
	_, err := FindMosquitto()
	require(t, err)
	port := reservePort(t)
	m := &Mosquitto{program: newProgram(t, "mosquitto"), Addr: port.Addr(), URL: "tcp://" + port.Addr()}
	m.command = func() *exec.Cmd {
		cmd, err := MosquittoCommand(m.dir, port, config...)
		must(t, err)
		return cmd
	}
	return m
}

// StartMosquitto is NewMosquitto and Start.
func StartMosquitto(t testing.TB, config ...string) *Mosquitto {
	t.Helper()
	m := NewMosquitto(t, config...)
	m.Start()
	return m
}

// Start returns once the broker listens.
func (m *Mosquitto) Start() {
	m.t.Helper()
	m.start(m.Addr)
}

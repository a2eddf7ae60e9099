// Package servers starts real servers, and the gateway itself, for tests.
//
// Each listens on a reserved port of 127.0.0.1, keeps its data in a temporary folder, and ends with
// its test. NewX returns a server that is stopped but has its address; StartX also starts it.
// Stop, Kill and Start keep the port and the data.
//
// Programs are looked for in bin/ and sbin/ of $GATEWAY_TEST_SERVERS, then on PATH and in /usr/sbin.
// A missing one skips the test, or fails it when CI=true.
package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gateway/test/servers/process"
)

const prefixVariable = "GATEWAY_TEST_SERVERS"

// candidates lists the installed programs of that name, the preferred one first.
func candidates(name string) []string {
	places := []string{name, filepath.Join("/usr/sbin", name)}
	if prefix := os.Getenv(prefixVariable); prefix != "" {
		places = append([]string{filepath.Join(prefix, "bin", name), filepath.Join(prefix, "sbin", name)}, places...)
	}
	var found []string
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			found = append(found, path)
		}
	}
	return found
}

func find(name, install string) (string, error) {
	if found := candidates(name); len(found) > 0 {
		return found[0], nil
	}
	return "", notInstalled(name, install)
}

func notInstalled(name, install string) error {
	return fmt.Errorf("%s is not installed: run `%s`, or set %s to a prefix that has it", name, install, prefixVariable)
}

// Tool returns the path of a program from a Debian package.
func Tool(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := find(name, "apt-get install "+debianPackage)
	require(t, err)
	return path
}

// Library returns the path of a shared library from a Debian package.
func Library(t testing.TB, name, debianPackage string) string {
	t.Helper()
	paths, _ := filepath.Glob("/usr/lib/*/" + name) // the pattern is well-formed
	if len(paths) == 0 {
		require(t, fmt.Errorf("%s is not installed: run `apt-get install %s`", name, debianPackage))
	}
	return paths[0]
}

// require skips the test if a lookup found no program, or fails it in CI. With -short it always skips.
func require(t testing.TB, lookup error) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short starts no other program")
	}
	if lookup == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatal(lookup)
	}
	t.Skip(lookup)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reservePort(t testing.TB) process.Port {
	t.Helper()
	port, err := process.ReservePort()
	must(t, err)
	t.Cleanup(port.Release)
	return port
}

// FreeAddr returns a host:port on loopback that refuses connections until the test listens on it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return reservePort(t).Addr()
}

// program is the life cycle that the servers and the gateway share.
type program struct {
	t       testing.TB
	name    string
	dir     string
	command func() *exec.Cmd
	run     *process.Process
}

func newProgram(t testing.TB, name string) *program {
	p := &program{t: t, name: name, dir: t.TempDir()}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() && p.run != nil {
			t.Logf("the end of %s's log:\n%s", name, p.run.LogTail())
		}
	})
	return p
}

// start runs the program, and waits until it listens on every one of addrs.
func (p *program) start(addrs ...string) {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is running already", p.name)
	}
	run, err := process.Start(p.command(), filepath.Join(p.dir, p.name+".log"))
	must(p.t, err)
	p.run = run
	for _, addr := range addrs {
		must(p.t, run.AwaitListening(addr))
	}
}

func (p *program) writeFile(name, content string) string {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	must(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(p.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Running reports whether the program was started and has not exited.
func (p *program) Running() bool { return p.run != nil && p.run.Running() }

// PID is the process id of the last run.
func (p *program) PID() int { return p.run.PID() }

// Stop sends SIGTERM, and fails the test unless the program then exits with status 0.
func (p *program) Stop() {
	p.t.Helper()
	if p.run == nil {
		p.t.Fatalf("%s was never started", p.name)
	}
	if err := p.run.Stop(); err != nil {
		p.t.Fatalf("stop %s: %v", p.name, err)
	}
}

// Kill ends the program as kill -9 does, if it is running.
func (p *program) Kill() {
	if p.run != nil {
		p.run.Kill()
	}
}

// Log is the output of all the program's runs so far.
func (p *program) Log() string {
	if p.run == nil {
		return ""
	}
	return p.run.Log()
}

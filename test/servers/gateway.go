package servers

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var gatewayBinary = sync.OnceValues(func() (string, error) {
	if err := dependOnSources(); err != nil {
		return "", err
	}
	// Beside the test binary, it is deleted along with that.
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "gateway-under.test")
	return path, BuildGateway(path)
})

// dependOnSources lists the repository's folders. go test notes that, and so
// will not reuse a cached result after the gateway's sources have changed.
func dependOnSources() error {
	root, err := repositoryRoot()
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}

// GatewayBinary builds the gateway, once for each test binary, and returns its path.
func GatewayBinary(t testing.TB) string {
	t.Helper()
	path, err := gatewayBinary()
	must(t, err)
	return path
}

// Gateway is the daemon, `gateway run`, as a process of its own.
type Gateway struct {
	*program
	ConfigPath string
	DataDir    string
	Env        []string // NAME=value, added to the environment at each Start
	Under      []string // a command, such as strace, that becomes the daemon by running the rest of its arguments
}

// NewGateway returns a stopped daemon, with config as its gateway.yaml.
func NewGateway(t testing.TB, config string) *Gateway {
	t.Helper()
	binary := GatewayBinary(t)
	g := &Gateway{program: newProgram(t, "gateway")}
	g.ConfigPath, g.DataDir = g.WriteFile("gateway.yaml", config), filepath.Join(g.dir, "data")
	g.command = func() *exec.Cmd {
		args := slices.Concat(g.Under, []string{binary, "run", "-c", g.ConfigPath, "--data", g.DataDir})
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), g.Env...)
		return cmd
	}
	return g
}

// StartGateway is NewGateway and Start.
func StartGateway(t testing.TB, config string) *Gateway {
	t.Helper()
	g := NewGateway(t, config)
	g.Start()
	return g
}

// Start returns as soon as the process exists, which is before it has connected to anything.
func (g *Gateway) Start() {
	g.t.Helper()
	g.start()
}

// WriteFile puts a file beside the configuration, or replaces gateway.yaml, and returns its path.
func (g *Gateway) WriteFile(name, content string) string {
	g.t.Helper()
	return g.writeFile(name, content)
}

// Signal sends sig to the running daemon.
func (g *Gateway) Signal(sig os.Signal) {
	g.t.Helper()
	must(g.t, g.run.Signal(sig))
}

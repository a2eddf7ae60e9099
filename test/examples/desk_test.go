package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gateway/test/servers"
)

// anyPort lets several gateways share a machine.
const anyPort = "web: {listen: \"127.0.0.1:0\"}\n"

// desk is a copy of an example, where its README's commands are run.
type desk struct {
	t   *testing.T
	dir string
}

func newDesk(t *testing.T, example string) desk {
	d := desk{t, t.TempDir()}
	d.check(os.CopyFS(d.dir, os.DirFS(filepath.Join(servers.Root(t), "examples", example))))
	return d
}

func (d desk) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d desk) read(name string) string {
	d.t.Helper()
	content, err := os.ReadFile(filepath.Join(d.dir, name))
	d.check(err)
	return string(content)
}

func (d desk) write(name, content string) {
	d.t.Helper()
	d.check(os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o600))
}

func (d desk) try(command string) (string, error) {
	cmd := exec.CommandContext(d.t.Context(), servers.GatewayBinary(d.t), strings.Fields(command)...)
	cmd.Dir = d.dir
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (d desk) run(command, want string) {
	d.t.Helper()
	if output, err := d.try(command); err != nil || !strings.Contains(output, want) {
		d.t.Fatalf("gateway %s: %v, want %q in:\n%s", command, err, want, output)
	}
}

package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var repositoryRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	dir, file := filepath.Split(strings.TrimSpace(string(out)))
	if file != "go.mod" {
		return "", errors.New("the working directory is outside the gateway's repository")
	}
	return filepath.Clean(dir), nil
})

// Root is the path of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := repositoryRoot()
	must(t, err)
	return root
}

// Shared returns the path of name, such as "data/nab", in the folder shared beside the repository.
// It holds data that may not be redistributed, so the test is skipped if it is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("this test reads ../shared/%s, which is not part of the repository: %v", name, err)
	}
	return path
}

// BuildGateway compiles the static gateway binary to path.
func BuildGateway(path string) error {
	root, err := repositoryRoot()
	if err != nil {
		return err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/gateway")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the gateway: %w\n%s", err, out)
	}
	return nil
}

package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gateway/internal/remote"
)

func TestNoBundleReplacesTheProgram(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	f := newFolder(filepath.Join(filepath.Dir(program), remote.ConfigFile), t.TempDir())
	for name, want := range map[string]string{filepath.Base(program): "belongs to the box", "model.onnx": "<nil>"} {
		if err := f.checkPlaces(map[string]remote.File{name: {}}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

// Package test holds the tests of the gateway as a whole.
package test

import (
	"debug/elf"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gateway/test/servers"
)

// base is below all else.
var base = []string{"internal/codec", "internal/decode", "internal/durable", "internal/event", "internal/health", "internal/ledger", "internal/signature", "internal/spec", "internal/suggest", "internal/wildcard"}

// mayImport says what each folder may use of the project, beside itself and base.
// A name that ends in "." is that package alone. Folders that are not listed sit on top.
var mayImport = map[string][]string{
	"buffer":          nil,
	"processing":      nil,
	"aas":             {"connectors.", "connectors/httpclient"},
	"cep":             {"processing"},
	"ml":              {"processing"},
	"connectors":      {"aas"},
	"config":          {"connectors.", "processing."},
	"internal/flow.":  {"config", "connectors.", "processing."},
	"internal/engine": {"buffer", "config", "connectors.", "processing.", "internal/flow", "internal/playback"},
}

// Steps are plain synchronous code.
var closedToSteps = []string{"net", "net/http", "os/exec", "math/rand", "math/rand/v2"}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return pkg+"." == folder || pkg == folder || strings.HasPrefix(pkg, folder+"/")
	})
}

func TestImportRules(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = servers.Root(t)
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	ruled := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		pkg := strings.TrimPrefix(names[0], "gateway/")
		allowed, hasRule := base, within(pkg, base...)
		for folder, others := range mayImport {
			if within(pkg, folder) {
				allowed, hasRule, ruled[folder] = slices.Concat(base, others, []string{folder}), true, true
			}
		}
		for _, imported := range names[1:] {
			inner, ours := strings.CutPrefix(imported, "gateway/")
			if ours && hasRule && !within(inner, allowed...) ||
				ours && within(inner, "test") && !within(pkg, "test") ||
				within(pkg, "processing", "cep", "ml") && slices.Contains(closedToSteps, imported) ||
				imported == "C" {
				t.Errorf("%s may not import %s", pkg, imported)
			}
		}
	}
	if len(ruled) != len(mayImport) {
		t.Errorf("some rules are for folders that do not exist; found %v", ruled)
	}
}

func TestBinaryIsStatic(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has static binaries")
	}
	binary, err := elf.Open(servers.GatewayBinary(t))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader")
	}
}

// What a package allocates before main is paid for by every command and every box, used or not.
func TestPackagesStartLightly(t *testing.T) {
	const mostBytes = 300_000
	cmd := exec.Command(servers.GatewayBinary(t), "version")
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	trace, err := cmd.CombinedOutput()
	starts := regexp.MustCompile(`init (gateway/\S+) .* (\d+) bytes`).FindAllStringSubmatch(string(trace), -1)
	if err != nil || len(starts) == 0 {
		t.Fatalf("%v\n%s", err, trace)
	}
	for _, start := range starts {
		if size, _ := strconv.Atoi(start[2]); size > mostBytes {
			t.Errorf("%s allocates %d bytes at start; a counted repeat of \\pL in a regexp is the usual cause", start[1], size)
		}
	}
}

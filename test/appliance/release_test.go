// Package appliance tests what a release is made of: the binary, the .deb, and the images in QEMU.
package appliance

import (
	"crypto/rand"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"gateway/buffer"
	"gateway/internal/signature"
	"gateway/packaging/build"
	"gateway/packaging/image"
	"gateway/packaging/update"
	"gateway/test/servers"
)

var (
	form   = flag.String("release", "", "`short` tests the .deb and the amd64 image; `full` also a fresh clone and the arm64 image, with ten power cuts")
	mirror = flag.String("mirror", "", "the Debian mirror, if not that of the machine's apt")
)

func full() bool { return *form == "full" }

// need skips a test unless it was asked for. Then, missing tools fail it.
func need(t *testing.T, tools ...error) {
	t.Helper()
	if *form != "short" && !full() {
		t.Skip("this downloads Debian, and needs apt and QEMU: run `go test ./test/appliance -release short`, or `-release full -timeout 2h`")
	}
	for _, err := range tools {
		must(t, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func newRelease(t *testing.T, arch string) (build.Release, build.Target) {
	r := build.Release{Version: "1.0.0", Time: time.Now().Add(-time.Hour), Source: servers.Root(t), Out: t.TempDir(), Work: t.TempDir(), Mirror: *mirror}
	target := get(build.TargetNamed(arch))(t)
	must(t, r.Check())
	must(t, r.Binary(target))
	return r, target
}

// probe is what the good update adds: it prints what only somebody inside the box can see.
const probe = `[Unit]
After=gateway.service
[Service]
ExecStart=/bin/sh -c 'exec >/run/probe 2>&1; \
  systemctl show gateway -p MainPID --value | busybox xargs -I@ busybox grep -E "^(Uid|Groups|CapEff|NoNewPrivs|Seccomp):" /proc/@/status; \
  systemctl show gateway -p WatchdogUSec; busybox touch /written; busybox grep -H . /sys/class/watchdog/watchdog0/state /run/gateway-box/environment; \
  busybox netstat -lntu; busybox cat /run/probe >/dev/console; echo probed >/dev/console'
`

// artefacts are an image as it is released, and updates for it that are signed with the key in keyDir.
type artefacts struct {
	arch, image, keyDir string
	// gateway runs on the host.
	gateway                              string
	good, crashing, unbootable, stranger string
}

func buildArtefacts(t *testing.T, arch string) artefacts {
	r, target := newRelease(t, arch)
	system := get(r.System(target))(t)
	get(r.Update(target, system))(t)
	a := artefacts{arch: arch, keyDir: t.TempDir(), image: get(r.Image(target, system, image.UEFI))(t), gateway: r.Path(target, "")}
	if arch != runtime.GOARCH {
		a.gateway = servers.GatewayBinary(t)
	}

	r.Version = "1.0.1"
	must(t, system.Put("etc/systemd/system/probe.service", []byte(probe), 0o644))
	must(t, system.Put("etc/systemd/system/default.target.d/probe.conf", []byte("[Unit]\nWants=probe.service\n"), 0o644))
	a.good = get(r.Update(target, system))(t)

	r.Version = "1.0.2"
	must(t, system.Put("usr/bin/gateway", []byte("#!/bin/sh\nexit 3\n"), 0o755))
	a.crashing = get(r.Update(target, system))(t)

	noise := filepath.Join(r.Work, "noise")
	must(t, os.WriteFile(noise, []byte(strings.Repeat(rand.Text(), 10_000)), 0o600))
	a.unbootable, a.stranger = filepath.Join(r.Out, "unbootable.update"), filepath.Join(r.Out, "stranger.update")
	for _, path := range []string{a.unbootable, a.stranger} {
		must(t, update.Create(path, update.Release{Version: "1.0.3", Arch: arch, Format: buffer.Format}, noise))
	}
	for name, paths := range map[string][]string{"ops": {a.good, a.crashing, a.unbootable}, "stranger": {a.stranger}} {
		get(signature.Generate(filepath.Join(a.keyDir, name), ""))(t)
		run(t, exec.Command(a.gateway, append([]string{"update", "sign", "--key", filepath.Join(a.keyDir, name+".key")}, paths...)...))
	}
	return a
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

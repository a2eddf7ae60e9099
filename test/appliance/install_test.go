package appliance

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gateway/packaging/debian"
	"gateway/test/servers"
	"gateway/test/servers/process"
)

// runsDemo starts a gateway's demo, and waits for the model to notice the trouble.
func runsDemo(t *testing.T, gateway func(args ...string) *exec.Cmd) {
	demo := get(process.Start(gateway("demo"), filepath.Join(t.TempDir(), "demo.log")))(t)
	defer demo.Kill()
	servers.Eventually(t, func() error {
		if !regexp.MustCompile(`HOT +(0\.9\d|1\.00)`).MatchString(demo.Log()) {
			return fmt.Errorf("the demo says:\n%s", demo.Log())
		}
		return nil
	})
	must(t, demo.Stop())
}

// line is the configuration of docs/install.md, between real servers.
type line struct {
	broker *servers.Mosquitto
	db     *servers.InfluxDB
}

func newLine(t *testing.T) line {
	return line{servers.StartMosquitto(t, "log_type subscribe"), servers.NewInfluxDB(t)}
}

func (l line) configuration(t *testing.T) []byte {
	page := string(get(os.ReadFile(filepath.Join(servers.Root(t), "docs/install.md")))(t))
	example := strings.NewReplacer("tcp://broker:1883", l.broker.URL, "http://influx:8086", l.db.URL, "database: plant", "database: "+l.db.Database).
		Replace(field(page, "(?s)```yaml\n(.*?)```"))
	return []byte(example + "web: {listen: \"127.0.0.1:0\"}\n")
}

// collect leaves a reading in the gateway's buffer, since the database is down.
func (l line) collect(t *testing.T, gateway func(args ...string) *exec.Cmd) {
	daemon := get(process.Start(gateway("run"), filepath.Join(t.TempDir(), "gateway.log")))(t)
	defer daemon.Kill()
	servers.Eventually(t, func() error {
		if !strings.Contains(l.broker.Log(), "telemetry") {
			return fmt.Errorf("the gateway has not subscribed:\n%s", daemon.Log())
		}
		return nil
	})
	l.broker.Publish("plant/press/telemetry", `{"temperature": 31.5}`)
	servers.Eventually(t, func() error {
		if status, _ := gateway("status", "--json").CombinedOutput(); !bytes.Contains(status, []byte(`"backlog": 1`)) {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
	must(t, daemon.Stop())
}

func (l line) deliver(t *testing.T, gateway func(args ...string) *exec.Cmd) {
	l.db.Start()
	defer get(process.Start(gateway("run"), filepath.Join(t.TempDir(), "gateway.log")))(t).Kill()
	servers.Eventually(t, func() error {
		if rows := l.db.Query("SELECT * FROM readings"); len(rows) != 1 || fmt.Sprint(rows[0]["machine"], " ", rows[0]["temperature"]) != "press 31.5" {
			return fmt.Errorf("the database holds %v", rows)
		}
		return nil
	})
}

// The package is installed by Debian's own dpkg, in a folder that stands in for a machine. TestImage runs its unit.
func TestDeb(t *testing.T) {
	if need(t); os.Getuid() != 0 {
		t.Skip("installing a package needs root")
	}
	r, target := newRelease(t, runtime.GOARCH)
	archive, root := get(r.Archive(target))(t), t.TempDir()
	in := func(name string) string { return filepath.Join(root, name) }
	packages := get(archive.Resolve("base-files", "coreutils", "dash", "diffutils", "dpkg", "init-system-helpers", "libc-bin", "perl-base", "systemd"))(t)
	must(t, archive.Unpack(root, packages))
	installed := ""
	for _, p := range packages {
		installed += fmt.Sprintf("Package: %s\nStatus: install ok installed\nVersion: %s\nArchitecture: all\nMaintainer: -\nDescription: -\n\n", p.Name, p.Version)
	}
	must(t, os.WriteFile(in("var/lib/dpkg/status"), []byte(installed), 0o644))
	must(t, os.WriteFile(in("dev/null"), nil, 0o666))
	must(t, os.Chmod(root, 0o755))
	inside := func(user *syscall.Credential, args ...string) *exec.Cmd {
		return &exec.Cmd{Path: args[0], Args: args, Dir: "/", Env: []string{"PATH=/usr/sbin:/usr/bin"}, SysProcAttr: &syscall.SysProcAttr{Chroot: root, Credential: user}}
	}
	install := func(version string) {
		r.Version = version
		must(t, r.Binary(target))
		must(t, os.Rename(get(r.Deb(target))(t), in("gateway.deb")))
		run(t, inside(nil, "/usr/bin/dpkg", "--install", "/gateway.deb"))
	}

	install("1.0.0")
	id := func(flag string) uint32 {
		return uint32(get(strconv.Atoi(strings.TrimSpace(run(t, inside(nil, "/usr/bin/id", flag, "gateway")))))(t))
	}
	user := &syscall.Credential{Uid: id("-u"), Gid: id("-g")}
	gateway := func(args ...string) *exec.Cmd { return inside(user, append([]string{"/usr/bin/gateway"}, args...)...) }
	contains(t, run(t, inside(nil, "/usr/bin/systemctl", "is-enabled", "gateway")), "enabled")
	contains(t, run(t, inside(nil, "/usr/bin/stat", "--format=%n %u %a", "/etc/gateway", "/etc/default/gateway")),
		fmt.Sprintf("/etc/gateway %d 750", user.Uid), "/etc/default/gateway 0 600")
	contains(t, string(get(os.ReadFile(in("usr/share/doc/gateway/copyright")))(t)), "go.etcd.io/bbolt v", "Permission is hereby granted")
	runsDemo(t, gateway)

	l := newLine(t)
	must(t, os.WriteFile(in("etc/gateway/gateway.yaml"), l.configuration(t), 0o644))
	// systemd makes this folder.
	run(t, inside(nil, "/usr/bin/install", "-d", "-o", "gateway", "/var/lib/gateway"))
	l.collect(t, gateway)
	install("1.0.1")
	contains(t, run(t, gateway("version")), "gateway 1.0.1")
	run(t, inside(nil, "/usr/bin/dpkg", "--remove", "gateway"))
	contains(t, run(t, inside(nil, "/usr/bin/dpkg", "--purge", "gateway")), "are kept")
	if _, err := os.Stat(in("usr/bin/gateway")); err == nil {
		t.Error("the binary is still there")
	}
	run(t, inside(nil, "/usr/bin/dpkg", "--install", "/gateway.deb"))
	l.deliver(t, gateway)
}

// Two clones in different places give the same files, which need nothing of the checkout.
func TestFreshClone(t *testing.T) {
	if need(t, debian.Needs.Check()); !full() {
		t.Skip("only with -release full")
	}
	out, sums := t.TempDir(), []string{}
	for range 2 {
		clone := t.TempDir()
		run(t, exec.Command("git", "clone", "--quiet", servers.Root(t), clone))
		release := exec.Command("go", "run", "./packaging/release", "-version", "1.0.0", "-images=false", "-out", out)
		release.Dir = clone
		t.Log(run(t, release))
		must(t, os.RemoveAll(clone))
		sums = append(sums, string(get(os.ReadFile(filepath.Join(out, "SHA256SUMS")))(t)))
	}
	if contains(t, sums[0], "-armv7\n", "_armhf.deb\n", "-arm64-licences.txt\n"); sums[0] != sums[1] {
		t.Errorf("the builds differ:\n%s", strings.Join(sums, "\n"))
	}
	check := exec.Command("sha256sum", "--check", "SHA256SUMS")
	check.Dir = out
	run(t, check)

	l, dir := newLine(t), t.TempDir()
	flags := map[string][]string{"run": {"-c", "gateway.yaml", "--data", "data"}, "status": {"--data", "data"}}
	gateway := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(out, "gateway-1.0.0-"+runtime.GOARCH), slices.Concat(args, flags[args[0]])...)
		cmd.Dir = dir
		return cmd
	}
	runsDemo(t, gateway)
	must(t, os.WriteFile(filepath.Join(dir, "gateway.yaml"), l.configuration(t), 0o600))
	l.collect(t, gateway)
	l.deliver(t, gateway)
}

package fleet

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/internal/remote"
	"gateway/test/servers"
)

func warns(s engine.Status, text string) error {
	if !strings.Contains(fmt.Sprint(s.Warnings), text) {
		return fmt.Errorf("no %q in %v", text, s.Warnings)
	}
	return nil
}

// working returns a box on which a relay, with a table, has been applied and works.
func (f *fleet) working() (*box, files) {
	a, good := f.startBox("a"), f.relay("1")
	good["table.csv"], good["only-old.csv"] = "n\n1\n", "n\n"
	f.succeeds(f.push(good)...)
	a.emits(`{"n":1}`, `"mark":1`)
	return a, good
}

// triesNothingAgain restarts the box, which then finds the retained order.
func (b *box) triesNothingAgain(good files) {
	b.t.Helper()
	versions, trials := len(b.history()), strings.Count(b.Log(), "remote: on trial")
	b.Kill()
	b.boot()
	b.caughtUp()
	b.emits(`{"n":1}`, `"mark":1`)
	expect(b.t, "drift", b.runs(good).Drift, []string{})
	expect(b.t, "versions and trials", []int{len(b.history()), strings.Count(b.Log(), "remote: on trial")}, []int{versions, trials})
}

func TestAPartThatTurnsUnhealthyIsRolledBack(t *testing.T) {
	f := newFleet(t)
	a, good := f.working()
	bad := f.withDeadSink("2")
	bad["table.csv"], bad["only-new.csv"] = "n\n2\n", "n\n"
	contains(t, f.fails(f.push(bad)...), "a: rolled back: sink out was healthy", "connection refused")
	a.runs(good)
	expect(t, "the new file is there", a.has("only-new.csv"), false)
	last := a.history()[len(a.history())-1]
	contains(t, last.Origin+last.Author+last.Note, "remote", "ada", "Rolled back", "sink out")
	a.triesNothingAgain(good)
}

func TestASourceThatStartsToRejectIsRolledBack(t *testing.T) {
	f := newFleet(t)
	a, good := f.working()
	bad := f.relay("2")
	bad["gateway.yaml"] = strings.Replace(bad["gateway.yaml"], "topics: [in]", "topics: [in], time: state", 1)
	f.start(f.push(bad, "--trial", "10s")...)
	a.awaitOutcome(remote.OnTrial)
	status := a.awaitStatus("rolled back", func(s remote.Status) bool {
		f.broker.Publish("in", `{"n":1,"state":"idle"}`)
		return s.Change.Outcome.Final()
	})
	contains(t, string(status.Change.Outcome)+": "+status.Change.Reason, "rolled back: source line was healthy")
	a.runs(good)
}

func TestLosingTheBrokerIsRolledBack(t *testing.T) {
	f := newFleet(t)
	a := f.startBox("a")
	push := f.start(f.push(files{"gateway.yaml": anyPort + "# new\n"}, "--trial", "10s")...)
	a.awaitOutcome(remote.OnTrial)
	f.broker.Stop()
	servers.Eventually(t, func() error {
		if !strings.Contains(a.Log(), "remote: rolled back") {
			return fmt.Errorf("no rollback in %s", a.Log())
		}
		return nil
	})
	expect(t, "the configuration", a.file("gateway.yaml"), anyPort)
	f.broker.Start()
	contains(t, f.exits(1, push), "a: rolled back: the broker cannot be reached")
}

func TestAHiccupOfTheNetworkFailsNoTrial(t *testing.T) {
	f := newFleet(t)
	network := servers.StartProxy(t, f.broker.Addr)
	via := func(bundle files) files {
		return files{"gateway.yaml": strings.ReplaceAll(bundle["gateway.yaml"], f.broker.Addr, network.Addr)}
	}
	a := f.newBox("a")
	a.WriteFile("remote.yaml", strings.ReplaceAll(a.file("remote.yaml"), f.broker.Addr, network.Addr))
	a.WriteFile("gateway.yaml", via(f.relay("1"))["gateway.yaml"])
	a.boot()
	a.emits(`{"n":1}`, `"mark":1`)
	push := f.start(f.push(via(f.relay("2")), "--trial", "10s")...)
	a.awaitOutcome(remote.OnTrial)
	network.Hang(servers.ToServer | servers.ToClient)
	network.Cut()
	time.Sleep(12 * time.Second)
	network.Heal()
	network.Cut()
	contains(t, f.exits(0, push), "a: applied")
	a.emits(`{"n":1}`, `"mark":2`)
}

func TestABrokerThatKeepsDroppingTheBoxIsLeft(t *testing.T) {
	f := newFleet(t)
	a, other := f.startBox("a"), servers.StartProxy(t, servers.StartMosquitto(t).Addr)
	f.succeeds(f.push(files{"gateway.yaml": anyPort, "broker.yaml": "url: tcp://" + other.Addr})...)
	connections := strings.Count(a.Log(), "remote: connected")
	a.awaitStatus("back", func(s remote.Status) bool {
		if now := strings.Count(a.Log(), "remote: connected"); !s.Online && (now > connections || now == 2) {
			other.Cut()
			connections = now
		}
		return s.Online && strings.Contains(fmt.Sprint(s.Warnings), "no connection to it lasts")
	})
}

func TestABoxThatHasNeverRunGetsItsFilesBack(t *testing.T) {
	f := newFleet(t)
	a := f.newBox("a", "password: ${file:login}", "username: a")
	a.WriteFile("gateway.yaml", anyPort+"sources: {line: {type: mqqt}}")
	a.WriteFile("login", "its-own")
	a.boot()
	contains(t, f.fails(f.push(files{"gateway.yaml": anyPort, "login": "another", "broker.yaml": "url: tcp://" + servers.FreeAddr(t)})...), "a: rolled back")
	expect(t, "its login", a.file("login"), "its-own")
}

func TestMovingToAnotherBroker(t *testing.T) {
	f := newFleet(t)
	a, other := f.startBox("a"), servers.NewMosquitto(t)
	move := files{"gateway.yaml": anyPort, "broker.yaml": "url: " + other.URL}
	contains(t, f.fails(f.push(move)...), "a: rolled back: the broker cannot be reached", other.Addr)
	expect(t, "broker.yaml is there", a.has("broker.yaml"), false)

	other.Start()
	moved := &box{a.Gateway, &fleet{t: t, heard: other.Subscribe("gateway/#")}, "a"}
	f.succeeds(f.push(move)...)
	moved.awaitStatus("online", func(s remote.Status) bool { return s.Online })
	a.awaitStatus("gone", func(s remote.Status) bool { return !s.Online })

	other.Kill()
	a.awaitStatus("back", func(s remote.Status) bool { return s.Online && strings.Contains(fmt.Sprint(s.Warnings), "own broker") })
}

func TestTheTrialOutlastsACrash(t *testing.T) {
	f := newFleet(t)
	a, good := f.working()
	push := f.start(f.push(f.withDeadSink("2"), "--trial", "10s")...)
	a.awaitOutcome(remote.OnTrial)
	a.Kill()
	a.Start()
	contains(t, f.exits(1, push), "a: rolled back: sink out was healthy")
	a.triesNothingAgain(good)
}

func TestAGoodBundleSurvivesOneCrash(t *testing.T) {
	f := newFleet(t)
	a, bundle := f.startBox("a"), f.relay("2")
	push := f.start(f.push(bundle, "--trial", "5s")...)
	a.awaitOutcome(remote.OnTrial)
	a.Kill()
	a.Start()
	contains(t, f.exits(0, push), "a: applied")
	contains(t, a.Log(), "the gateway has restarted, and so has the trial")
	a.runs(bundle)
}

func TestABundleUnderWhichTheGatewayKeepsDyingIsRolledBack(t *testing.T) {
	f := newFleet(t)
	a, good := f.working()
	push := f.start(f.push(f.relay("2"), "--trial", "1h")...)
	a.awaitOutcome(remote.OnTrial)
	for range 2 {
		a.Kill()
		a.boot()
	}
	contains(t, f.exits(1, push), "a: rolled back: the gateway stopped twice")
	a.triesNothingAgain(good)
}

func TestABundleDuringWhoseTestsTheGatewayKeepsDyingIsGivenUp(t *testing.T) {
	f := newFleet(t)
	a, good := f.working()
	endless := f.relay("2")
	endless["test/gateway.yaml"] = "sources: {s: {type: heartbeat}}\npipelines: {p: {from: s, steps: [limit: {events: 2e9}, filter: elapsed < 0]}}"
	endless["test/p.expected.jsonl"] = ""
	push := f.start(f.push(endless)...)
	var earlier os.FileInfo
	for range 2 {
		// The configuration is the last file to be written before the tests run, and is a new file each time.
		servers.Eventually(t, func() error {
			info, err := os.Stat(a.ConfigPath)
			if err != nil || earlier != nil && info.ModTime().Equal(earlier.ModTime()) || a.file("gateway.yaml") != endless["gateway.yaml"] {
				return errors.New("its tests do not run")
			}
			return nil
		})
		a.Kill()
		earlier, _ = os.Stat(a.ConfigPath)
		a.Start()
	}
	contains(t, f.exits(1, push), "a: failed: the gateway stopped twice while it was checking")
	expect(t, "its files are there", a.has("test/gateway.yaml"), false)
	a.triesNothingAgain(good)
}

func TestABundleThatBreaksTheBoxsTLSIsRolledBack(t *testing.T) {
	site := httptest.NewUnstartedServer(nil)
	site.StartTLS() // for its certificate, which names 127.0.0.1
	site.Close()
	key, err := x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey)
	check(t, err)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
	pair, secure := filepath.Join(t.TempDir(), "pair.pem"), servers.FreeAddr(t)
	check(t, os.WriteFile(pair, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), ca...), 0o600))
	f := newFleet(t, "listener "+strings.TrimPrefix(secure, "127.0.0.1:")+" 127.0.0.1", "certfile "+pair, "keyfile "+pair)
	a := f.newBox("a")
	a.WriteFile("remote.yaml", "name: a\ngroups: presses\nurl: ssl://"+secure+"\ntls: {ca: ca.pem}")
	a.WriteFile("ca.pem", ca)
	a.boot()

	contains(t, f.fails("status", "--broker", "ssl://"+secure), "certificate")
	output := f.fails(f.push(files{"gateway.yaml": anyPort, "ca.pem": "cut short"}, "--broker", "ssl://"+secure, "--ca", pair)...)
	contains(t, output, "a: rolled back: the broker cannot be reached", "holds no certificate")
	expect(t, "the certificate", a.file("ca.pem"), ca)
}

func TestALocalEditDuringTheTrialStays(t *testing.T) {
	f := newFleet(t)
	a, local := f.startBox("a"), f.relay("99")
	push := f.start(f.push(f.relay("2"), "--trial", "1h")...)
	a.awaitOutcome(remote.OnTrial)
	a.WriteFile("gateway.yaml", local["gateway.yaml"])
	a.Signal(syscall.SIGHUP)
	contains(t, f.exits(1, push), "a: failed: the configuration was changed on the box")
	a.runs(local)
}

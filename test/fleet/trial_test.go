package fleet

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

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

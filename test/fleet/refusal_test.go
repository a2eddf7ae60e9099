package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gateway/config"
	"gateway/internal/engine"
	"gateway/internal/remote"
	"gateway/internal/signature"
	"gateway/test/servers"
)

// signed returns the message of an order for the box a, once edit has changed it.
func (f *fleet) signed(signer signature.Signer, sequence int64, edit func(*remote.Order)) string {
	text := []byte(anyPort + "# unwanted\n")
	f.broker.PublishRetained(remote.Target("a").Topic(remote.ChunksTopic, config.Hash(text)), string(text))
	order := remote.Order{Sequence: sequence, To: "a", Trial: "0s", Files: map[string]remote.File{"gateway.yaml": remote.Chunks{}.Add(text, 1000)}}
	edit(&order)
	envelope, err := remote.Seal(order, signer)
	check(f.t, err)
	return string(envelope.Payload())
}

func asItIs(*remote.Order) {}

func TestRefusals(t *testing.T) {
	f := newFleet(t)
	a := f.startBox("a", "max_bundle: 1MB")
	good := f.relay("1")
	f.succeeds(f.push(good)...)
	sequence := a.runs(good).Sequence
	outside := t.TempDir()
	check(t, os.Symlink(outside, filepath.Join(filepath.Dir(a.ConfigPath), "link")))
	key := filepath.Join(filepath.Dir(a.ConfigPath), "keys", "spare.pub")
	check(t, os.Symlink(a.WriteFile("spare.txt", a.file("keys/ada.pub")), key))
	a.awaitStatus("trusting two keys", func(s remote.Status) bool { return s.Online && len(s.Keys) == 2 })
	stranger, err := signature.Generate(filepath.Join(f.desk, "stranger"), "")
	check(t, err)

	refuses := func(want, payload string) {
		t.Helper()
		contains(t, a.answer("gateway/a/desired", payload).Reason, want)
	}
	refusesEdited := func(want string, edit func(*remote.Order)) {
		t.Helper()
		sequence++
		refuses(want, f.signed(f.signer, sequence, edit))
	}
	refuses("too old", f.signed(f.signer, sequence, asItIs))
	refuses("too old", f.signed(f.signer, 1, asItIs))
	refuses("not JSON", "sources: {}")
	refuses("no signature", `{"signed": {"sequence": 1}}`)
	refuses("not trusted", f.signed(stranger, sequence+1, asItIs))
	refuses("altered", strings.Replace(f.signed(f.signer, sequence+1, asItIs), `"0s"`, `"1s"`, 1))
	refuses("too large", strings.Repeat(" ", 5<<20))
	refusesEdited(`meant for "b"`, func(o *remote.Order) { o.To = "b" })
	refusesEdited(`meant for "group/lathes"`, func(o *remote.Order) { o.To = remote.Group("lathes") })
	refusesEdited("belongs on the topic gateway/a/update", func(o *remote.Order) { o.URL = "http://" + servers.FreeAddr(t) })
	refusesEdited("too large", func(o *remote.Order) {
		o.Files["model.onnx"] = remote.File{SHA256: config.Hash(nil), Size: 1_000_000}
	})
	refusesEdited("do not add up", func(o *remote.Order) {
		o.Files["gateway.yaml"] = remote.File{SHA256: o.Files["gateway.yaml"].SHA256, Size: 3}
	})
	for name, want := range map[string]string{
		"../escaped": "inside", "x/../../escaped": "inside", filepath.Join(outside, "escaped"): "inside", "link/escaped": "link",
		"keys/stranger.pub": "belongs to the box", "KEYS/ada.pub": "belongs to the box", "remote.yaml": "belongs to the box",
		"secrets/token": "belongs to the box", "spare.txt": "belongs to the box", "data/remote/state.json": "data folder",
	} {
		refusesEdited(want, func(o *remote.Order) { o.Files[name] = o.Files["gateway.yaml"] })
	}
	a.runs(good)
	if entries, _ := os.ReadDir(outside); len(entries) > 0 || a.has("../escaped") || a.has("keys/stranger.pub") {
		t.Error("a refused bundle has left a file")
	}

	// The box has not simply been refusing everything.
	f.broker.Publish("gateway/a/desired", f.signed(f.signer, sequence+1, asItIs))
	a.runs(files{"gateway.yaml": anyPort + "# unwanted\n"})
}

func TestRemoteControlNeedsAKey(t *testing.T) {
	f := newFleet(t)
	a := f.newBox("a")
	key := filepath.Join(filepath.Dir(a.ConfigPath), "keys", "ada.pub")
	check(t, os.Remove(key))
	bundle := f.relay("1")
	contains(t, f.fails(f.push(bundle)...), "not confirmed")
	a.Start()
	a.Await(func(s engine.Status) error { return warns(s, "remote control is off") })
	expect(t, "messages of a box without a key", len(a.on(remote.StatusTopic))+len(a.results()), 0)
	expect(t, "its configuration", a.file("gateway.yaml"), anyPort)

	a.WriteFile("keys/ada.pub", read(t, f.desk, "ada.pub"))
	a.runs(bundle)

	a.WriteFile("remote.yaml", a.file("remote.yaml")+"grups: []\n")
	a.awaitStatus("warning of its settings", func(s remote.Status) bool {
		return s.Online && len(s.Warnings) == 1 && strings.Contains(s.Warnings[0].Text, `did you mean "groups"`)
	})
	a.WriteFile("remote.yaml", strings.Replace(a.file("remote.yaml"), "grups: []", "password: *hunter2", 1))
	status := a.awaitStatus("warning of its password", func(s remote.Status) bool {
		return len(s.Warnings) == 1 && strings.HasSuffix(s.Warnings[0].Text, "explains on the box")
	})
	expect(t, "the password has travelled", strings.Contains(fmt.Sprint(status), "hunter2"), false)
	check(t, os.Remove(key))
	a.awaitStatus("offline", func(s remote.Status) bool { return !s.Online })
}

func TestAKeyThatIsWithdrawnDuringATrialOrdersNothingMore(t *testing.T) {
	f := newFleet(t)
	bob, err := signature.Generate(filepath.Join(f.desk, "bob"), "")
	check(t, err)
	a := f.newBox("a")
	key := a.WriteFile("keys/bob.pub", read(t, f.desk, "bob.pub"))
	a.boot()
	good := f.relay("1")
	good["copy.yaml"] = anyPort + "# unwanted\n" // so that the next order needs no download
	push := f.start(f.push(good, "--trial", "5s")...)
	sequence := a.awaitOutcome(remote.OnTrial).Sequence
	check(t, os.Remove(key))
	f.broker.PublishRetained("gateway/a/desired", f.signed(bob, sequence+1, asItIs))
	f.exits(0, push)
	servers.Eventually(t, func() error {
		if results := fmt.Sprint(a.results()); !strings.Contains(results, "not trusted") {
			return errors.New(results)
		}
		return nil
	})
	expect(t, "the sequence", a.runs(good).Sequence, sequence)
}

func TestABundleReplacesNoSinksOutput(t *testing.T) {
	f := newFleet(t)
	a, bundle := f.startBox("a"), f.relay("1")
	bundle["gateway.yaml"] = strings.Replace(bundle["gateway.yaml"], "to: out", "to: [out, log]", 1) + "  log: {type: file, path: events.jsonl}\n"
	f.succeeds(f.push(bundle)...)
	a.emits(`{"n":1}`, `"mark":1`)
	for _, bundle := range []files{bundle, f.relay("2")} {
		bundle["events.jsonl"] = "{}\n"
		contains(t, f.fails(f.push(bundle)...), "a: failed: events.jsonl is the file that sink log writes")
	}
}

func TestABoxThatWasOffTakesOnlyTheNewestOrder(t *testing.T) {
	f := newFleet(t)
	f.broker.PublishRetained("gateway/a/desired", f.signed(f.signer, 5, asItIs))
	bundle := f.relay("1")
	f.fails(f.push(bundle)...)
	a := f.startBox("a")
	a.runs(bundle)
	expect(t, "versions", len(a.history()), 2)
	for _, result := range a.results() {
		if result.Sequence == 5 {
			t.Errorf("it answered the older order: %v", result)
		}
	}
}

package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/config"
	"gateway/internal/engine"
	"gateway/internal/remote"
	"gateway/internal/remote/operator"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

func TestOneBundleServesAGroup(t *testing.T) {
	f := newFleet(t)
	a := f.startBox("a", "variables: {LINE: 7}", "secrets: {PASSWORD: secret-of-a}")
	b := f.newBox("b", "version: 3.1.1", "secrets: {PASSWORD: secret-of-b}")
	b.Env = []string{"LINE=8"}
	b.boot()
	off := f.startBox("off", "variables: {LINE: 9}", "secrets: {PASSWORD: secret-of-off}")
	off.Stop()
	outsider := f.newBox("outsider")
	outsider.WriteFile("remote.yaml", "name: outsider\nurl: "+f.broker.URL)
	outsider.boot()

	bundle := f.relay("${LINE}")
	bundle["gateway.yaml"] += "    username: box\n    password: ${PASSWORD}\n"
	atDesk := files{"remote.yaml": "name: desk\nsecrets: {PASSWORD: secret-of-desk}", "secrets/token": "secret-of-desk", "ada.key": read(t, f.desk, "ada.key")}
	maps.Copy(atDesk, bundle)
	contains(t, f.succeeds(f.push(atDesk, "-m", "first")...), "a: applied", "b: applied", "off: offline", "2 applied, 1 offline", "Left out: ada.key")
	a.emits(`{"n":1}`, `"mark":7`)
	b.emits(`{"n":1}`, `"mark":8`)

	off.boot()
	status := off.runs(bundle)
	off.emits(`{"n":1}`, `"mark":9`)
	expect(t, "the outsider's configuration", outsider.file("gateway.yaml"), anyPort)
	last := a.history()[len(a.history())-1]
	expect(t, "the history", []string{last.Origin, last.Author, last.Note},
		[]string{"remote", f.signer.Key().String(), fmt.Sprintf("Bundle %d for group/presses: first", status.Bundle)})
	for _, m := range f.heard.Messages() {
		if strings.Contains(m.Payload, "secret-of-") || strings.Contains(m.Payload, "secret key") {
			t.Errorf("a secret has travelled on %s: %s", m.Topic, m.Payload)
		}
	}

	for _, password := range []string{"written-out", "${PASSWORD:-written-out}"} {
		careless := files{"gateway.yaml": strings.Replace(bundle["gateway.yaml"], "${PASSWORD}", password, 1)}
		contains(t, f.fails(f.push(careless)...), "gateway.yaml:12:", "a secret would travel")
	}
}

func TestStatusAndLastWill(t *testing.T) {
	f := newFleet(t)
	boxes := []*box{f.startBox("a"), f.startBox("b", "version: 3.1.1")}
	bundle := f.withDeadSink("1")
	contains(t, f.succeeds(f.push(bundle)...), "a: applied: sink out")
	a := boxes[0]
	a.Await(func(s engine.Status) error {
		if s.Sinks[0].Backlog == 0 {
			f.broker.Publish("in", `{"n":1}`)
			return fmt.Errorf("no backlog in %v", s)
		}
		return nil
	})
	a.Stop()
	a.boot()
	status := a.awaitStatus("behind", func(s remote.Status) bool { return s.Backlog > 0 && !s.Healthy })
	hash := config.Hash([]byte(bundle["gateway.yaml"]))
	expect(t, "the status", []any{status.ConfigHash, status.Warnings[0].Part, status.Groups, status.Version != ""}, []any{hash, "sink out", []string{"presses"}, true})
	contains(t, f.succeeds("status"), "1 warning", hash[:8], "a: sink out: down", status.Version)

	for _, b := range boxes {
		b.Kill()
		b.awaitStatus("offline", func(s remote.Status) bool { return s.Name == b.name && !s.Online })
	}
	var listed []operator.Box
	check(t, json.Unmarshal([]byte(f.succeeds("status", "--group", "presses", "--json")), &listed))
	expect(t, "the boxes", len(listed), 2)
	expect(t, "a dead box", []any{listed[1].Online, listed[1].ConfigHash, listed[1].Bundle}, []any{false, hash, status.Bundle})
	contains(t, f.fails(f.push(f.relay("2"))...), "not confirmed: 2 offline")
	contains(t, f.fails(f.push(f.relay("2"), "--all", "--timeout", "100ms")...), "2 no answer")
}

// withEverything is a bundle with a model, a large table, a script and a rule test.
func (f *fleet) withEverything() files {
	var table strings.Builder
	table.WriteString("n,code\n")
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 10_000 {
		fmt.Fprintf(&table, "%d,c%x\n", n, random.Uint64())
	}
	bundle := f.relay("1")
	bundle["gateway.yaml"] = "aggregates: {largest_step: scripts/step.js}\n" + strings.Replace(bundle["gateway.yaml"], "pipelines:\n", `pipelines:
  risk:
    from: line
    steps:
      - lookup: {file: tables/codes.csv, by: n}
      - rolling: {events: 2, set: {jump: largest_step(n)}}
      - model: {file: failure.h5, inputs: [n, n, n], as: risk}
    to: out
`, 1)
	root := servers.Root(f.t)
	maps.Copy(bundle, files{
		"tables/codes.csv": table.String(), "empty.txt": "",
		"failure.h5":            read(f.t, root, "internal/demo/failure.h5"),
		"scripts/step.js":       read(f.t, root, "test/cases/script-aggregate/largest_step.js"),
		"line.jsonl":            `{"time":"2026-01-01T00:00:00Z","n":1}`,
		"marked.expected.jsonl": `{"time":"2026-01-01T00:00:00Z","n":1,"mark":1}`,
	})
	bundle["gateway.yaml"] = strings.Replace(bundle["gateway.yaml"], "topics: [in]", "topics: [in], time: time", 1)
	return bundle
}

func (f *fleet) chunksPublished() (topics []string) {
	for _, m := range f.heard.Messages() {
		if strings.Contains(m.Topic, "/chunks/") && m.Payload != "" {
			topics = append(topics, m.Topic)
		}
	}
	return topics
}

func TestLargeFilesTravelOnceAndInChunks(t *testing.T) {
	f := newFleet(t, "max_packet_size 3000", "log_type subscribe")
	a, b := f.startBox("a"), f.startBox("b", "version: 3.1.1")
	bundle := f.withEverything()
	f.succeeds(f.push(bundle)...)
	a.runs(bundle)
	b.runs(bundle)
	a.emits(`{"time":"2026-01-01T00:00:00Z","n":5}`, `"risk":`)
	published, fetched := len(f.chunksPublished()), strings.Count(f.broker.Log(), "/chunks/")
	if published < 80 {
		t.Fatalf("only %d chunks", published)
	}

	bundle["gateway.yaml"] = strings.Replace(bundle["gateway.yaml"], "tables/codes.csv", "moved.csv", 1)
	bundle["moved.csv"] = bundle["tables/codes.csv"]
	delete(bundle, "tables/codes.csv")
	f.succeeds(f.push(bundle)...)
	a.runs(bundle)
	b.runs(bundle)
	expect(t, "chunks published again", len(f.chunksPublished())-published, 1)
	expect(t, "chunks fetched again", strings.Count(f.broker.Log(), "/chunks/")-fetched, 2)
	expect(t, "the old table is there", a.has("tables/codes.csv"), false)

	// A new box finds one chunk altered, and waits for the right one.
	altered := remote.Group("presses").Topic(remote.ChunksTopic, config.Hash([]byte(bundle["scripts/step.js"])))
	f.broker.PublishRetained(altered, strings.Replace(bundle["scripts/step.js"], "max", "min", 1))
	c := f.startBox("c")
	contains(t, c.awaitOutcome(remote.Incomplete).Reason, "scripts/step.js", altered)
	expect(t, "the script is there", c.has("scripts/step.js"), false)
	contains(t, f.succeeds(f.push(bundle)...), "c: incomplete", "c: applied", "a: applied: the box already ran these files")
	c.runs(bundle)
}

func TestALargeFileIsNeverHeldInMemory(t *testing.T) {
	t.Parallel()
	const size = 60e6
	f := atDesk(t, servers.StartMosquitto(t))
	a := f.newBox("a", "max_bundle: 64MB")
	a.WriteFile("model.bin", strings.Repeat("old", size/3))
	a.Start()
	a.Await(func(engine.Status) error { return nil })
	before := a.Usage().PeakRSS
	model := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(model)
	f.succeeds(f.push(files{"gateway.yaml": anyPort, "model.bin": string(model)}, "--all")...)
	expect(t, "the file has arrived", a.file("model.bin") == string(model), true)
	after := a.Usage().PeakRSS
	if t.Logf("peak memory: %d MB before, %d MB after", before/1e6, after/1e6); after-before > size/2 {
		t.Error("that is too much")
	}
}

func TestRollbackSkipsAFirstStageThatNobodyConfirmed(t *testing.T) {
	f := newFleet(t)
	a, first := f.startBox("a"), f.relay("1")
	f.succeeds(f.push(first)...)
	a.Signal(syscall.SIGSTOP)
	contains(t, f.fails(f.push(f.relay("2"), "--canary", "1", "--timeout", "100ms")...), "no answer")
	a.Signal(syscall.SIGCONT)
	f.succeeds(f.push(f.relay("3"))...)
	f.succeeds("rollback", "--group", "presses", "--trial", "0s")
	a.runs(first)
}

func TestABrokerThatDoesNotNameItsLimit(t *testing.T) {
	f := newFleet(t, "message_size_limit 10000")
	a, bundle := f.startBox("a"), f.withEverything()
	f.succeeds(f.push(bundle)...)
	a.runs(bundle)
	contains(t, f.succeeds(f.push(bundle)...), "Sent 0 B")
}

func TestMistakesAndFailingTestsChangeNothing(t *testing.T) {
	f := newFleet(t)
	a := f.startBox("a", "secrets: {HIDDEN: 987654}")
	good := f.withEverything()
	f.succeeds(f.push(good)...)
	versions := len(a.history())

	edited := func(old, replacement string, more files) files {
		bundle := maps.Clone(good)
		bundle["gateway.yaml"] = strings.Replace(bundle["gateway.yaml"], old, replacement, 1)
		bundle["scripts/step.js"] += "// edited\n"
		maps.Copy(bundle, more)
		return bundle
	}
	withoutModel := edited("", "", nil)
	delete(withoutModel, "failure.h5")
	for want, bundle := range map[string]files{
		`unknown step "lokup"`:        edited("lookup", "lokup", nil),
		"UNSET is not set":            edited(`mark: "1"`, `mark: "${UNSET}"`, nil),
		"there is no file failure.h5": withoutModel,
		`"mark":***`:                  edited(`mark: "1"`, `mark: "${HIDDEN}"`, nil),
		"a rule test fails: tests/x/s.expected.jsonl": edited("", "", files{
			"tests/x/gateway.yaml": "sources: {s: {type: heartbeat}}\npipelines: {p: {from: s, steps: [limit: {events: 1}]}}", "tests/x/s.expected.jsonl": "",
		}),
		"belongs to the box": edited("sinks:\n", "sinks:\n  key: {type: file, path: keys/other.pub, format: csv}\n", nil),
		"broker.yaml:1:":     edited("", "", files{"broker.yaml": "uri: nowhere"}),
	} {
		contains(t, f.fails(f.push(bundle, "--no-check")...), "a: failed", want)
		a.runs(good)
	}
	expect(t, "versions", len(a.history()), versions)
	expect(t, "a failed bundle's file is there", a.has("tests/x/gateway.yaml") || a.has("broker.yaml"), false)

	output := f.fails(f.push(edited("lookup", "lokup", nil))...)
	if contains(t, output, `did you mean "lookup"`); strings.Contains(output, "Sent") {
		t.Errorf("a plain mistake was sent:\n%s", output)
	}
}

func TestABoxThatCannotStartIsMendedRemotely(t *testing.T) {
	f := newFleet(t)
	a := f.newBox("a")
	a.WriteFile("gateway.yaml", anyPort+"sources: {line: {type: mqqt}}")
	a.boot()
	contains(t, f.succeeds("status"), "nothing is being collected", "mqqt")
	f.succeeds(f.push(f.relay("1"))...)
	a.emits(`{"n":1}`, `"mark":1`)
}

func TestDiffDriftAndRollback(t *testing.T) {
	f := newFleet(t)
	a, b := f.startBox("a"), f.startBox("b")
	first, second := f.relay("1"), f.relay("2")
	first["table.csv"], second["model.bin"] = "n\n1\n", "\x00"
	f.succeeds(f.push(first)...)
	contains(t, f.fails("rollback", "--group", "presses"), "no earlier bundle")
	contains(t, f.succeeds("diff", f.folder(first), "--group", "presses", "--exit-code"), "No differences")
	contains(t, f.fails("diff", f.folder(second), "--box", "a", "--exit-code"), `+  marked: {from: line, steps: [set: {mark: "2"}]`, "removed table.csv", "new model.bin")
	f.fails(f.push(f.relay("${UNSET}"))...)
	f.succeeds(f.push(second)...)
	before := a.runs(second).Bundle

	local := f.relay("99")
	a.WriteFile("gateway.yaml", local["gateway.yaml"])
	a.Signal(syscall.SIGHUP)
	a.emits(`{"n":1}`, `"mark":99`)
	a.Kill()
	a.boot()
	a.caughtUp()
	expect(t, "drift", a.runs(local).Drift, []string{"gateway.yaml"})
	contains(t, f.succeeds("status"), "drifted", "a: changed on the box: gateway.yaml")
	contains(t, f.succeeds("diff", f.folder(second), "--group", "presses"), "a has local changes")

	contains(t, f.succeeds("history", "--group", "presses"), "(failed)", fmt.Sprint(before))
	contains(t, f.succeeds("rollback", "--group", "presses", "--trial", "0s"), "2 applied")
	for _, box := range []*box{a, b} {
		if status := box.runs(first); status.Bundle <= before || len(status.Drift) > 0 || box.has("model.bin") {
			t.Errorf("after the rollback: %+v", status)
		}
	}
	f.succeeds("rollback", "--box", "b", "--to", fmt.Sprint(before), "--trial", "0s")
	b.runs(second)
	a.runs(first)

	f.succeeds("keygen", "bob")
	contains(t, f.fails("rollback", "--group", "presses", "--key", "bob.key"), "will not be signed again", "--trust")
	contains(t, f.fails("rollback", "--group", "presses", "--key", "bob.key", "--trust", "ada.pub"), "a: refused", "not trusted")
}

func TestTheBrokerKeepsOnlyTheLastBundles(t *testing.T) {
	f := newFleet(t)
	var hashes []string
	for i := range operator.KeptBundles + 1 {
		text := fmt.Sprintf("%s# %d\n", anyPort, i)
		hashes = append(hashes, config.Hash([]byte(text)))
		contains(t, f.fails(f.push(files{"gateway.yaml": text, "shared.csv": "n\n"})...), "stays on the broker")
	}
	var deleted []string
	servers.Eventually(t, func() error {
		deleted = nil
		for _, m := range f.heard.Messages() {
			if m.Payload == "" {
				deleted = append(deleted, m.Topic)
			}
		}
		if len(deleted) != 2 {
			return fmt.Errorf("deleted %v", deleted)
		}
		return nil
	})
	contains(t, deleted[0], "/history/")
	contains(t, deleted[1], "/chunks/"+hashes[0])
}

func TestFirstBoxesShieldTheRest(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.startBox("a", "variables: {LINE: 1}"), f.startBox("b"), f.startBox("c", "variables: {LINE: 3}")
	good := f.relay("1")
	contains(t, f.succeeds(f.push(good, "--canary", "1")...), "goes to a first", "Done: 1 applied", "Done: 3 applied")
	answers := len(c.results())

	contains(t, f.fails(f.push(f.relay("${LINE}"), "--first", "a,b")...), "a: applied", "b: failed", "the rest of group/presses has not been sent it")
	c.caughtUp()
	expect(t, "answers of the last box", len(c.results()), answers+1)
	c.runs(good)

	staged := slices.DeleteFunc(a.on(remote.Desired), func(payload string) bool { return payload == "" })
	contains(t, c.answer("gateway/c/desired", staged[len(staged)-1]).Reason, "meant for a, b")
	contains(t, f.fails(f.push(good, "--first", "nobody")...), "nobody cannot go first")

	f.succeeds("rollback", "--group", "presses", "--trial", "0s")
	a.runs(good)
	b.runs(good)
}

func TestPushUnderLoadLosesNothing(t *testing.T) {
	f := newFleet(t, "max_queued_messages 0")
	a := f.startBox("a")
	version := func(mark string) files {
		bundle := f.relay(mark)
		bundle["gateway.yaml"] = strings.Replace(bundle["gateway.yaml"], "pipelines:\n", `pipelines:
  total: {from: line, steps: [window: {changes: batch, select: {events: count(), total: sum(n)}}], to: out}
`, 1)
		return bundle
	}
	f.succeeds(f.push(version("0"))...)
	a.emits(`{"batch":0}`, `"mark":0`)
	out := f.broker.Subscribe("out/a")

	loading, stop := context.WithCancel(t.Context())
	defer stop()
	sent := make(chan int, 1)
	go func() {
		p, err := publisher.Dial(f.broker.Addr)
		n := 0
		for ; err == nil && loading.Err() == nil; n++ {
			if err = p.Send("in", fmt.Appendf(nil, `{"batch":1,"n":%d}`, n)); n%20 == 0 {
				err = p.Flush()
				time.Sleep(10 * time.Millisecond)
			}
		}
		if err != nil || p.Close() != nil {
			t.Error("publishing failed: ", err)
		}
		sent <- n
	}()
	out.Await(100)
	f.succeeds(f.push(version("1"))...)
	f.succeeds(f.push(version("2"))...)
	stop()
	count := <-sent
	f.broker.Publish("in", `{"batch":2}`)

	type result struct{ N, Mark, Events, Total *float64 }
	var window result
	seen, marks := map[float64]int{}, map[float64]bool{}
	for taken := 0; window.Total == nil || len(seen) < count; {
		for _, m := range out.Await(taken + 1)[taken:] {
			var r result
			check(t, json.Unmarshal([]byte(m.Payload), &r))
			if taken++; r.Total != nil {
				window = r
			} else if r.N != nil {
				seen[*r.N], marks[*r.Mark] = seen[*r.N]+1, true
			}
		}
	}
	expect(t, "the window", []int64{int64(*window.Events), int64(*window.Total)}, []int64{int64(count), int64(count) * int64(count-1) / 2})
	expect(t, "the most that an event came", slices.Max(slices.Collect(maps.Values(seen))), 1)
	expect(t, "versions that saw events", len(marks), 3)
	expect(t, "connections of the source", strings.Count(a.Log(), "source line: connected"), 1)
}

// Package fleet tests remote configuration, with the built binary at both ends of a real Mosquitto.
package fleet

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gateway/config"
	"gateway/internal/durable"
	"gateway/internal/remote"
	"gateway/internal/signature"
	"gateway/test/servers"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for trials, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const anyPort = "web: {listen: \"127.0.0.1:0\"}\n"

// files is a bundle's content.
type files = map[string]string

// fleet is a broker, and an operator's desk with the key ada.
type fleet struct {
	t      *testing.T
	broker *servers.Mosquitto
	desk   string
	env    []string
	signer signature.Signer
	heard  *servers.Subscriber
}

func newFleet(t *testing.T, brokerConfig ...string) *fleet {
	t.Parallel()
	f := atDesk(t, servers.StartMosquitto(t, brokerConfig...))
	f.heard = f.broker.Subscribe("gateway/#")
	return f
}

func atDesk(t *testing.T, broker *servers.Mosquitto) *fleet {
	f := &fleet{t: t, broker: broker, desk: t.TempDir(), env: []string{"GATEWAY_BROKER=" + broker.URL, "GATEWAY_KEY=ada.key"}}
	f.succeeds("keygen", "ada")
	var err error
	f.signer, err = signature.ReadSigner(filepath.Join(f.desk, "ada.key"), nil)
	check(t, err)
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(content)
}

// start runs `gateway remote`, and returns what waits for its output and exit code.
func (f *fleet) start(args ...string) (wait func() (string, int)) {
	var output strings.Builder
	cmd := exec.CommandContext(f.t.Context(), servers.GatewayBinary(f.t), append([]string{"remote"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = f.desk, append(os.Environ(), f.env...), &output, &output
	check(f.t, cmd.Start())
	return func() (string, int) {
		_ = cmd.Wait()
		return output.String(), cmd.ProcessState.ExitCode()
	}
}

func (f *fleet) exits(want int, wait func() (string, int)) string {
	f.t.Helper()
	output, code := wait()
	if code != want {
		f.t.Fatalf("exit code %d, want %d:\n%s", code, want, output)
	}
	return output
}

func (f *fleet) succeeds(args ...string) string {
	f.t.Helper()
	return f.exits(0, f.start(args...))
}

func (f *fleet) fails(args ...string) string {
	f.t.Helper()
	return f.exits(1, f.start(args...))
}

// folder saves a bundle at the desk.
func (f *fleet) folder(bundle files) string {
	dir := f.t.TempDir()
	for name, content := range bundle {
		check(f.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(f.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// push returns the arguments that send a bundle to the group presses, with a short trial unless more says otherwise.
func (f *fleet) push(bundle files, more ...string) []string {
	args := []string{"push", f.folder(bundle), "--trial", "300ms", "--timeout", "90s"}
	if !slices.Contains(more, "--box") {
		args = append(args, "--group", "presses")
	}
	return append(args, more...)
}

// relay passes on what comes on in, with the field mark, to out/NAME.
func (f *fleet) relay(mark string) files {
	return files{"gateway.yaml": anyPort + fmt.Sprintf(`sources:
  line: {type: mqtt, url: %[1]q, topics: [in]}
pipelines:
  marked: {from: line, steps: [set: {mark: %[2]q}], to: out}
sinks:
  out:
    type: mqtt
    url: %[1]s
    topic: out/{gateway}
`, f.broker.URL, mark)}
}

// withDeadSink is a relay whose sink cannot connect.
func (f *fleet) withDeadSink(mark string) files {
	text := strings.Replace(f.relay(mark)["gateway.yaml"], "url: "+f.broker.URL, "url: tcp://"+servers.FreeAddr(f.t), 1)
	return files{"gateway.yaml": text}
}

// box is a daemon of a fleet.
type box struct {
	*servers.Gateway
	*fleet
	name string
}

// newBox returns a stopped box of the group presses, which trusts ada. Each of more is a line of its remote.yaml.
func (f *fleet) newBox(name string, more ...string) *box {
	b := &box{servers.NewGateway(f.t, anyPort), f, name}
	b.WriteFile("remote.yaml", fmt.Sprintf("name: %s\ngroups: [presses]\nurl: %s\n%s\n", name, f.broker.URL, strings.Join(more, "\n")))
	b.WriteFile("keys/ada.pub", read(f.t, f.desk, "ada.pub"))
	return b
}

func (f *fleet) startBox(name string, more ...string) *box {
	b := f.newBox(name, more...)
	b.boot()
	return b
}

// boot starts the daemon, and waits until it has reported.
func (b *box) boot() {
	b.t.Helper()
	connections, statuses := strings.Count(b.Log(), "remote: connected"), len(b.on(remote.StatusTopic))
	b.Start()
	servers.Eventually(b.t, func() error {
		if strings.Count(b.Log(), "remote: connected") == connections || len(b.on(remote.StatusTopic)) == statuses {
			return fmt.Errorf("%s has not reported", b.name)
		}
		return nil
	})
	b.awaitStatus("online", func(s remote.Status) bool { return s.Online })
}

// on lists the messages so far on one of the box's topics.
func (b *box) on(level string) (payloads []string) {
	for _, m := range b.heard.Messages() {
		if m.Topic == remote.Target(b.name).Topic(level) {
			payloads = append(payloads, m.Payload)
		}
	}
	return payloads
}

func (b *box) awaitStatus(what string, holds func(remote.Status) bool) (status remote.Status) {
	b.t.Helper()
	servers.Eventually(b.t, func() error {
		all := append([]string{"{}"}, b.on(remote.StatusTopic)...)
		status = remote.Status{}
		if check(b.t, json.Unmarshal([]byte(all[len(all)-1]), &status)); !holds(status) {
			return fmt.Errorf("%s is not %s: %s", b.name, what, all[len(all)-1])
		}
		return nil
	})
	return status
}

func (b *box) awaitOutcome(outcome remote.Outcome) remote.Result {
	b.t.Helper()
	return *b.awaitStatus(string(outcome), func(s remote.Status) bool { return s.Change != nil && s.Change.Outcome == outcome }).Change
}

func (b *box) results() (results []remote.Result) {
	for _, payload := range b.on(remote.ResultTopic) {
		var result remote.Result
		check(b.t, json.Unmarshal([]byte(payload), &result))
		results = append(results, result)
	}
	return results
}

// caughtUp returns once the box has dealt with the orders so far, since it has refused a later one.
func (b *box) caughtUp() {
	b.t.Helper()
	contains(b.t, b.answer("gateway/"+b.name+"/update", "nonsense").Reason, "not JSON")
}

// answer publishes a message, and returns the box's next refusal.
func (b *box) answer(topic, payload string) (result remote.Result) {
	b.t.Helper()
	before := len(b.results())
	b.broker.Publish(topic, payload)
	servers.Eventually(b.t, func() error {
		for _, result = range b.results()[before:] {
			if result.Outcome == remote.Refused {
				return nil
			}
		}
		return fmt.Errorf("no refusal among %v", b.results()[before:])
	})
	return result
}

func (b *box) file(name string) string { return read(b.t, filepath.Dir(b.ConfigPath), name) }

func (b *box) has(name string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(b.ConfigPath), name))
	return err == nil
}

// runs waits until the box has a bundle's files, and runs its configuration.
func (b *box) runs(bundle files) remote.Status {
	b.t.Helper()
	status := b.awaitStatus("running the bundle", func(s remote.Status) bool {
		return s.ConfigHash == config.Hash([]byte(bundle["gateway.yaml"])) && (s.Change == nil || s.Change.Outcome.Final())
	})
	for name, content := range bundle {
		if b.file(name) != content {
			b.t.Fatalf("%s differs on %s", name, b.name)
		}
	}
	return status
}

// emits sends events until the box passes one on with the given text.
func (b *box) emits(event, text string) {
	b.t.Helper()
	out := b.broker.Subscribe("out/" + b.name)
	servers.Eventually(b.t, func() error {
		if slices.ContainsFunc(out.Messages(), func(m servers.Message) bool { return strings.Contains(m.Payload, text) }) {
			return nil
		}
		b.broker.Publish("in", event)
		return fmt.Errorf("no %s in %v", text, out.Messages())
	})
}

func (b *box) history() (versions []config.Version) {
	check(b.t, durable.ReadJSON(filepath.Join(b.DataDir, "history", "versions.json"), &versions))
	return versions
}

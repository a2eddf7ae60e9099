package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gateway/internal/remote"
	"gateway/test/manual"
	"gateway/test/servers"
)

// block returns the code block of a page that holds a text, with pairs of replacements made.
func block(t *testing.T, page, text string, replacements ...string) string {
	t.Helper()
	for _, code := range (manual.Page{Text: read(t, servers.Root(t), "docs", page)}).Blocks("sh", "yaml", "json", "text") {
		if strings.Contains(code.Text, text) {
			return strings.NewReplacer(replacements...).Replace(code.Text)
		}
	}
	t.Fatalf("%s has no block with %q", page, text)
	return ""
}

// shell runs a script at the desk, where `gateway remote` takes a short trial.
func (f *fleet) shell(script string) (string, error) {
	path := os.Getenv("PATH")
	for program, debianPackage := range map[string]string{"mosquitto_pub": "mosquitto-clients", "minisign": "minisign"} {
		path = filepath.Dir(servers.Tool(f.t, program, debianPackage)) + ":" + path
	}
	cmd := exec.CommandContext(f.t.Context(), servers.Tool(f.t, "bash", "bash"), "-ec",
		`gateway() { case $2 in push|rollback) "$BINARY" "$@" --trial 300ms;; *) "$BINARY" "$@";; esac; }`+"\n"+script)
	cmd.Dir, cmd.Env = f.desk, append(append(os.Environ(), f.env...), "BINARY="+servers.GatewayBinary(f.t), "PATH="+path)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (f *fleet) script(script string) string {
	f.t.Helper()
	output, err := f.shell(script)
	if err != nil {
		f.t.Fatalf("%v:\n%s", err, output)
	}
	return output
}

func (f *fleet) mosquittoFlags() string {
	return "-h " + strings.Replace(f.broker.Addr, ":", " -p ", 1)
}

func TestByHandWithMinisignAndMosquittoPub(t *testing.T) {
	f := newFleet(t)
	script := block(t, "remote-protocol.md", "minisign -S", "-h broker", f.mosquittoFlags(), "30s", "300ms")
	a := f.newBox("press-7")
	f.script("mv ada.key ours.key; mv ada.pub ours.pub; minisign -G -W -p ada.pub -s ada.key")
	a.WriteFile("keys/ours.pub", read(t, f.desk, "ours.pub"))
	a.WriteFile("keys/ada.pub", read(t, f.desk, "ada.pub"))
	a.boot()
	first := f.relay("1")
	check(t, os.WriteFile(filepath.Join(f.desk, "gateway.yaml"), []byte(first["gateway.yaml"]), 0o600))
	contains(t, f.script(script), `"outcome"`, `"signer":"ada (`)
	a.runs(first)

	// Each program takes the other's keys and signatures.
	f.succeeds(f.push(f.relay("2"), "--box", "press-7")...)
	envelope, err := remote.ParseEnvelope([]byte(a.on(remote.Desired)[1]))
	check(t, err)
	dir := f.folder(files{"order": string(envelope.Signed), "order.minisig": string(envelope.Signature)})
	f.script(fmt.Sprintf("minisign -V -p ada.pub -m %s/order; minisign -S -s ours.key -m order.json; minisign -V -p ours.pub -m order.json", dir))
	f.succeeds("rollback", "--box", "press-7", "--trial", "0s")
	a.runs(first)
}

func TestTheProtocolsExamplesAreItsMessages(t *testing.T) {
	for text, into := range map[string]any{`"outcome": "rolled back"`: &remote.Result{}, `"online": true`: &remote.Status{}} {
		example := block(t, "remote-protocol.md", text)
		check(t, json.Unmarshal([]byte(example), into))
		again, err := json.Marshal(into)
		check(t, err)
		var shown, sent any
		check(t, errors.Join(json.Unmarshal([]byte(example), &shown), json.Unmarshal(again, &sent)))
		expect(t, "the example", shown, sent)
	}
}

func TestWalkThroughUnderTheAccessRules(t *testing.T) {
	t.Parallel()
	const page = "remote.md"
	etc := t.TempDir()
	check(t, os.WriteFile(etc+"/acl", []byte(block(t, page, "pattern read")), 0o600))
	check(t, os.WriteFile(etc+"/passwords", []byte("ada:hers\npress-7:its-own-password\npress-8:another\n"), 0o600))
	check(t, exec.Command(servers.Tool(t, "mosquitto_passwd", "mosquitto"), "-U", etc+"/passwords").Run())
	broker, local := servers.StartMosquitto(t, block(t, page, "acl_file", "/etc/mosquitto", etc)), servers.StartMosquitto(t)
	influx := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	defer influx.Close()
	here := []string{"ssl://broker.example.com:8883", broker.URL, "tcp://localhost:1883", local.URL, "http://influx:8086", influx.URL}

	f := &fleet{t: t, broker: broker, desk: t.TempDir(), env: []string{"GATEWAY_BROKER_USERNAME=ada", "GATEWAY_BROKER_PASSWORD=hers"}}
	f.script(block(t, page, "keygen"))
	a := f.newBox("press-7")
	settings := a.WriteFile("remote.yaml", block(t, page, "groups:", here...))
	contains(t, f.script("gateway check "+settings), "is fine")
	a.Start()
	servers.Eventually(t, func() error {
		if output := f.succeeds("status", "--broker", broker.URL); !strings.Contains(output, "press-7") {
			return errors.New(output)
		}
		return nil
	})
	bundle := anyPort + block(t, page, "overheating:", here...)
	check(t, os.Symlink(f.folder(files{"gateway.yaml": bundle}), filepath.Join(f.desk, "presses")))
	contains(t, f.script(block(t, page, "--canary 1 -m", here...)), "new gateway.yaml", "goes to press-7 first", "press-7: applied", "healthy")

	f.env = append(f.env, "GATEWAY_BROKER="+broker.URL, "GATEWAY_KEY=ada.key")
	f.succeeds(f.push(files{"gateway.yaml": anyPort}, "--box", "press-7")...)
	f.succeeds(f.push(files{"gateway.yaml": anyPort})...)
	contains(t, f.script(block(t, page, "remote rollback")), "Watch for overheating", "press-7: applied")
	expect(t, "the configuration", a.file("gateway.yaml"), bundle)
	output, _ := f.shell(block(t, page, "remote update", "https://files.example.com", influx.URL))
	contains(t, output, "press-7: failed", "does not run on the appliance")

	login := f.mosquittoFlags() + " -V 5 -q 1 -u press-8 -P another"
	for topic, allowed := range map[string]bool{
		"press-8/status": true, "press-7/status": false, "press-7/result": false, "press-8/desired": false, "group/presses/desired": false,
	} {
		output, _ := f.shell(fmt.Sprintf("mosquitto_pub %s -t gateway/%s -m x", login, topic))
		expect(t, "press-8 may write "+topic, !strings.Contains(output, "Not authorized"), allowed)
	}
	output, _ = f.shell("mosquitto_sub " + login + " -t 'gateway/#' -v -W 1")
	expect(t, "what press-8 can read", strings.TrimSpace(output), "Timed out")

	a.WriteFile("remote.yaml", strings.Replace(a.file("remote.yaml"), "secrets: {", "secrets: {BROKER_USER: press-7, BROKER_PASSWORD: its-own-password, ", 1))
	f.succeeds(f.push(files{"gateway.yaml": anyPort, "broker.yaml": block(t, page, "new.example.com", "ssl://new.example.com:8883", local.URL)}, "--all")...)
}

package appliance

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/internal/web"
	"gateway/internal/web/access"
	"gateway/packaging/qemu"
	"gateway/test/servers"
	"gateway/test/servers/process"
)

// patience is for an emulated box on a busy machine.
const patience = 20 * time.Minute

// guest is a box in QEMU, as its owner sees it: a card, a console and a page.
type guest struct {
	artefacts
	machine qemu.Machine
	// cable is the other end of the second port's.
	cable   *net.UDPConn
	console string
	run     *process.Process
	// read is how much of the console has been dealt with.
	read               int
	browser            *http.Client
	token, certificate string
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

func newGuest(t *testing.T, a artefacts, reach map[int]int) *guest {
	dir := t.TempDir()
	g := &guest{artefacts: a, console: filepath.Join(dir, "console.log")}
	t.Log("the console is in", g.console)
	g.cable = get(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	g.machine = qemu.Machine{Arch: a.arch, Card: qemu.Card(filepath.Join(dir, "card.img")), Page: portOf(servers.FreeAddr(t)), Reach: reach, More: []string{
		"-netdev", fmt.Sprintf("socket,id=machines,udp=%v,localaddr=127.0.0.1:0", g.cable.LocalAddr()),
		"-device", "virtio-net-pci,netdev=machines,romfile=,mac=" + machinePortMAC,
	}}
	must(t, g.machine.Card.Flash(a.image))
	g.browser = &http.Client{
		Timeout: 3 * time.Minute, Jar: get(cookiejar.New(nil))(t), Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(func() {
		if g.cable.Close(); g.run != nil {
			if g.run.Kill(); t.Failed() {
				t.Log("the end of the console:\n" + g.run.LogTail())
			}
		}
	})
	return g
}

func (g *guest) drop(t *testing.T, files map[string]string) {
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	must(t, g.machine.Card.Drop(dir))
}

// powerOn returns the first status that shows the gateway running, with an address from DHCP.
func (g *guest) powerOn(t *testing.T) string {
	t.Helper()
	g.run = get(process.Start(g.machine.Command(), g.console))(t)
	return g.awaitRunning(t)
}

func (g *guest) awaitRunning(t *testing.T) string {
	t.Helper()
	return g.awaitConsole(t, `Gateway +\S+ is running.*\n(.+\n)*.*https://10\.0\.2\.15:8080\n(.+\n)*System .*\n.*\n`)
}

func (g *guest) pullThePlug() {
	g.run.Kill()
	g.read = len(g.consoleText())
}

func (g *guest) consoleText() string { return strings.ReplaceAll(g.run.Log(), "\r", "") }

// awaitConsole returns the next match.
func (g *guest) awaitConsole(t *testing.T, pattern string) (match string) {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	g.await(t, func() error {
		text := g.consoleText()[g.read:]
		at := expression.FindStringIndex(text)
		if at == nil {
			return fmt.Errorf("the console has not shown %s", pattern)
		}
		match, g.read = text[at[0]:at[1]], g.read+at[1]
		return nil
	})
	return match
}

func (g *guest) await(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || !g.run.Running() {
			t.Fatal(err)
		}
	}
}

func (g *guest) address() string { return fmt.Sprint("127.0.0.1:", g.machine.Page) }

// request returns the status of the answer, and decodes that into out.
func (g *guest) request(t *testing.T, method, path string, in, out any) int {
	t.Helper()
	request := get(http.NewRequest(method, "https://"+g.address()+path, bytes.NewReader(get(json.Marshal(in))(t))))(t)
	response, err := g.browser.Do(request)
	must(t, err)
	defer response.Body.Close()
	if g.certificate = web.Fingerprint(response.TLS.PeerCertificates[0].Raw); out != nil {
		must(t, json.NewDecoder(response.Body).Decode(out))
	}
	return response.StatusCode
}

// logIn also makes a token, which outlasts restarts.
func (g *guest) logIn(t *testing.T, credentials access.Credentials) {
	t.Helper()
	if code := g.request(t, http.MethodPost, "/api/login", credentials, nil); code != http.StatusOK {
		t.Fatalf("the login answers %d", code)
	}
	var token access.Token
	g.request(t, http.MethodPost, "/api/tokens", map[string]string{"name": "test"}, &token)
	g.token = token.Secret
}

func (g *guest) api() *web.Box {
	return &web.Box{Address: g.address(), Certificate: g.certificate, Token: g.token}
}

func (g *guest) awaitStatus(t *testing.T, check func(engine.Status) error) (status engine.Status) {
	t.Helper()
	g.await(t, func() error {
		status = engine.Status{}
		if err := g.api().Get(t.Context(), "/api/status", &status); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// install runs `gateway update install` on the host. With a password, it does not use the token.
func (g *guest) install(path, password string) (string, error) {
	cmd := exec.Command(g.gateway, "update", "install", path, "--box", g.address(), "--certificate", g.certificate)
	if cmd.Stdin = strings.NewReader(password); password == "" {
		cmd.Env = append(os.Environ(), "GATEWAY_TOKEN="+g.token)
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// cardHolds searches the bytes of the FAT partition, deleted files included.
func (g *guest) cardHolds(t *testing.T, secret string) bool {
	card := get(os.Open(string(g.machine.Card)))(t)
	defer card.Close()
	return bytes.Contains(get(io.ReadAll(io.LimitReader(card, 32<<20)))(t), []byte(secret))
}

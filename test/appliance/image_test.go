package appliance

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/internal/web/access"
	"gateway/packaging/image"
	"gateway/packaging/qemu"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

const (
	password = "correct horse battery"
	// The topic comes from secrets.env, and has all that systemd or a shell might change.
	secretTopic = `results/"it's"/$HOME\n`

	configuration = `sources:
  line: {type: mqtt, url: "tcp://10.0.2.100:1883", topics: [line]}
pipelines:
  scored:
    from: line
    steps:
      - filter: number == 1
      - model: {file: models/failure.h5, inputs: [temperature, pressure, mass_flow], as: risk}
    to: [screen]
  counted:
    from: line
    steps:
      - rolling: {set: {counted: count()}}
    to: [archive]
sinks:
  screen:
    type: mqtt
    url: tcp://10.0.2.100:1883
    topic: ${TOPIC}
  archive: {type: mqtt, url: "tcp://10.0.2.100:1884", topic: archive}
`
	settings = `trial: 5s
ports:
  - port: ` + machinePortMAC + `
    address: 192.168.50.2/24
`
)

// plant is a box between a broker that is always there, and an uplink that is dead until the end.
type plant struct {
	*guest
	broker, uplink *servers.Mosquitto
	archive        *servers.Subscriber
	// sent counts the readings, which are numbered from 1.
	sent     int
	identity string
}

func TestImage(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			if need(t); arch != "amd64" && !full() {
				t.Skip("only with -release full")
			}
			need(t, image.Needs.Check(), qemu.Check(arch))
			t.Parallel()
			p := &plant{broker: servers.StartMosquitto(t, "max_queued_messages 0"), uplink: servers.StartMosquitto(t, "max_queued_messages 0")}
			p.archive = p.uplink.Subscribe("archive")
			p.uplink.Stop()
			a := buildArtefacts(t, arch)
			files := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(a.unbootable))))
			defer files.Close()
			p.guest = newGuest(t, a, map[int]int{1883: portOf(p.broker.Addr), 1884: portOf(p.uplink.Addr), 8000: portOf(files.Listener.Addr().String())})
			for _, step := range []struct {
				name  string
				run   func(*testing.T)
				short bool
			}{
				{"a dropped-in configuration runs", p.firstBoot, true},
				{"the page asks for its password", p.asksForPassword, true},
				{"it answers to its name on the second port", p.answersToName, true},
				{"a wrongly signed update is refused", p.refusesStranger, true},
				{"the power fails during an update", p.cutDuringUpdate, true},
				{"a good update is kept", p.keepsGoodUpdate, true},
				{"the system is locked down", p.isLockedDown, true},
				{"an update that crashes falls back", p.fallsBackFromCrash, true},
				{"a remote order for one that cannot boot falls back", p.fallsBackFromNoise, false},
				{"the power fails ten times under load", p.cutTenTimes, false},
				{"every event arrives, counted once", p.deliversAll, true},
				{"a factory reset erases everything", p.resets, false},
			} {
				if (step.short || full()) && !t.Run(step.name, step.run) {
					return
				}
			}
		})
	}
}

func field(status, pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(status); match != nil {
		return match[1]
	}
	return ""
}

func identityIn(status string) string { return field(status, `, id (\w{32})`) }

func (p *plant) firstBoot(t *testing.T) {
	p.drop(t, map[string]string{
		"gateway.yaml": strings.ReplaceAll(configuration, "\n", "\r\n"), "box.yaml": settings, "password.txt": password + "\r\n", "secrets.env": "TOPIC=" + secretTopic,
		"models/failure.h5": string(get(os.ReadFile(filepath.Join(servers.Root(t), "internal/demo/failure.h5")))(t)),
		"remote.yaml":       "name: press-7\nurl: tcp://10.0.2.100:1883\n",
		"ops.pub":           string(get(os.ReadFile(filepath.Join(p.keyDir, "ops.pub")))(t)),
	})
	status := p.powerOn(t)
	p.identity = identityIn(status)
	if contains(t, status, "press-7 is running\n", "https://press-7.local:8080", "version 1.0.0 in slot a"); t.Failed() {
		return
	}
	p.logIn(t, access.Credentials{Password: password})
	running := p.awaitStatus(t, sourceIsUp)
	if running.Disk.Quota < qemu.CardSize/3 {
		t.Errorf("the buffer has only %d bytes, so the data partition has not grown", running.Disk.Quota)
	}
	results := p.broker.Subscribe("results/#")
	must(t, p.send(1))
	result := results.Await(1)[0]
	var values struct{ Risk *float64 }
	if json.Unmarshal([]byte(result.Payload), &values) != nil || values.Risk == nil || result.Topic != secretTopic {
		t.Errorf("the first result is %+v", result)
	}

	files := get(p.machine.Card.List())(t)
	if slices.Sort(files); !slices.Equal(files, []string{"README.txt", "box.yaml", "status.txt"}) {
		t.Errorf("the card holds %q", files)
	}
	if p.cardHolds(t, password) || p.cardHolds(t, secretTopic) || !p.cardHolds(t, settings) {
		t.Error("the card's bytes should hold the settings, and no secret")
	}
	contains(t, get(p.machine.Card.Read("status.txt"))(t), "https://10.0.2.15:8080", p.certificate, "Trusted key  ops")
}

func sourceIsUp(status engine.Status) error {
	if !status.Sources[0].Connected {
		return fmt.Errorf("the source is down: %v", status.Warnings)
	}
	return nil
}

func (p *plant) asksForPassword(t *testing.T) {
	p.request(t, http.MethodPost, "/api/logout", nil, nil)
	for path, want := range map[string]int{"GET /": http.StatusSeeOther, "GET /api/status": http.StatusUnauthorized, "PUT /api/update": http.StatusUnauthorized} {
		method, path, _ := strings.Cut(path, " ")
		if got := p.request(t, method, path, nil, nil); got != want {
			t.Errorf("a stranger's %s %s gets %d", method, path, got)
		}
	}
	if got := p.request(t, http.MethodPost, "/api/login", access.Credentials{Password: "not the password"}, nil); got != http.StatusUnauthorized {
		t.Errorf("a wrong password gets %d", got)
	}
}

func (p *plant) answersToName(t *testing.T) {
	if address := p.resolve(t, "press-7.local"); address.String() != "192.168.50.2" {
		t.Errorf("the name leads to %v", address)
	}
}

func (p *plant) refusesStranger(t *testing.T) {
	output, err := p.install(p.stranger, "")
	if contains(t, output, "signed with a key that is not trusted"); err == nil {
		t.Error("the command has succeeded")
	}
	if system := get(p.api().System(t.Context()))(t); system.Last != nil {
		t.Errorf("the box has taken it: %s", system.Words)
	}
}

// send returns once the broker has more readings.
func (p *plant) send(count int) error {
	sender, err := publisher.Dial(p.broker.Addr)
	for ; err == nil && count > 0; count-- {
		p.sent++
		err = sender.Send("line", fmt.Appendf(nil, `{"number": %d, "temperature": 80, "pressure": 150, "mass_flow": 2}`, p.sent))
	}
	if err != nil {
		return err
	}
	return sender.Close()
}

// underLoad calls during while readings stream in, once the box has taken enough of them to have acknowledged some.
func (p *plant) underLoad(t *testing.T, during func()) {
	enough := uint64(p.sent + 200)
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for err == nil {
			select {
			case <-stop:
				stopped <- nil
				return
			case <-time.After(100 * time.Millisecond):
				err = p.send(5)
			}
		}
		<-stop
		stopped <- err
	}()
	defer func() { close(stop); must(t, <-stopped) }()
	p.awaitStatus(t, func(status engine.Status) error {
		if received := status.Sources[0].Counts[ledger.Received]; received < enough {
			return fmt.Errorf("the box has received %d of %d readings", received, enough)
		}
		return nil
	})
	during()
}

type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) { f(); return 0, io.ErrClosedPipe }

func (p *plant) cutDuringUpdate(t *testing.T) {
	file := get(os.Open(p.good))(t)
	defer file.Close()
	// This is more than the sockets on the way can hold, so the slot is being written.
	const part = 24 << 20
	p.underLoad(t, func() {
		if _, err := p.api().Install(t.Context(), io.MultiReader(io.LimitReader(file, part), readerFunc(p.pullThePlug))); err == nil || p.run.Running() {
			t.Fatalf("the upload has ended before the power cut: %v", err)
		}
	})
	contains(t, p.powerOn(t), "version 1.0.0 in slot a, id "+p.identity, "No update has been installed")
}

func (p *plant) keepsGoodUpdate(t *testing.T) {
	output, err := p.install(p.good, password)
	if contains(t, output, "Version 1.0.1 passed its trial"); err != nil {
		t.Fatal(err)
	}
	contains(t, p.awaitConsole(t, `System .*\n +Version 1.0.1 passed`), "version 1.0.1 in slot b, id "+p.identity)
}

func (p *plant) isLockedDown(t *testing.T) {
	p.read = 0
	seen := p.awaitConsole(t, `(?s)Uid:.*?probed\n`)
	contains(t, seen, "Uid:\t900", "Groups:\t20 900 905 906 907", "CapEff:\t0000000000000400", "NoNewPrivs:\t1", "Seccomp:\t2", "WatchdogUSec=2min",
		"/written: Read-only file system", "watchdog0/state:active", `GATEWAY_BUFFER_FORMAT="1"`, ":::8080")
	// Beside the page, only mDNS and the DHCP client have a port on the network.
	for _, match := range regexp.MustCompile(`(?m)^(?:tcp|udp) +\d+ +\d+ (\S+)`).FindAllStringSubmatch(seen, -1) {
		if !regexp.MustCompile(`^127\.|:(8080|5353|68)$`).MatchString(match[1]) {
			t.Errorf("%s is open", match[1])
		}
	}
}

func (p *plant) hasFallenBack(t *testing.T, output string, err error, reason string) {
	if contains(t, output, reason); err == nil {
		t.Error("the command has succeeded")
	}
	if system := get(p.api().System(t.Context()))(t); system.Version != "1.0.1" || system.Slot != "b" || system.OnTrial {
		t.Errorf("the box runs %+v", system)
	}
}

func (p *plant) fallsBackFromCrash(t *testing.T) {
	output, err := p.install(p.crashing, "")
	p.hasFallenBack(t, output, err, "fell back from version 1.0.2, because the gateway failed (exit-code 3)")
}

func (p *plant) fallsBackFromNoise(t *testing.T) {
	// After a restart the page may answer before the box has reached the broker.
	status := p.broker.Subscribe("gateway/press-7/status")
	p.await(t, func() error {
		if seen := status.Messages(); len(seen) == 0 || !strings.Contains(seen[len(seen)-1].Payload, `"online":true`) {
			return fmt.Errorf("the box is not online: %v", seen)
		}
		return nil
	})
	output, err := exec.Command(p.gateway, "remote", "update", "http://"+qemu.Host+":8000/"+filepath.Base(p.unbootable),
		"--broker", p.broker.URL, "--box", "press-7", "--key", filepath.Join(p.keyDir, "ops.key")).CombinedOutput()
	p.hasFallenBack(t, string(output), err, "it did not start")
}

func (p *plant) cutTenTimes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		p.underLoad(t, func() {
			time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
			p.pullThePlug()
		})
		contains(t, p.powerOn(t), "version 1.0.1 in slot b, id "+p.identity)
	}
}

func (p *plant) deliversAll(t *testing.T) {
	p.uplink.Start()
	p.await(t, func() error {
		arrived := map[int]bool{}
		for _, message := range p.archive.Messages() {
			var values struct{ Number, Counted int }
			if err := json.Unmarshal([]byte(message.Payload), &values); err != nil || values.Counted != values.Number {
				t.Fatalf("a reading was lost or counted twice before %s (%v)", message.Payload, err)
			}
			arrived[values.Number] = true
		}
		if len(arrived) != p.sent {
			return fmt.Errorf("%d of %d readings have arrived", len(arrived), p.sent)
		}
		return nil
	})
	t.Log(p.sent, "readings have arrived")
}

func (p *plant) resets(t *testing.T) {
	p.pullThePlug()
	p.drop(t, map[string]string{"Factory-Reset.txt": "", "box.yaml": "ports:\n  - port: eth1\n    addr: 192.168.50.2/24\n", "gateway.yaml": "source: {}\n"})
	p.machine.More = append(p.machine.More, "-rtc", "base=2001-01-01")
	status := p.powerOn(t)
	contains(t, status, "https://gateway.local:8080", "version 1.0.1 in slot b")
	// Without a screen, the code is read from the card of a box that is off.
	p.pullThePlug()
	written := get(p.machine.Card.Read("status.txt"))(t)
	code := field(status, `Set-up code +(\S+)`)
	contains(t, written, "Set-up code  "+code, `box.yaml:3:5: unknown setting "addr"`, `gateway.yaml:1:1: unknown setting "source"`)
	if identityIn(status) == p.identity || strings.Contains(written, p.certificate) || strings.Contains(written, "Trusted key") {
		t.Errorf("the box has kept something:\n%s", written)
	}
	p.powerOn(t)
	p.logIn(t, access.Credentials{Code: code, Password: "another password"})
	p.awaitStatus(t, func(status engine.Status) error {
		if len(status.Sources) > 0 || !slices.ContainsFunc(status.Warnings, func(w health.Warning) bool { return w.Code == "clock not set" }) {
			t.Fatalf("the box should have no sources, and know that its clock is not set: %+v", status)
		}
		return nil
	})
}

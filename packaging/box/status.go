package main

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"gateway/internal/appliance"
	"gateway/internal/signature"
)

// status is what the box tells the person in front of it.
type status struct {
	hostname, id string
	report       *appliance.Report
	crash        string
	state        appliance.State
	ports        []port
	keys         signature.Keys
	mistakes     string
}

type port struct {
	name, mac string
	cable     bool
	addresses []netip.Prefix
}

func (s *server) status() status {
	// What cannot be read is left out.
	mistakes, _ := os.ReadFile(mistakesPath)
	id, _ := os.ReadFile("/etc/machine-id")
	now := status{ports: ports(), mistakes: string(mistakes), id: strings.TrimSpace(string(id))}
	now.hostname, _ = os.Hostname()
	now.state, _ = s.slots.State()
	now.keys, _ = signature.LoadKeys(s.slots.KeysDir)
	s.mu.Lock()
	defer s.mu.Unlock()
	now.report, now.crash = s.report, s.crash
	return now
}

func ports() (all []port) {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if len(i.HardwareAddr) == 0 {
			continue
		}
		p := port{name: i.Name, mac: i.HardwareAddr.String(), cable: i.Flags&net.FlagRunning != 0}
		addresses, _ := i.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && (prefix.Addr().Is4() || prefix.Addr().IsGlobalUnicast()) {
				p.addresses = append(p.addresses, prefix)
			}
		}
		all = append(all, p)
	}
	return all
}

// managedPorts counts those that have a driver, and that systemd-networkd has switched on.
func managedPorts() (count int) {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if len(i.HardwareAddr) > 0 && i.Flags&net.FlagUp != 0 {
			count++
		}
	}
	return count
}

func (s status) String() string {
	var text strings.Builder
	row := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(&text, "%-13s%s\n", label, value)
				label = ""
			}
		}
	}
	report := cmp.Or(s.report, &appliance.Report{})
	row("Gateway", s.hostname+" "+s.condition())
	row("Page", s.pages(report.Listen)...)
	row("Set-up code", report.SetupCode)
	row("Certificate", report.Certificate)
	for _, p := range s.ports {
		row(p.name, p.mac+"  "+p.condition())
	}
	row("System", fmt.Sprintf("version %s in slot %s, id %s", s.state.Version, s.state.Slot, s.id), s.state.Words())
	for _, key := range s.keys {
		row("Trusted key", key.String())
	}
	mistakes := slices.DeleteFunc(append([]string{s.mistakes, report.Problem}, report.Mistakes...), func(m string) bool { return m == "" })
	if len(mistakes) > 0 {
		fmt.Fprintf(&text, "\nMistakes\n%s\n", strings.ReplaceAll(strings.Join(mistakes, "\n"), configDir+"/", ""))
	}
	return printable(text.String())
}

func (s status) condition() string {
	switch {
	case s.crash != "":
		return "is restarting, because " + s.crash
	case s.report == nil:
		return "is starting"
	case s.report.Problem != "":
		return "COLLECTS NOTHING, because its configuration has mistakes"
	case s.mistakes != "" || len(s.report.Mistakes) > 0:
		return "is running, but see the mistakes below"
	}
	return "is running"
}

func (s status) pages(listen string) []string {
	host, number, err := net.SplitHostPort(listen)
	switch address, _ := netip.ParseAddr(host); {
	case err != nil:
		return nil
	case address.IsLoopback() || host == "localhost":
		return []string{"closed to the network by web.listen in gateway.yaml"}
	case host != "" && !address.IsUnspecified():
		return []string{"https://" + listen}
	}
	pages := []string{"https://" + s.hostname + ".local:" + number}
	for _, p := range s.ports {
		for _, prefix := range p.addresses {
			pages = append(pages, "https://"+net.JoinHostPort(prefix.Addr().String(), number))
		}
	}
	return pages
}

func (p port) condition() string {
	switch {
	case !p.cable:
		return "no cable"
	case len(p.addresses) == 0:
		return "waiting for an address"
	}
	return strings.Trim(fmt.Sprint(p.addresses), "[]")
}

// printable keeps a file's name or content from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return '?'
		}
		return r
	}, text)
}

// announce writes to the screen and to any serial console, and waits for neither.
func announce(text string) {
	active, _ := os.ReadFile("/sys/class/tty/console/active")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(string(active)), "tty0")))) {
		if console, err := unix.Open("/dev/"+name, unix.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Write(console, []byte(printable(text)))
			unix.Close(console)
		}
	}
}

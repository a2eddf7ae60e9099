package drop

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestSettingsBecomeSystemdFiles(t *testing.T) {
	settings, err := ParseSettings(`ports:
  - {port: ETH0, address: 192.168.1.20/24, router: 192.168.1.1, dns: 192.168.1.2}
  - port: 00-1B-21-AA-BB-CC
    uplink: false
time_servers: [ntp.plant, 192.168.1.3]`)
	r := rig{t: t}
	r.must(err)
	got := settings.SystemdFiles()
	r.says(got["network/20-0.network"], "Name=eth0\n", "Address=192.168.1.20/24\n", "Gateway=192.168.1.1\n", "DNS=192.168.1.2\n")
	r.says(got["network/10-1.network"], "MACAddress=00:1b:21:aa:bb:cc\n", "DHCP=ipv4\n", "UseGateway=false\n", "UseDNS=false\n")
	r.says(got["network/90-others.network"], "UseGateway=true\n", "UseDNS=true\n", "UseNTP=false\n")
	r.says(got["timesyncd.conf.d/box.conf"], "NTP=ntp.plant\nNTP=192.168.1.3\n")
}

func TestMistakesInSettings(t *testing.T) {
	for text, want := range map[string]string{
		"ports:\n- port: eth0\n  address: 192.168.1.20":                 "box.yaml:3:12: address: \"192.168.1.20\" is not an address with its network's size",
		"ports: [{port: LAN1}]":                                         "write eth0, eth1",
		"ports: [{address: 10.0.0.2/24}]":                               `needs "port"`,
		"ports: [{port: eth0}, {port: eth0}]":                           "eth0 stands twice",
		"ports: [{port: eth0, router: 10.0.0.1}]":                       "needs a static address",
		"ports: [{port: eth0, address: 10.0.0.2/24, router: 10.0.1.1}]": "not in the network of 10.0.0.2/24",
		"ports: [{port: eth0, dns: \"fe80::1%a\\nb\"}]":                 "not an address",
		"time_servers: \"a\\n[Network]\"":                               "not a host name",
		"just words":                                                    "box.yaml takes a mapping",
	} {
		if _, err := ParseSettings(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestTheManualsExamplesAreRight(t *testing.T) {
	for _, path := range []string{"../../../docs/appliance.md", "../../image/boot/README.txt"} {
		text, err := os.ReadFile(path)
		settings, mistakes := ParseSettings(regexp.MustCompile("(?ms)^ports:[^`]*").FindString(string(text)))
		if err != nil || mistakes != nil || len(settings.Ports) < 2 {
			t.Errorf("%s: %v %v %+v", path, err, mistakes, settings)
		}
	}
}

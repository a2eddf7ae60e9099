package drop

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"gateway/internal/spec"
)

// Settings are those of box.yaml.
type Settings struct {
	Ports       []Port        `setting:"ports" doc:"The network ports that do not simply use DHCP."`
	TimeServers []Host        `setting:"time_servers" doc:"NTP servers, in place of those of DHCP and Debian."`
	Trial       time.Duration `setting:"trial" default:"1m" doc:"How long an update must run healthily to be kept."`
}

// Port is the settings of one network port.
type Port struct {
	Port    PortName `setting:"port,required" doc:"its name, such as eth0, or its MAC address."`
	Address Prefix   `setting:"address" doc:"A static address. Without one the port uses DHCP."`
	Router  IP       `setting:"router" doc:"The way to other networks, with a static address."`
	DNS     []IP     `setting:"dns" doc:"Name servers."`
	Uplink  bool     `setting:"uplink" default:"true" doc:"False ignores the router and the servers that DHCP offers, as on a machine network."`
}

// PortName is the name or the MAC address of a port.
type PortName string

var (
	portShape = regexp.MustCompile(`^(eth|usb)\d+$`)
	hostShape = regexp.MustCompile(`^[A-Za-z0-9:][A-Za-z0-9.:_-]*$`)
)

// UnmarshalText takes a MAC address in any usual spelling.
func (p *PortName) UnmarshalText(text []byte) error {
	*p = PortName(strings.ToLower(string(text)))
	if mac, err := net.ParseMAC(string(text)); err == nil {
		*p = PortName(mac.String())
	} else if !portShape.MatchString(string(*p)) {
		return fmt.Errorf("%q is no port; write eth0, eth1 and so on, or a MAC address from %s", text, StatusFile)
	}
	return nil
}

func (p PortName) isMAC() bool { return strings.Contains(string(p), ":") }

// Host is a name or an address.
type Host string

// UnmarshalText checks its shape.
func (h *Host) UnmarshalText(text []byte) error {
	if *h = Host(text); !hostShape.Match(text) {
		return fmt.Errorf("%q is not a host name or an address; write several as [one, other]", text)
	}
	return nil
}

// IP is an address.
type IP struct{ netip.Addr }

// UnmarshalText parses it.
func (ip *IP) UnmarshalText(text []byte) (err error) {
	if ip.Addr, err = netip.ParseAddr(string(text)); err != nil || ip.Zone() != "" {
		return fmt.Errorf("%q is not an address like 192.168.1.1; write several as [one, other]", text)
	}
	return nil
}

// Prefix is an address with the size of its network.
type Prefix struct{ netip.Prefix }

// UnmarshalText parses it.
func (p *Prefix) UnmarshalText(text []byte) (err error) {
	if p.Prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not an address with its network's size; write it like 192.168.1.20/24, where /24 is the mask 255.255.255.0", text)
	}
	return nil
}

// ParseSettings reads box.yaml. An empty text gives the defaults.
func ParseSettings(text string) (settings Settings, err error) {
	root, mistakes := spec.Parse([]byte(text), nil)
	if root != nil {
		root.Key = &spec.Node{Text: SettingsFile}
		if mistakes = append(mistakes, spec.Decode(root, "", &settings)...); len(mistakes) == 0 {
			mistakes = root.Locate(settings.check())
		}
	}
	for _, mistake := range mistakes {
		err = errors.Join(err, fmt.Errorf("%s:%w", SettingsFile, mistake))
	}
	return settings, err
}

func (s Settings) check() error {
	var errs []error
	seen := map[PortName]bool{}
	for i, p := range s.Ports {
		blame := func(setting, format string, args ...any) {
			errs = append(errs, spec.Errorf(fmt.Sprint("ports.", i, ".", setting), format, args...))
		}
		switch {
		case seen[p.Port]:
			blame("port", "%s stands twice", p.Port)
		case !p.Router.IsValid():
		case !p.Address.IsValid():
			blame("router", "a router needs a static address; with DHCP, leave it out")
		case !p.Address.Contains(p.Router.Addr) && !p.Router.IsLinkLocalUnicast():
			blame("router", "the router %v is not in the network of %v", p.Router, p.Address)
		}
		seen[p.Port] = true
	}
	return errors.Join(errs...)
}

// SystemdFiles returns the settings as files for /run/systemd.
func (s Settings) SystemdFiles() map[string]string {
	files := map[string]string{"network/90-others.network": s.network("Type=ether", Port{Uplink: true})}
	for i, port := range s.Ports {
		// The first file that matches a port is used.
		if port.Port.isMAC() {
			files[fmt.Sprintf("network/10-%d.network", i)] = s.network("MACAddress="+string(port.Port), port)
		} else {
			files[fmt.Sprintf("network/20-%d.network", i)] = s.network("Name="+string(port.Port), port)
		}
	}
	if len(s.TimeServers) > 0 {
		text := "[Time]\n"
		for _, server := range s.TimeServers {
			text += "NTP=" + string(server) + "\n"
		}
		files["timesyncd.conf.d/box.conf"] = text
	}
	return files
}

func (s Settings) network(match string, port Port) string {
	lines := []string{"[Match]", match, "[Network]", "MulticastDNS=yes", "LLMNR=no", "LLDP=no"}
	for _, server := range port.DNS {
		lines = append(lines, "DNS="+server.String())
	}
	if port.Router.IsValid() {
		lines = append(lines, "Gateway="+port.Router.String())
	}
	if port.Address.IsValid() {
		return strings.Join(append(lines, "Address="+port.Address.String(), "IPv6AcceptRA=no", ""), "\n")
	}
	// Without a DHCP server, a link-local address still lets a laptop on the same cable in.
	return strings.Join(append(lines, "DHCP=ipv4", "LinkLocalAddressing=yes", fmt.Sprint("IPv6AcceptRA=", port.Uplink),
		"[DHCPv4]", "ClientIdentifier=mac", "UseHostname=no", fmt.Sprint("UseDomains=", port.Uplink), fmt.Sprint("UseGateway=", port.Uplink), fmt.Sprint("UseRoutes=", port.Uplink),
		fmt.Sprint("UseDNS=", port.Uplink && len(port.DNS) == 0), fmt.Sprint("UseNTP=", port.Uplink && len(s.TimeServers) == 0), ""), "\n")
}

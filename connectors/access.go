package connectors

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"gateway/internal/spec"
)

// Access is the settings that every network connector shares. Embed it.
type Access struct {
	Username string        `setting:"username,neutral" doc:"The user to log in as."`
	Password spec.Secret   `setting:"password" doc:"The user's password."`
	Timeout  time.Duration `setting:"timeout,neutral" default:"10s" doc:"How long to wait for the server to answer."`
	TLS      TLS           `setting:"tls,neutral" doc:"Certificates, for an address that uses TLS."`
}

// ParseURL checks the `url` setting. A user and password written in it move
// to the Access, so that the URL is safe to show. Call it on a copy: a reload compares the settings as they were read.
func (a *Access) ParseURL(text string, schemes ...string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, address.Scheme) || address.Hostname() == "" {
		// The text is not quoted, since it may hold a password.
		problem := fmt.Sprintf("url must look like %s://host:port", schemes[0])
		if len(schemes) > 1 {
			problem += ", or start with " + strings.Join(schemes[1:], "://, ") + "://"
		}
		return nil, spec.Errorf("url", "%s", problem)
	}
	if address.User != nil {
		password, _ := address.User.Password()
		a.Username, a.Password, address.User = address.User.Username(), spec.Secret(password), nil
	}
	return address, nil
}

// IsLoopback reports whether an address is on this box, so that its traffic crosses no network.
func IsLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

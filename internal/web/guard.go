package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

var safetyHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'none'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// guard refuses what another site could make a browser send, and what would cross the network unencrypted.
func (s *Server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safetyHeaders {
			w.Header().Set(name, value)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		switch {
		case r.URL.Path == "/healthz":
			// A probe comes under any name, and learns nothing of the plant.
			next.ServeHTTP(w, r)
		case !s.isOwnName(host):
			// Anybody can point a name of their own at this box.
			writeError(w, failure{http.StatusMisdirectedRequest, fmt.Sprintf("this gateway is not called %q; use its address, or add the name to web.hosts", host)})
		case r.TLS == nil && !fromThisBox(r):
			http.Redirect(w, r, "https://"+r.Host+"/", http.StatusSeeOther)
		case origins.Check(r) != nil:
			writeError(w, failure{http.StatusForbidden, "a request from another site is refused"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) isOwnName(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(*s.hosts.Load(), func(name string) bool { return strings.EqualFold(name, strings.TrimSuffix(host, ".")) })
}

// ownNames lists the names of this box, given those that are configured.
func ownNames(configured []string) []string {
	names := append([]string{"localhost"}, configured...)
	if name, err := os.Hostname(); err == nil {
		names = append(names, name, name+".local")
	}
	return names
}

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().Unmap()
}

func fromThisBox(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return peerOf(r).IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == peerOf(r)
}

// member is who a request comes from.
type member struct {
	// origin and author go into the history.
	origin, author string
	// local marks a command on the box, which could read the data folder anyway.
	local    bool
	readOnly bool
}

type memberKey struct{}

func memberOf(r *http.Request) *member {
	m, _ := r.Context().Value(memberKey{}).(*member)
	return m
}

func (s *Server) identify(r *http.Request) *member {
	if secret, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		if token, found := s.Access.TokenOf(secret); found {
			return &member{origin: "api", author: token.Name, local: token.Name == "", readOnly: token.ReadOnly}
		}
	} else if cookie, err := r.Cookie(cookieName(r)); err == nil && s.Access.InSession(cookie.Value) {
		return &member{origin: "page", author: peerOf(r).String()}
	}
	return nil
}

func (s *Server) membersOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch m := s.identify(r); {
		case m == nil && r.URL.Path == "/":
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		case m == nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, failure{http.StatusUnauthorized, "log in, or send a token that `gateway token create` made"})
		case m.readOnly && r.Method != http.MethodGet && r.Method != http.MethodHead:
			writeError(w, failure{http.StatusForbidden, "this token can only read"})
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), memberKey{}, m)))
		}
	})
}

// Package web is the gateway's HTTP API, and a client for it.
package web

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"gateway/internal/engine"
)

// Paths of the API.
const (
	statusPath  = "/api/status"
	rejectsPath = "/api/rejects"
	resendPath  = "/api/resend"
	discardPath = "/api/discard"
)

// Handler serves the API of an engine.
func Handler(e *engine.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+statusPath, onThisBox(answer(e.Status)))
	mux.Handle("GET "+rejectsPath, onThisBox(answer(e.Rejects)))
	mux.Handle("POST "+resendPath, onThisBox(amend(e.Resend)))
	mux.Handle("POST "+discardPath, onThisBox(amend(e.Discard)))
	mux.Handle("GET /metrics", onThisBox(metrics(e)))
	mux.Handle("GET /healthz", healthz(e, isFromThisBox))
	return http.NewCrossOriginProtection().Handler(mux)
}

// amend changes the backlog of the sink that the query names, and answers with the number of events.
func amend(change func(context.Context, string) (int, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer(func(ctx context.Context) (int, error) { return change(ctx, r.URL.Query().Get("sink")) }).ServeHTTP(w, r)
	})
}

func answer[T any](get func(context.Context) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := get(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(result) // a client that has left needs no answer
	})
}

// onThisBox refuses other machines, since answers hold plant data and there is
// no login, and foreign host names, which a web page could point at this box.
func onThisBox(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isFromThisBox(r) {
			http.Error(w, "this is answered only on the gateway's own box, at its address or at localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isFromThisBox(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	sameBox := peer.Addr().IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == peer.Addr().Unmap()
	return sameBox && (host == "localhost" || net.ParseIP(host) != nil)
}

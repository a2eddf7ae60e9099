// Package web is the gateway's page and its HTTP API, and a client for that.
package web

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"gateway/config"
	"gateway/internal/engine"
	"gateway/internal/web/access"
)

// Options are what a Server shows and changes.
type Options struct {
	// Engine returns the running engine, or why nothing runs.
	Engine  func() (*engine.Engine, error)
	Store   *config.Store
	Catalog config.Catalog
	Access  *access.Keeper
	Log     *slog.Logger
	Logs    *Logs
	DataDir string
}

// Server serves the page and the API.
type Server struct {
	Options
	hosts atomic.Pointer[[]string]
	// handler is built at the first request, since many gateways never get one.
	handler func() http.Handler
}

// NewServer makes a server that does not listen yet.
func NewServer(options Options) *Server {
	s := &Server{Options: options}
	s.hosts.Store(&[]string{})
	s.handler = sync.OnceValue(s.newHandler)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler().ServeHTTP(w, r) }

// openRoutes are all that a stranger gets.
func (s *Server) openRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz":    http.HandlerFunc(s.healthz),
		"POST /api/login": endpoint(s.logIn),
	}
}

// routes need a session or a token.
func (s *Server) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /api/status":   fromEngine(s, (*engine.Engine).Status),
		"GET /api/rejects":  fromEngine(s, (*engine.Engine).Rejects),
		"GET /api/logs":     endpoint(s.logs),
		"GET /metrics":      http.HandlerFunc(s.metrics),
		"POST /api/resend":  s.amend((*engine.Engine).Resend),
		"POST /api/discard": s.amend((*engine.Engine).Discard),

		"GET /api/update": endpoint(currentSystem),
		"PUT /api/update": endpoint(s.installUpdate),

		"POST /api/logout":          endpoint(s.logOut),
		"PUT /api/password":         endpoint(s.changePassword),
		"GET /api/tokens":           endpoint(s.tokens),
		"POST /api/tokens":          endpoint(s.createToken),
		"DELETE /api/tokens/{name}": endpoint(s.revokeToken),
	}
}

func (s *Server) newHandler() http.Handler {
	open, closed := http.NewServeMux(), http.NewServeMux()
	for pattern, handler := range s.routes() {
		closed.Handle(pattern, handler)
	}
	for pattern, handler := range s.openRoutes() {
		open.Handle(pattern, handler)
	}
	open.Handle("/", s.membersOnly(closed))
	return s.guard(open)
}

func fromEngine[T any](s *Server, get func(*engine.Engine, context.Context) (T, error)) http.Handler {
	return endpoint(func(c call, _ nothing) (result T, err error) {
		e, err := s.engine()
		if err != nil {
			return result, err
		}
		return get(e, c.Context())
	})
}

// amend changes the backlog of the sink that the query names, and answers with the number of events.
func (s *Server) amend(change func(*engine.Engine, context.Context, string) (int, error)) http.Handler {
	return endpoint(func(c call, _ nothing) (int, error) {
		e, err := s.engine()
		if err != nil {
			return 0, err
		}
		count, err := change(e, c.Context(), c.URL.Query().Get("sink"))
		if err != nil {
			return count, badRequest("%v", err)
		}
		return count, nil
	})
}

func (s *Server) engine() (*engine.Engine, error) {
	e, err := s.Engine()
	if err != nil {
		return nil, failure{http.StatusServiceUnavailable, "nothing is being collected, because the configuration cannot run:\n" + err.Error()}
	}
	return e, nil
}

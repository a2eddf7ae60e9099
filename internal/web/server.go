// Package web is the gateway's page and its HTTP API, and a client for that.
package web

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzhttp"

	"gateway/config"
	"gateway/config/draft"
	"gateway/internal/engine"
	"gateway/internal/preview"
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
	handler   func() http.Handler
	secrets   func() *draft.Secrets
	previewer preview.Previewer
	trials    chan struct{}
	uploading sync.Mutex
}

// NewServer makes a server that does not listen yet.
func NewServer(options Options) *Server {
	const trialsAtOnce = 3
	s := &Server{Options: options, trials: make(chan struct{}, trialsAtOnce)}
	s.secrets = sync.OnceValue(func() *draft.Secrets { return formsOf(s.Catalog).secrets() })
	s.previewer.DataDir, s.previewer.Recent = s.DataDir, s.recentOf
	s.hosts.Store(&[]string{})
	s.handler = sync.OnceValue(s.newHandler)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler().ServeHTTP(w, r) }

// openRoutes are all that a stranger gets.
func (s *Server) openRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz":      http.HandlerFunc(s.healthz),
		"POST /api/login":   endpoint(s.logIn),
		"GET /login":        http.HandlerFunc(s.loginPage),
		"GET /login/{file}": asset(),
	}
}

// routes need a session or a token.
func (s *Server) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /api/status":        fromEngine(s, (*engine.Engine).Status),
		"GET /api/alarms":        fromEngine(s, (*engine.Engine).Alarms),
		"GET /api/events/{name}": endpoint(s.events),
		"GET /api/rejects":       endpoint(s.rejects),
		"GET /api/logs":          endpoint(s.logs),
		"GET /metrics":           http.HandlerFunc(s.metrics),
		"POST /api/resend":       s.amend((*engine.Engine).Resend),
		"POST /api/discard":      s.amend((*engine.Engine).Discard),

		"GET /api/config":                     endpoint(s.configuration),
		"GET /api/config/version":             endpoint(s.standing),
		"PUT /api/config":                     endpoint(s.apply),
		"GET /api/history":                    endpoint(s.history),
		"GET /api/history/{number}":           endpoint(s.version),
		"POST /api/history/{number}/rollback": endpoint(s.rollBack),

		"GET /api/catalog":                         gzhttp.GzipHandler(endpoint(s.catalog)),
		"POST /api/draft":                          endpoint(s.edit),
		"POST /api/draft/merge":                    endpoint(s.merge),
		"POST /api/draft/plan":                     s.inTurn(endpoint(s.plan)),
		"POST /api/draft/pipelines/{name}/preview": s.inTurn(endpoint(s.preview)),
		"POST /api/draft/sources/{name}/test":      onConnector(s, "sources", s.Store.Build, sourcesOf, s.testSource),
		"POST /api/draft/sources/{name}/browse":    browse(s, "sources", sourcesOf),
		"POST /api/draft/sinks/{name}/test":        onConnector(s, "sinks", s.Store.Build, sinksOf, s.testSink),
		"POST /api/draft/sinks/{name}/browse":      browse(s, "sinks", sinksOf),

		"GET /api/files":           endpoint(s.uploads),
		"POST /api/files/{name}":   endpoint(s.store),
		"DELETE /api/files/{name}": endpoint(s.deleteUpload),
		"GET /api/model":           s.inTurn(endpoint(s.describeModel)),

		"GET /{$}":           http.HandlerFunc(s.appPage),
		"GET /app/{file...}": asset(),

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

func ask[T any](ctx context.Context, s *Server, get func(*engine.Engine, context.Context) (T, error)) (result T, err error) {
	e, err := s.engine()
	if err != nil {
		return result, err
	}
	return get(e, ctx)
}

func fromEngine[T any](s *Server, get func(*engine.Engine, context.Context) (T, error)) http.Handler {
	return endpoint(func(c call, _ nothing) (T, error) { return ask(c.Context(), s, get) })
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

package web

import (
	"context"
	"net/http"
	"slices"
	"time"

	"gateway/config"
	"gateway/internal/flow"
	"gateway/internal/preview"
)

// trialTimeout bounds a test, a browse or a preview.
const trialTimeout = 2 * time.Minute

// inTurn lets only a few trials hold memory and connections at a time.
func (s *Server) inTurn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), trialTimeout)
		defer cancel()
		select {
		case s.trials <- struct{}{}:
			defer func() { <-s.trials }()
			next.ServeHTTP(w, r.WithContext(ctx))
		case <-ctx.Done():
			writeError(w, failure{http.StatusServiceUnavailable, "the gateway is busy with other tests; try again"})
		}
	})
}

func (s *Server) recentOf(ctx context.Context, names ...string) map[string]flow.Recent {
	e, err := s.engine()
	if err != nil {
		return nil
	}
	streams, _ := e.Recent(ctx, names...) // without them, sources are sampled
	return streams
}

// find returns the item of a configuration that the path names.
func find[T any](c call, items []T, nameOf func(T) string) (item T, err error) {
	i := slices.IndexFunc(items, func(item T) bool { return nameOf(item) == c.PathValue("name") })
	if i < 0 {
		return item, failure{http.StatusNotFound, "the configuration has nothing called " + c.PathValue("name") + " there"}
	}
	return items[i], nil
}

// onConnector makes an endpoint that tries a source or sink of a proposal.
func onConnector[E, T, Out any](s *Server, section string, check checker, of func(*config.Config) []*config.Component[E, T],
	try func(call, *config.Config, *config.Component[E, T]) (Out, error),
) http.Handler {
	return s.inTurn(endpoint(func(c call, p proposal) (out Out, err error) {
		cfg, err := s.soundPart(p, section, c.PathValue("name"), check)
		if err != nil {
			return out, err
		}
		connector, err := find(c, of(cfg), func(c *config.Component[E, T]) string { return c.Name })
		if err != nil {
			return out, err
		}
		if out, err = try(c, cfg, connector); err != nil {
			return out, failure{http.StatusBadGateway, cfg.Redact(err.Error())}
		}
		return out, nil
	}))
}

func sourcesOf(cfg *config.Config) []*config.Source { return cfg.Sources }
func sinksOf(cfg *config.Config) []*config.Sink     { return cfg.Sinks }

func (s *Server) testSource(c call, cfg *config.Config, source *config.Source) (preview.Sample, error) {
	return s.previewer.Test(c.Context(), cfg, source)
}

func (s *Server) testSink(c call, cfg *config.Config, sink *config.Sink) (nothing, error) {
	return nothing{}, s.previewer.Connect(c.Context(), cfg, sink)
}

func browse[E, T any](s *Server, section string, of func(*config.Config) []*config.Component[E, T]) http.Handler {
	return onConnector(s, section, (*config.Config).Err, of, func(c call, cfg *config.Config, connector *config.Component[E, T]) (preview.Listing, error) {
		return s.previewer.Browse(c.Context(), cfg, connector.Name, connector.Settings, c.URL.Query().Get("below"))
	})
}

func (s *Server) preview(c call, p proposal) (preview.Result, error) {
	cfg, err := s.soundPart(p, "pipelines", c.PathValue("name"), s.Store.Build)
	if err != nil {
		return preview.Result{}, err
	}
	pipeline, err := find(c, cfg.Pipelines, func(p *config.Pipeline) string { return p.Name })
	if err != nil {
		return preview.Result{}, err
	}
	return s.previewer.Run(c.Context(), cfg, pipeline)
}

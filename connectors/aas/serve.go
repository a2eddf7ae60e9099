package aas

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/connectors/httpclient"
	"gateway/internal/health"
	"gateway/internal/spec"
)

// ServerSink describes the `aas_server` sink.
var ServerSink = spec.Describe(spec.About{
	Name:    "aas_server",
	Doc:     "Serves the newest results as a read-only Asset Administration Shell over the Part 2 API, with a submodel for each pipeline and key.",
	Example: "listen: 127.0.0.1:8081",
}, newServerSink)

type serverSettings struct {
	Listen  string      `setting:"listen,neutral" default:"127.0.0.1:8081" doc:"The address to serve at. 0.0.0.0:8081 opens it to the network."`
	ID      string      `setting:"id,neutral" doc:"The shell's id. By default it is urn:gateway:NAME."`
	Token   spec.Secret `setting:"token" doc:"A bearer token that clients must send."`
	Origins []string    `setting:"origins,neutral" doc:"The web pages that may read it from a browser, such as http://viewer:3000."`
	Cert    spec.File   `setting:"cert,neutral" doc:"A PEM file of a certificate, to serve HTTPS."`
	Key     spec.File   `setting:"key,neutral" doc:"A PEM file of that certificate's key."`
}

type serverSink struct {
	listen, token string
	origins       []string
	health        health.Reporter
	keeper        *keeper
	tls           *tls.Config
	mirror        *mirror
	twins         *aas.Server
	stop          func()
}

func newServerSink(settings *serverSettings, env connectors.Env) (connectors.Sink, error) {
	if _, _, err := net.SplitHostPort(settings.Listen); err != nil {
		return nil, spec.Errorf("listen", "listen must look like 127.0.0.1:8081")
	}
	token, tokenErr := httpclient.HeaderValue("token", settings.Token)
	config, tlsErr := connectors.TLS{Cert: settings.Cert, Key: settings.Key}.Config()
	name := cmp.Or(env.Gateway, "gateway")
	shell := &aas.Shell{ID: cmp.Or(settings.ID, "urn:gateway:"+name), IDShort: idShort(name)}
	s := &serverSink{listen: settings.Listen, token: token, tls: config, mirror: newMirror(shell), twins: aas.NewServer(shell), stop: func() {}}
	s.origins, s.health, s.keeper = settings.Origins, env.Health, newKeeper(env, s.mirror, s.twins)
	s.twins.ReadOnly = true
	return s, errors.Join(tokenErr, tlsErr)
}

func (s *serverSink) Connect(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with `listen`", err)
	}
	if len(s.tls.Certificates) > 0 {
		listener = tls.NewListener(listener, s.tls)
	}
	s.keeper.restore()
	server := &http.Server{
		Handler: s, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	s.stop = func() { _, _ = server.Close(), listener.Close() }
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
	return nil
}

func (s *serverSink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Vary", "Origin")
	if origin := r.Header.Get("Origin"); slices.Contains(s.origins, origin) {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
			w.WriteHeader(http.StatusNoContent)
			return
		}
	}
	given := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if s.token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(s.token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		aas.Refuse(w, http.StatusUnauthorized, "this server needs its bearer token")
		return
	}
	s.twins.ServeHTTP(w, r)
}

func (s *serverSink) Write(_ context.Context, outputs []connectors.Output) (connectors.Outcome, error) {
	plans := make([]plan, len(outputs))
	s.twins.Update(func() {
		for i := range outputs {
			s.mirror.show(&outputs[i], &plans[i])
		}
	})
	s.keeper.changed()
	if s.mirror.displaced > 0 {
		s.health.Warn("too many keys", "only the latest %d keys are served, and %d have made room; reduce the keys that reach this sink", maxSubmodels, s.mirror.displaced)
	}
	return outcome(plans), nil
}

func (s *serverSink) Close() {
	s.stop()
	s.keeper.flush()
}

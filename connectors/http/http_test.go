package http

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/connectors/httpclient"
	"gateway/internal/codec"
)

// serve answers each request with what handle writes, and returns the URL.
func serve(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, string(body))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func numbered(count int) (outputs []connectors.Output) {
	for n := range count {
		outputs = append(outputs, connectortest.Output(0, "n", n))
	}
	return outputs
}

func TestPolling(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request, body string) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, r.Method, " ", r.URL, " ", r.Header.Get("Authorization"), " ", r.Header.Get("Content-Type"), " ", body)
	})
	for settings, want := range map[string]string{
		"token: abc": "GET /v?k=1 Bearer abc  ",
		"method: post, body: a=1, headers: {content-type: text/plain}": "POST /v?k=1  text/plain a=1",
	} {
		messages, err := connectortest.Read(t, connectortest.Source(t, Source, connectors.Env{}, `{url: "%s/v?k=1", every: 1ms, %s}`, url, settings), 2)
		if err != nil {
			t.Fatal(err)
		}
		connectortest.Expect(t, settings, string(messages[1].Payload), want)
	}
}

func TestAnEqualAnswerIsARepeatOnlyIfItBringsItsTime(t *testing.T) {
	for settings, want := range map[string]string{"time: ts": "[true false true]", "every: 1s": "[true true true]"} {
		var admitted []bool
		var saved codec.Writer
		for _, payload := range []string{`{"ts":1}`, `{"ts":1}`, `{"ts":2}`} {
			memory := connectortest.Source(t, Source, connectors.Env{}, "{url: http://127.0.0.1, %s}", settings).(connectors.Memory)
			memory.Load(codec.NewReader(saved.Data))
			admitted = append(admitted, memory.Admit(&connectors.Message{Payload: []byte(payload)}))
			saved.Reset()
			memory.Save(&saved, true)
		}
		connectortest.Expect(t, settings, admitted, want)
	}
}

func TestWebhookBodies(t *testing.T) {
	var bodies []string
	url := serve(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		bodies = append(bodies, strings.ReplaceAll(body, `"time":"1970-01-01T00:00:00Z",`, "T"))
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "OK")
	})
	for settings, want := range map[string]string{"": `{T"n":0} {T"n":1} {T"n":2}`, "batch: 2": `[{T"n":0},{T"n":1}] [{T"n":2}]`} {
		bodies = nil
		connectortest.Drain(t, connectortest.Sink(t, Sink, connectors.Env{}, "url: %s\n%s", url, settings), numbered(3)...)
		connectortest.Expect(t, settings, strings.Join(bodies, " "), want)
	}
}

func TestARefusalCostsOnlyItsEvent(t *testing.T) {
	stored := 0
	url := serve(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		switch count := strings.Count(body, "{"); {
		case count > 20:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		case strings.Contains(body, `"n":37}`):
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			stored += count
		}
	})
	account := connectortest.Drain(t, connectortest.Sink(t, Sink, connectors.Env{}, "{url: %q, batch: 100}", url), numbered(100)...)
	connectortest.Expect(t, "account", fmt.Sprint(account, stored), "[rejected 37: refused] 99")
}

func TestOtherFailuresKeepTheEvents(t *testing.T) {
	for _, status := range []int{200, 401, 403, 404, 415, 429, 500, 503} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(status)
			fmt.Fprint(w, "\n<!DOCTYPE html><title>Log in</title>")
		})
		outcome, err := connectortest.Sink(t, Sink, connectors.Env{}, "url: %s/hush?key=hush", url).Write(t.Context(), numbered(2))
		if err == nil || outcome.Done > 0 || strings.Contains(err.Error(), "hush") {
			t.Errorf("status %d: %+v, %v", status, outcome, err)
		}
		if failure, ok := errors.AsType[*httpclient.StatusError](err); status != 200 && (!ok || failure.RetryAfter() != 7*time.Second) {
			t.Errorf("status %d: %v does not say when to come back", status, err)
		}
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := connectortest.Read(t, connectortest.Source(t, Source, connectors.Env{}, "url: %s", server.URL), 1)
	connectortest.Expect(t, "error", err, "…certificate…")
}

func TestAServerThatQuotesTheRequestGivesNoSecretAway(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"fetched-token"}`)
			return
		}
		http.Error(w, r.Header.Get("Authorization")+" at "+r.RequestURI, http.StatusForbidden)
	})
	for _, login := range []string{"username: ada, password: sesame", "oauth2: {token_url: '" + url + "/token', client_id: a, client_secret: b}"} {
		_, err := connectortest.Read(t, connectortest.Source(t, Source, connectors.Env{}, "{url: '%s/v?apikey=hush', %s}", url, login), 1)
		connectortest.Expect(t, login, err, "…Forbidden: B… *** at /v?***;…")
	}
}

func TestARevokedTokenIsReplacedWithinTheRequest(t *testing.T) {
	issued, stored := 0, ""
	url := serve(t, func(w http.ResponseWriter, r *http.Request, body string) {
		switch {
		case r.URL.Path == "/token":
			issued++
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"t%d"}`, issued)
		case r.Header.Get("Authorization") == "Bearer t1":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			stored += r.Host + " " + body
		}
	})
	const settings = "{url: %q, headers: {host: mes}, oauth2: {token_url: '%[1]s/token', client_id: a, client_secret: b}}"
	connectortest.Drain(t, connectortest.Sink(t, Sink, connectors.Env{}, settings, url), numbered(1)...)
	connectortest.Expect(t, "stored", stored, `mes {"time":"1970-01-01T00:00:00Z","n":0}`)

	_, err := Sink.BuildFromYAML("{url: 'http://mes', headers: {'X Key': a}}", "", connectors.Env{})
	connectortest.Expect(t, "a header's name", err, "…only letters…")
}

package aas

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/test/servers"
)

func TestServedResults(t *testing.T) {
	address := servers.FreeAddr(t)
	sink := connectortest.Sink(t, ServerSink, connectors.Env{Gateway: "press-7"}, "listen: %s\ntoken: secret", address)
	drain(t, sink, point(0, "#machine", "a", "oven.t", 20.0, "oven t", true), point(1e9, "#machine", "a", "oven.t", 21.5),
		point(0, "#machine", "b", "v", []any{1.0, nil, 2.0}))
	expect(t, "values", poll(t, "url: http://%s/shells/press_7\ntoken: secret", address),
		`m_a.time="1970-01-01T00:00:01Z" m_a.machine="a" m_a.oven_t=21.5 m_a.oven_t_2=true m_b.time=… m_b.machine="b" m_b.v_=[1,null,2]`)
	expect(t, "without the token", poll(t, "url: http://%s", address), "error: …401…")
	writer := connect(t, "url: http://%s/submodels/m_a\ntoken: secret", address)
	_, err := writer.Write(t.Context(), []connectors.Output{point(0, "oven_t", 1.0)})
	expect(t, "a write", err, "…read-only")
}

func TestServedResultsOutlastARestart(t *testing.T) {
	env, board := connectortest.Watched()
	env.Name, env.DataDir = "twin", t.TempDir()
	address := servers.FreeAddr(t)
	start := func() connectors.Sink { return connectortest.Sink(t, ServerSink, env, "listen: %s", address) }
	sink := start()
	drain(t, sink, point(0, "a b", 1.0))
	drain(t, sink, point(0, "a.b", "x"))
	sink.Close()

	sink = start()
	drain(t, sink, point(1e9, "a b", 2.0))
	expect(t, "values", poll(t, "url: http://%s/submodels/m_", address), `time_="1970-01-01T00:00:01Z" a_b=2 a_b_2="x"`)
	sink.Close()

	if err := os.WriteFile(filepath.Join(env.DataDir, "aas-twin.json"), []byte(`{"Shell":"urn:gateway:gateway","Views":[{}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	start()
	expect(t, "warnings", board.Warnings(), "…aas-twin.json is damaged…")
}

func TestTheOldestKeyMakesRoom(t *testing.T) {
	env, board := connectortest.Watched()
	address := servers.FreeAddr(t)
	var outputs []connectors.Output
	for i := range maxSubmodels {
		outputs = append(outputs, point(0, "#lot", i))
	}
	account := drain(t, connectortest.Sink(t, ServerSink, env, "listen: %s", address), append(outputs, point(0, "#lot", 0), point(0, "#lot", "new"))...)
	expect(t, "account and warnings", fmt.Sprint(account, board.Warnings()), "[] …1 have made room…")
	for name, want := range map[string]string{"m_0": "…lot=0", "m_1": "error: …", "m_new": `…lot="new"`} {
		expect(t, name, poll(t, "url: http://%s/submodels/%s", address, name), want)
	}
}

func TestOnlyListedPagesMayReadFromABrowser(t *testing.T) {
	sink := connectortest.Sink(t, ServerSink, connectors.Env{}, "listen: %s\ntoken: secret\norigins: http://viewer:3000", servers.FreeAddr(t))
	for origin, want := range map[string]string{"http://viewer:3000": "204 http://viewer:3000", "http://other": "401 "} {
		request, recorder := httptest.NewRequest(http.MethodOptions, "/shells", nil), httptest.NewRecorder()
		request.Header.Set("Origin", origin)
		sink.(http.Handler).ServeHTTP(recorder, request)
		expect(t, origin, fmt.Sprint(recorder.Code, " ", recorder.Header().Get("Access-Control-Allow-Origin")), want)
	}
}

package aas

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"gateway/aas"
	"gateway/connectors"
	"gateway/connectors/connectortest"
)

var (
	point  = connectortest.Output
	expect = connectortest.Expect
)

func machine(name string) *aas.Shell {
	return &aas.Shell{ID: "urn:" + name, IDShort: name, Submodels: []*aas.Submodel{
		{ID: "urn:" + name + ":condition", IDShort: "Condition", Elements: []aas.Element{
			aas.Property("FailureRisk", aas.Double, "0"), aas.Property("Hot", aas.Boolean, ""), aas.Property("Updated", aas.DateTime, ""),
			aas.Collection("Motor", aas.Property("Starts", "xs:int", "1"), aas.Property("State", aas.String, "idle")),
		}},
		{ID: "https://example.com/" + name + "/process", IDShort: "Process", Elements: []aas.Element{
			aas.Collection("Inlet", aas.Property("MassFlow", aas.Double, "0.55")),
		}},
	}}
}

// plant is a server of the machines m1 and m2, behind a filter that may answer in its place.
type plant struct {
	*aas.Server
	url string

	mu       sync.Mutex
	requests []string
}

type filter func(w http.ResponseWriter, r *http.Request, body string) (answered bool)

func startPlant(t testing.TB, before filter) *plant {
	p := &plant{Server: aas.NewServer(machine("m1"), machine("m2"))}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests = append(p.requests, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+string(body)))
		if before == nil || !before(w, r, string(body)) {
			p.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// writes returns the requests other than GET, from the element's path on.
func (p *plant) writes() (writes []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		method, rest, _ := strings.Cut(request, " ")
		if _, path, inElements := strings.Cut(rest, "/submodel-elements/"); inElements {
			rest = path
		}
		if method != http.MethodGet {
			writes = append(writes, method+" "+rest)
		}
	}
	return writes
}

func (p *plant) count(part string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool { return !strings.Contains(request, part) }))
}

func answer(w http.ResponseWriter, status int, body string) bool {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	return true
}

// poll returns what the first poll of a source gives, or its error.
func poll(t *testing.T, format string, args ...any) string {
	t.Helper()
	messages, err := connectortest.Read(t, connectortest.Source(t, Source, connectors.Env{}, format, args...), 1)
	if err != nil {
		return "error: " + err.Error()
	}
	return connectortest.Describe(messages[0])
}

func connect(t *testing.T, format string, args ...any) connectors.Sink {
	t.Helper()
	return connectortest.Sink(t, Sink, connectors.Env{}, format, args...)
}

package aas

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gateway/aas"
	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/internal/event"
)

func TestWaysToNameATwin(t *testing.T) {
	p := startPlant(t, nil)
	const shell, submodel = `Condition.FailureRisk=0 Condition.Motor.Starts=1 Condition.Motor.State="idle" Process.Inlet.MassFlow=0.55`, "Inlet.MassFlow=0.55"
	for settings, want := range map[string]string{
		"/shells/" + aas.EncodeID("urn:m1"):         shell,
		"/shells/urn:m1":                            shell,
		"/shells/m1/":                               shell,
		"\nshell: m1":                               shell,
		"/submodels/https://example.com/m1/process": submodel,
		"/submodels/https%3A%2F%2Fexample.com%2Fm1%2Fprocess":   submodel,
		"/shells/m2/submodels/Process":                          submodel,
		"\nshell: m2\nsubmodel: https://example.com/m2/process": submodel,
		"/submodels/Process":                                    `error: the server has no single submodel "Process", but 2; give its id, such as "https://example.com/m1/process"`,
		"/shells/m1/submodels/Prozess":                          `error: …did you mean "Process"?`,
		"/shells/urn:m11":                                       `error: the server has no shell "urn:m11"; did you mean "urn:m1"?`,
		"":                                                      "error: …name one with `shell` or `submodel`; choose from m1, m2",
	} {
		expect(t, settings, poll(t, "url: %s%s", p.url, settings), want)
	}
}

func TestChosenFields(t *testing.T) {
	p := startPlant(t, nil)
	for settings, want := range map[string]string{
		"fields: {flow: Process.Inlet.MassFlow, m: Condition.Motor}":                `flow=0.55 m.Starts=1 m.State="idle"`,
		"submodel: Process\nfields: {a: Inlet.MassFlow, b: Process.Inlet.MassFlow}": "a=0.55 b=0.55",
		"fields: {a: Process.Inlet.MassFlow, b: Condition.FailureRsk}":              `a=0.55 !unknown element: …did you mean "Condition.FailureRisk"?`,
		"fields: {a: Inlet.MassFlow}":                                               `error: the twin has no element "Inlet.MassFlow"; did you mean "Process.Inlet.MassFlow"?`,
	} {
		expect(t, settings, poll(t, "url: %s/shells/m1\n%s", p.url, settings), want)
	}
}

func TestOneRequestForEachChosenSubmodelAndPoll(t *testing.T) {
	p := startPlant(t, nil)
	source := connectortest.Source(t, Source, connectors.Env{}, "url: %s/shells/%s\nevery: 1ms\nfields: {f: Process.Inlet.MassFlow}", p.url, aas.EncodeID("urn:m1"))
	var polls []string
	err := connectortest.Run(t, source, func(m connectors.Message) bool {
		polls = append(polls, connectortest.Describe(m))
		return p.Set("Process", "Inlet.MassFlow", event.Float(float64(len(polls)))) == nil && len(polls) < 4
	})
	expect(t, "polls", fmt.Sprint(polls, err), "[f=0.55 f=1 f=2 f=3] <nil>")
	expect(t, "requests", p.count("GET"), "6") // the shell and the other submodel, once each
}

func TestAnAbsentSubmodelBlocksNoOther(t *testing.T) {
	p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
		return strings.HasSuffix(r.URL.Path, aas.EncodeID("urn:m1:condition")) && answer(w, http.StatusNotFound, "")
	})
	env, board := connectortest.Watched()
	messages, err := connectortest.Read(t, connectortest.Source(t, Source, env, "url: %s/shells/m1", p.url), 1)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "values", connectortest.Describe(messages[0]), "Process.Inlet.MassFlow=0.55")
	expect(t, "warnings", board.Warnings(), "…does not give out: urn:m1:condition…")
}

func TestLogins(t *testing.T) {
	issued := 0
	p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if user, secret, _ := r.BasicAuth(); r.URL.Path == "/token" && user+secret == "idsecret" {
			issued++
			w.Header().Set("Content-Type", "application/json")
			return answer(w, http.StatusOK, fmt.Sprintf(`{"access_token":"t%d","expires_in":300}`, issued))
		}
		given := r.Header.Get("Authorization") + r.Header.Get("X-Key")
		return given != "Basic dTpw" && given != "Bearer t2" && given != "k" && answer(w, http.StatusUnauthorized, "")
	})
	const address, oauth = "url: %s/shells/m1/submodels/Process\n", "oauth2: {token_url: %s/token, client_id: id, client_secret: %s}"
	for _, login := range []string{"username: u\npassword: p", "token: t2", "headers: {X-Key: k}"} {
		expect(t, login, poll(t, address+"%s", p.url, login), "Inlet.MassFlow=0.55")
	}
	expect(t, "no login", poll(t, address, p.url), "error: …401 Unauthorized; check the credentials…")
	expect(t, "wrong secret", poll(t, address+oauth, p.url, p.url, "wrong"), "error: the identity provider answered 401…")

	expect(t, "with a first token that is revoked", poll(t, address+oauth, p.url, p.url, "secret"), "Inlet.MassFlow=0.55")
	expect(t, "tokens", issued, "2")
}

func TestCertificatesAreVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(aas.NewServer(machine("m1")))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "unknown authority", poll(t, "url: %s", server.URL), "error: …certificate…")
	expect(t, "trusted", poll(t, "url: %s\ntls: {ca: %s}", server.URL, ca), "…MassFlow=0.55")
}

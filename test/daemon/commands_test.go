package daemon

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"gateway/internal/daemon"
	"gateway/test/servers"
)

// startBlank returns a daemon with nothing to do, and a way to get the status of its answer to a request.
func startBlank(t *testing.T) (*servers.Gateway, func(method, path, token, body string) int) {
	g := servers.StartGateway(t, anyPort+"sources: {clock: {type: heartbeat}}")
	g.Await(allUp)
	client, err := daemon.ClientOf(g.DataDir)
	check(t, err)
	return g, func(method, path, token, body string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+client.Address+path, strings.NewReader(body))
		check(t, err)
		if request.Header.Set("Content-Type", "application/json"); token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		response.Body.Close()
		return response.StatusCode
	}
}

func TestTokensAreCreatedListedAndRevoked(t *testing.T) {
	t.Parallel()
	g, send := startBlank(t)
	token := func(args ...string) string {
		output, err := g.Ask(append([]string{"token"}, args...)...)
		check(t, err)
		return strings.TrimSpace(output)
	}
	secret := token("create", "prometheus", "--read-only")
	expect(t, "reading", send("GET", "/metrics", secret, ""), http.StatusOK)
	expect(t, "changing", send("POST", "/api/resend", secret, ""), http.StatusForbidden)
	if list := token("list"); !strings.Contains(list, "prometheus  read  ") || strings.Contains(list, secret) {
		t.Errorf("the list is:\n%s", list)
	}
	token("revoke", "prometheus")
	expect(t, "reading once it is revoked", send("GET", "/metrics", secret, ""), http.StatusUnauthorized)
}

func TestThePasswordIsSetAndReplaced(t *testing.T) {
	t.Parallel()
	g, send := startBlank(t)
	logIn := func(password string) int {
		return send("POST", "/api/login", "", fmt.Sprintf(`{"password": %q}`, password))
	}
	for password, lineEnd := range map[string]string{"correct horse": "\n", "battery staple": "\r\n"} {
		expect(t, "accepted before it is set", logIn(password) == http.StatusOK, false)
		cmd := exec.Command(servers.GatewayBinary(t), "password", "--data", g.DataDir)
		cmd.Stdin = strings.NewReader(password + lineEnd)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		expect(t, "logging in", logIn(password), http.StatusOK)
	}
}

func TestTheSchemaIsPrinted(t *testing.T) {
	output, err := exec.Command(servers.GatewayBinary(t), "schema").Output()
	check(t, err)
	var schema struct{ Properties map[string]any }
	check(t, json.Unmarshal(output, &schema))
	for _, part := range []string{"sources", "pipelines", "sinks"} {
		if schema.Properties[part] == nil {
			t.Errorf("the schema lacks %s", part)
		}
	}
}

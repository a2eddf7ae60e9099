package browser

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gateway/internal/engine"
	"gateway/internal/preview"
	"gateway/test/servers"
)

type object = map[string]any

type edit struct {
	Path  []string `json:"path"`
	Value any      `json:"value"`
}

func (g *box) must(method, path string, in, out any) {
	g.t.Helper()
	check(g.t, g.client.Do(g.t.Context(), method, path, in, out))
}

func (g *box) stored() (file struct{ Text, Hash string }) {
	g.t.Helper()
	g.must(http.MethodGet, "/api/config", nil, &file)
	return file
}

func (g *box) draft(edits ...edit) object { return object{"text": g.stored().Text, "edits": edits} }

func (g *box) change(edits ...edit) object {
	file := g.stored()
	return object{"text": file.Text, "base": file.Hash, "edits": edits}
}

// send returns any answer as it is. Headers are names and values in turn.
func (g *box) send(method, path string, body any, headers ...string) (status int, text string) {
	g.t.Helper()
	content, isRaw := body.(io.Reader)
	if !isRaw {
		encoded, _ := json.Marshal(body)
		content = strings.NewReader(string(encoded))
	}
	request, err := http.NewRequest(method, g.url+path, content)
	check(g.t, err)
	request.Header.Set("Authorization", "Bearer "+g.client.Token)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	check(g.t, err)
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func (g *box) expect(status int, part, method, path string, body any, headers ...string) {
	g.t.Helper()
	if got, text := g.send(method, path, body, headers...); got != status || !strings.Contains(text, part) || strings.Contains(text, "hunter") || strings.Contains(text, g.client.Token) {
		g.t.Errorf("%s %s answers %d, want %d with %q: %s", method, path, got, status, part, text)
	}
}

func TestStoredSecretsAreNeitherShownNorSentElsewhere(t *testing.T) {
	t.Parallel()
	var atHome, elsewhere atomic.Value
	server := func(got *atomic.Value) string {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			got.Store(r.Header.Get("Authorization"))
			fmt.Fprint(w, `{"level": 1}`)
		}))
		t.Cleanup(s.Close)
		return s.URL
	}
	home, other := server(&atHome), server(&elsewhere)
	g := startBox(t, anyPort+fmt.Sprintf(`sources:
  a: {type: http, url: %[1]q, every: 1h, token: hunter1} # written out
  b: {type: http, url: %[1]q, every: 1h, token: "${TOKEN}"}
`, home), "TOKEN=hunter2", "DB_AUTH=hunter5")
	g.WriteFile("remote.yaml", "name: box\nsecrets: {UNUSED: hunter3}\n")
	for _, path := range []string{"/api/config", "/api/history", "/api/history/1", "/api/status", "/api/logs"} {
		g.expect(200, "", "GET", path, nil)
	}
	moved := func(source string) edit { return edit{[]string{"sources", source, "url"}, other} }
	showing := func(variable string) edit {
		return edit{[]string{"pipelines", "p"}, object{"from": "a", "steps": []object{{"set": object{"x": `"${` + variable + `}"`}}}}}
	}
	g.expect(422, "enter this secret again", "POST", "/api/draft/sources/a/test", g.draft(moved("a")))
	g.expect(422, "stored secret", "POST", "/api/draft/sources/b/test", g.draft(moved("b")))
	g.expect(422, "enter this secret again", "PUT", "/api/config", g.change(moved("a")))
	for _, variable := range []string{"TOKEN", "UNUSED", "DB_AUTH", "file:data/token", "file:/proc/self/environ"} {
		g.expect(422, "secret", "POST", "/api/draft/plan", g.draft(showing(variable)))
		g.expect(200, "level", "POST", "/api/draft/pipelines/p/preview", g.draft(showing(variable)))
	}
	g.expect(422, "secret", "POST", "/api/draft/plan", g.draft(edit{[]string{"pipelines", "p"}, object{"from": "a", "steps": []object{{"set": object{"${TOKEN}": 1}}}}}))
	g.expect(422, "secret", "POST", "/api/draft/sources/c/test", g.draft(edit{[]string{"sources", "c"}, object{"type": "http", "url": other, "token": "${UNUSED}"}}))
	g.expect(200, `"mistakes":[]`, "POST", "/api/draft", g.draft(edit{[]string{"pipelines", "p"}, object{"from": "a", "steps": []object{{"keep": "remote.yaml"}}}}))
	if got := elsewhere.Load(); got != nil {
		t.Errorf("the other address got a request with %q", got)
	}

	g.expect(200, "level", "POST", "/api/draft/sources/a/test", g.draft())
	g.expect(200, "***new", "POST", "/api/draft/plan", g.draft(edit{[]string{"sources", "a", "token"}, "hunter4"}))
	g.expect(200, "", "PUT", "/api/config", g.change(edit{[]string{"sources", "a", "every"}, "2h"}))
	if file := g.file(); !strings.Contains(file, "every: 2h, token: hunter1}") || !strings.Contains(file, "# written out") || !strings.Contains(file, "${TOKEN}") {
		t.Errorf("the file is\n%s", file)
	}
	g.expect(200, "level", "POST", "/api/draft/sources/a/test", g.draft(moved("a"), edit{[]string{"sources", "a", "token"}, "entered"}))
	if got := elsewhere.Load(); got != "Bearer entered" {
		t.Errorf("a secret that was entered again arrives as %q", got)
	}
	for _, lineEnd := range []string{"\r", "\r\n"} {
		g.WriteFile("gateway.yaml", strings.ReplaceAll("# saved elsewhere\n"+g.file(), "\n", lineEnd))
		g.expect(200, "***", "GET", "/api/config", nil)
	}
}

func TestOnlyFilesWithinReachCanBeNamed(t *testing.T) {
	t.Parallel()
	open, closed := t.TempDir(), t.TempDir()
	for path, content := range map[string]string{open + "/line.csv": "level\n1\n", open + "/login": "hunter1", closed + "/other.csv": "x\nhunter2\n"} {
		check(t, os.WriteFile(path, []byte(content), 0o600))
	}
	check(t, os.Symlink(closed, open+"/link"))
	g := startBox(t, fmt.Sprintf(`web: {listen: "127.0.0.1:0", folders: [%[1]q]}
sources:
  a: {type: http, url: "http://%[2]s", every: 1h, token: "${file:%[1]s/login}"}
`, open, servers.FreeAddr(t)))
	g.WriteFile("gateway.yaml~", "token: hunter3")
	g.WriteFile("files/client.key", "-----BEGIN PRIVATE KEY-----\nhunter4\n")
	reading := func(path string) edit { return edit{[]string{"sources", "c"}, object{"type": "file", "path": path}} }
	for _, path := range []string{
		"gateway.yaml", "gateway.yaml~", "files/../gateway.yaml", "files/client.key", "data/token", "keys/new.pub", "/proc/self/environ", "-",
		closed + "/other.csv", open + "/login", open + "/link/other.csv", open + "/link/new.csv", open + "/link/../" + filepath.Base(closed) + "/other.csv",
	} {
		g.expect(422, "secrets", "POST", "/api/draft/sources/c/test", g.draft(reading(path)))
		g.expect(422, "secrets", "PUT", "/api/config", g.change(edit{[]string{"sinks", "s"}, object{"type": "file", "path": path}}))
		g.expect(422, "secrets", "POST", "/api/draft/plan", g.draft(edit{[]string{"pipelines", "p"}, object{"from": "a", "steps": []object{{"lookup": object{"file": path, "by": "x"}}}}}))
		g.expect(400, "secrets", "GET", "/api/model?file="+path, nil)
	}
	g.expect(422, "secrets", "PUT", "/api/config", g.change(edit{[]string{"web", "folders"}, closed}))
	g.expect(200, "level", "POST", "/api/draft/sources/c/test", g.draft(reading(open+"/line.csv")))
	g.expect(200, "", "PUT", "/api/config", g.change(edit{[]string{"sinks", "s"}, object{"type": "file", "path": "data/results/line.csv"}},
		edit{[]string{"pipelines", "p"}, object{"from": "a", "to": "s", "steps": []object{{"set": object{"path": "1"}}}}}))
}

func TestRequestsAreGuarded(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort)
	reader, err := g.client.CreateToken(t.Context(), "reader", true)
	check(t, err)
	stale := g.change(edit{[]string{"name"}, "first"})
	g.expect(403, "another site", "PUT", "/api/config", stale, "Sec-Fetch-Site", "cross-site")
	g.expect(421, "web.hosts", "GET", "/api/config", nil, "Host", "rebound.example")
	g.expect(403, "only read", "PUT", "/api/config", stale, "Authorization", "Bearer "+reader.Secret)
	g.expect(400, "give base", "PUT", "/api/config", g.draft())
	g.expect(200, "", "PUT", "/api/config", g.change(edit{[]string{"name"}, "second"}))
	g.expect(409, "somebody else", "PUT", "/api/config", stale)
	g.expect(409, "somebody else", "POST", "/api/history/1/rollback", object{"base": stale["base"]})
	_, taken := startTwins(t)
	g.expect(400, "cannot move", "PUT", "/api/config", g.change(edit{[]string{"web", "listen"}, strings.TrimPrefix(taken, "http://")}))
	g.expect(404, "not in the history", "GET", "/api/history/9", nil)
	g.expect(404, "", "GET", "/login/..%2Fapp%2Fmain.js", nil, "Authorization", "")
	for range 50 {
		if status, _ := g.send("POST", "/api/login", object{"password": "a guess"}); status == http.StatusTooManyRequests {
			return
		}
	}
	t.Error("guessing is not slowed")
}

func TestUploadsStayInTheirFolder(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort+"sources: {clock: {type: heartbeat}}\n")
	table := func(row string) io.Reader { return strings.NewReader("elapsed,label\n" + row + "\n") }
	for _, name := range []string{"..%2Fgateway.yaml", "%2E%2E", ".hidden", "a%5Cb", "a%00b", strings.Repeat("x", 101)} {
		g.expect(400, "cannot be a file's name", "POST", "/api/files/"+name, table(""))
	}
	g.expect(413, "at most", "POST", "/api/files/large.onnx", strings.NewReader(strings.Repeat("x", 64<<20+1)), "Expect", "100-continue")
	g.expect(200, `"files/t.csv"`, "POST", "/api/files/t.csv", table("1,a"))
	g.expect(200, `"files/t.csv"`, "POST", "/api/files/t.csv", table("1,a"))
	g.expect(200, `"files/t-2.csv"`, "POST", "/api/files/t.csv", table("1,b"))
	g.expect(400, "", "GET", "/api/model?file=files/t.csv", nil)
	g.expect(200, "", "PUT", "/api/config", g.change(edit{[]string{"pipelines", "p"},
		object{"from": "clock", "steps": []object{{"lookup": object{"file": "files/t.csv", "by": "elapsed"}}}}}))
	g.expect(409, "uses this file", "DELETE", "/api/files/t.csv", nil)
	g.expect(200, "", "DELETE", "/api/files/t-2.csv", nil)
	if left, _ := os.ReadDir(filepath.Join(filepath.Dir(g.ConfigPath), "files")); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestAPreviewShowsWhatIsFinished(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort)
	g.WriteFile("files/line.jsonl", `{"time": 1700000001, "x": 1}`+"\n"+`{"time": 1700000002, "x": 5}`+"\n"+`{"time": 1700000003, "x": 7}`)
	var result preview.Result
	g.must("POST", "/api/draft/pipelines/p/preview", object{"text": `
sources: {line: {type: file, path: files/line.jsonl}, blank: {type: mqtt}}
pipelines:
  p: {from: line, to: out, steps: [{filter: x > 2}, {window: {size: 1d, select: {total: sum(x)}}}, {trend: {}}, {drop: total}]}
  q: {from: blank}
sinks: {out: {type: aas}}
`}, &result)
	if s := result.Stages; len(s) != 3 || s[0].Count != 3 || s[1].Count != 2 || s[2].Count != 1 || !strings.Contains(string(s[2].Events[0]), `"total":12`) {
		shown, _ := json.Marshal(result)
		t.Errorf("%s", shown)
	}
}

func TestATestTakesNothingFromTheRunningSource(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t)
	broker.PublishRetained("line", `{"x": 1}`)
	g := startBox(t, anyPort+fmt.Sprintf("sources: {line: {type: mqtt, url: %q, topics: line, client_id: fixed}}\n", broker.URL))
	received := func(n uint64) func(engine.Status) error {
		return func(status engine.Status) error {
			if source := status.Sources[0]; source.Counts["received"] != n || source.Outages > 0 {
				return fmt.Errorf("%+v", source)
			}
			return nil
		}
	}
	g.Await(received(1))
	g.expect(200, `"topic":"line"`, "POST", "/api/draft/sources/line/test", g.draft())
	broker.Publish("line", `{"x": 2}`)
	g.Await(received(2))
	var first, second struct {
		Events []object
		Next   string
	}
	g.must("GET", "/api/events/line", nil, &first)
	broker.Publish("line", `{"x": 3}`)
	g.Await(received(3))
	g.expect(200, "", "PUT", "/api/config", g.change(edit{[]string{"pipelines", "p"}, object{"from": "line"}}))
	if g.must("GET", "/api/events/line?after="+first.Next, nil, &second); len(first.Events) != 2 || len(second.Events) != 1 || second.Events[0]["x"] != 3.0 {
		t.Errorf("the events are %v, and then %v", first, second)
	}
}

package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gateway/aas"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

// markup would make an element, and holds no slash or wildcard, so that it fits a topic too.
const markup = `<img src=x onerror=document.title=1><b id='bold'>`

func TestMarkupStaysTextWhileThingsFail(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t)
	keepSending(t, broker, 200*time.Millisecond, func(p *publisher.Publisher, round int) error {
		if round%4 == 3 {
			return p.Send("plant/"+markup, []byte(`{"broken": `+markup))
		}
		return p.Send("plant/"+markup, fmt.Appendf(nil, `{"level": %d, "%s": %[1]d, "note": "%[2]s", "id": 9007199254740993}`, round, markup))
	})
	_, twinsURL := startTwins(t, submodel("Notes", aas.Property("Remark", aas.String, markup)))
	g := startBox(t, anyPort+fmt.Sprintf(`# %[4]s
sources:
  line: {type: mqtt, url: %[1]q, topics: ["plant/{machine}"]}
  twin: {type: aas, url: "%[2]s/shells/Press"}
  plc: {type: opcua, url: "opc.tcp://%[3]s", fields: {pressure: "ns=2;s=Pressure"}}
pipelines:
  levels: {from: line, steps: [{set: {double: 2 * levels}}], to: history}
  high: {from: line, steps: [{alarm: {raise: level >= 0, by: machine, as: overfull}}]}
sinks:
  history: {type: influxdb, url: "http://%[3]s", database: plant}
`, broker.URL, twinsURL, servers.FreeAddr(t), markup))
	b := g.open()
	staysText := func(selector string) {
		t.Helper()
		b.see(selector, markup)
		var elements int
		if check(t, b.eval(&elements, `return document.querySelectorAll("#bold, img[onerror]").length`)); elements > 0 {
			t.Errorf("the text in %s became markup", selector)
		}
	}
	staysText(".part.bad") // the alarm's key
	b.see(".notice.bad", "Sink history")
	b.see(".notice.warn", `did you mean`)
	b.see(".tile", "Safe on disk, for history")
	b.see("td .tag", "rejected: cannot be decoded")
	b.show("live/line")
	staysText(".chip")
	staysText(".legend")
	b.press("Table")
	staysText("th")
	staysText("td")
	b.see("td", "9007199254740993")
	b.show("rejected")
	staysText(".reject pre")
	b.show("yaml")
	staysText(".line")
	b.show("pipelines/levels")
	staysText(".preview th")
	b.inspect("failing-pipeline")
	b.show("sources/line")
	b.press("Test")
	staysText(".leaf")
	b.show("sources/twin")
	b.press("Test and browse")
	staysText(".leaf")
	b.show("sinks/history")
	b.see(".notice", "will be sent once it is back")
	b.inspect("failing-sink")
	b.inspectAll("failing")

	b.show("overview")
	g.Stop()
	b.see("#outage", "does not answer")
	b.inspect("out-of-reach")
}

func TestABrokenFileIsMendedOnThePage(t *testing.T) {
	t.Parallel()
	const file = anyPort + "sources:\n  clock:\n    type: heartbeat\n    evry: 1s\n"
	g := startBox(t, file)
	b := g.open()
	b.see("#outage", "Nothing is being collected")
	b.inspectAll("broken")
	b.show("yaml")
	b.until(`return one(".line[data-mistake]", "evry").dataset.mistake.includes("did you mean")`)
	b.fill("", "The configuration", strings.Replace(file, "evry", "every", 1))
	b.see(".state", "No mistakes")
	b.apply()
	b.see("#health", "Healthy")
}

func TestTwoPeopleDoNotOverwriteEachOther(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort+"sources:\n  a: {type: heartbeat, every: 1s}\n  b: {type: heartbeat, every: 1s} # slow\n")
	b := g.open()
	theirs := func(source, every string) {
		t.Helper()
		g.must(http.MethodPut, "/api/config", g.change(edit{[]string{"sources", source, "every"}, every}), nil)
	}
	b.show("sources/a")
	b.fill("main", "Every", "2s")
	b.press("Review and apply")
	b.see(".difference", "2s")
	theirs("b", "3s")
	b.press("Apply")
	b.see(".notice", "Their changes stay")
	b.press("Apply")
	b.see("h1", "Overview")
	if want := "  a: {type: heartbeat, every: 2s}\n  b: {type: heartbeat, every: 3s} # slow\n"; !strings.HasSuffix(g.file(), want) {
		t.Errorf("the file is\n%s", g.file())
	}

	b.show("sources/a")
	b.fill("main", "Every", "4s")
	b.see("#pending", "Not applied")
	theirs("a", "5s")
	b.press("Review and apply")
	b.see(".notice.bad", "both change sources.a")
	b.inspect("clash")
	b.press("Take theirs")
	b.until(`return one("input", "Every").value === "5s"`)
}

func TestEveryFormOpens(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort)
	b := g.open()
	// The configuration holds the example of every kind, each of which must come back from its form unchanged.
	b.until(`const { config, edit } = await import("/app/lib/draft.js");
		const parts = (section) => Object.fromEntries(config.catalog[section].map((kind) => [kind.name, { type: kind.name, ...kind.example }]));
		await edit([{ path: ["sources"], value: parts("sources") }, { path: ["sinks"], value: parts("sinks") },
			{ path: ["pipelines", "all"], value: { from: [], steps: config.catalog.steps.map((kind) => kind.example) } }]);
		return true`)
	var parts []string
	check(t, b.eval(&parts, `const { config } = await import("/app/lib/draft.js");
		return Object.entries(config.draft.outline).filter(([key]) => key !== "web").flatMap(([section, parts]) => Object.keys(parts).map((name) => section + "/" + name))`))
	if len(parts) < 15 {
		t.Fatalf("the parts are %q", parts)
	}
	for _, part := range parts {
		b.show(part)
		b.inspect("form-" + strings.Replace(part, "/", "-", 1))
		var changed string
		check(t, b.eval(&changed, `const { config, settled } = await import("/app/lib/draft.js");
			const before = config.draft.text;
			for (const e of document.querySelectorAll(".form :is(input:not([type=file]), select)")) for (const type of ["input", "change"]) e.dispatchEvent(new Event(type));
			await settled();
			return config.draft.text.split("\n").filter((line) => !before.includes(line)).join("\n")`))
		if changed != "" {
			t.Errorf("the form of %s changes its example to\n%s", part, changed)
		}
	}
}

func TestEveryRouteRefusesAStranger(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(servers.Root(t), "docs/api.md"))
	check(t, err)
	// A test in internal/web holds this list to the routes that there are.
	routes := regexp.MustCompile("(?m)^\\| `([A-Z]+) (/[^`?]*)").FindAllStringSubmatch(string(manual), -1)
	if len(routes) < 30 {
		t.Fatalf("the manual lists %d routes", len(routes))
	}
	g := startBox(t, anyPort+"name: private-name\n")
	b := newTab(t, g.url)
	b.see("h1", "Set up")
	open := map[string]int{"/healthz": 200, "/login": 200, "/login/{file}": 404, "/api/login": 401, "/": 200}
	for _, route := range routes {
		var answer struct {
			Status int
			Text   string
		}
		check(t, b.eval(&answer, `const answer = await fetch(args[1], { method: args[0], body: args[0] === "GET" ? undefined : "{}" });
			return { status: answer.status, text: await answer.text() }`, route[1], regexp.MustCompile(`\{.*?\}`).ReplaceAllString(route[2], "1")))
		want, isOpen := open[route[2]]
		if !isOpen {
			want = http.StatusUnauthorized
		}
		if answer.Status != want || strings.Contains(answer.Text, "private-name") || strings.Contains(answer.Text, "/app/") {
			t.Errorf("%s %s answers %d: %s", route[1], route[2], answer.Status, answer.Text)
		}
	}
}

package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"gateway/aas"
	"gateway/test/servers"
)

func TestOPCUANodesAreTicked(t *testing.T) {
	t.Parallel()
	plc := servers.StartOPCUA(t, servers.OPCUAOptions{Nodes: []servers.Node{{ID: "ns=2;s=Pressure", Type: "Double", Value: 175.5}}})
	g := startBox(t, anyPort)
	b := g.open()
	b.press("Add a source")
	b.press("OPC UA")
	b.fill("main", "Address", plc.URL)
	b.press("Test and browse")
	b.fill("main", "Search", "pressure")
	b.see(".leaf", "175.5")
	b.run(chromedp.Click(chromedp.CSS("label.leaf")))
	b.inspect("source-opcua")
	b.apply()
	b.show("live")
	b.see(".legend", "175.5")
}

func TestAnAlarmThatIsOffStillOffersItsField(t *testing.T) {
	t.Parallel()
	_, twinsURL := startTwins(t, submodel("Condition", aas.Property("Fault", aas.Boolean, "false")))
	g := startBox(t, anyPort+`sources: {clock: {type: heartbeat, every: 100ms}}
pipelines:
  p: {from: clock, steps: [{alarm: {raise: elapsed < 0, as: fault}}]}
`)
	b := g.open()
	b.show("pipelines/p")
	b.press("New sink")
	b.press("AAS")
	b.fill("main", "Address", twinsURL+"/shells/Press")
	b.until(`return [...document.querySelectorAll("datalist option")].some((option) => option.value === "fault")`)
	b.press("Test and browse")
	b.tick("Fault")
	b.until(`return one(".entry input")?.value === "fault"`)
	b.show("pipelines/p")
	b.press("New pipeline on these results")
	b.see("h1", "from_p")
}

func TestTypingDoesNotStarveThePreview(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort)
	b := g.open()
	b.until(`const { setText } = await import("/app/lib/draft.js");
		await setText("sources: {clock: {type: heartbeat, every: 500ms}}\npipelines: {p: {from: clock, steps: [{filter: elapsed > -1}]}}");
		return true`)
	b.show("pipelines/p")
	b.until(`const value = one("input", "Value");
		value.value--;
		value.dispatchEvent(new Event("input"));
		await new Promise((resolve) => setTimeout(resolve, 1200));
		return !!one(".preview th", "elapsed")`)
}

func TestFormsKeepCommentsAndSecrets(t *testing.T) {
	t.Parallel()
	file := anyPort + fmt.Sprintf(`sources:
  # ask IT before changing this
  line:
    type: mqtt
    url: tcp://%s
    topics: [a]
    username: me
    password: hunter1   # from the safe
pipelines:
  p:
    from: line
    steps:
      # in bar
      - filter: pressure > 3
`, servers.FreeAddr(t))
	g := startBox(t, file)
	b := g.open()
	b.show("pipelines/p")
	b.press("Delete the step")
	b.press("Undo")
	b.until(`return one("input", "Field")?.value === "pressure" && !one("#pending")`)
	b.show("sources/line")
	b.fill("main", "Username", "you")
	b.press("Rename")
	b.fill("", "Name", "belt")
	b.press("Rename")
	b.see("h1", "belt")
	b.run(chromedp.Reload())
	b.apply()
	if want := strings.NewReplacer(" line", " belt", ": me", ": you").Replace(file); g.file() != want {
		t.Errorf("the file is\n%s", g.file())
	}

	b.show("sources/belt")
	b.fill("main", "Address", "tcp://"+servers.FreeAddr(t))
	b.see("[data-setting=password] .problem", "enter this secret again")
	b.until(`return !document.documentElement.outerHTML.includes("hunter") && !JSON.stringify(sessionStorage).includes("hunter")`)
	b.inspect("secret")
	b.press("Review and apply")
	b.see("h3", "Mend these first")
	b.inspect("review-mistakes")
}

func TestTokensAndThePassword(t *testing.T) {
	t.Parallel()
	g := startBox(t, anyPort)
	b := g.open()
	b.show("settings")
	b.press("New token")
	b.fill("", "Name", "grafana")
	b.press("Create it")
	b.see("input", "The token")
	var token string
	check(t, b.eval(&token, `return one("input").value`))
	b.inspect("token")
	g.expect(200, "sources", "GET", "/api/status", nil, "Authorization", "Bearer "+token)
	b.press("Close")
	b.press("Revoke grafana")
	b.press("Revoke it")
	b.see(".body", "A token lets")
	g.expect(401, "", "GET", "/api/status", nil, "Authorization", "Bearer "+token)

	b.press("Change")
	b.fill("", "Present password", password)
	b.fill("", "New password", "battery staple")
	b.fill("", "Once more", "battery staple")
	// Some of these are on their way while the old session ends.
	b.until(`const { get } = await import("/app/lib/api.js");
		(async () => { while (!one("#toasts", "is set")) await get("config/version") })();
		return true`)
	b.press("Set it")
	b.see("#toasts", "The password is set")
	g.expect(200, "", "POST", "/api/login", object{"password": "battery staple"})
}

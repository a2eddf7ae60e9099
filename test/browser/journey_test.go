package browser

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"gateway/aas"
	"gateway/internal/engine"
	"gateway/test/servers"
	"gateway/test/servers/process"
)

func TestFromABlankBoxToARunningPipeline(t *testing.T) {
	t.Parallel()
	broker := startPresses(t)
	twins, twinsURL := startTwins(t,
		submodel("Cooling", aas.Collection("Inlet", aas.Property("MassFlow", aas.Double, "0.53"), aas.Property("Medium", aas.String, "water"))),
		submodel("Condition", aas.Property("FailureRisk", aas.Double, "-1"), aas.Property("Hot", aas.Boolean, "false")))
	blank := "# The box beside press 7\n" + anyPort
	g := startBox(t, blank)

	b := newTab(t, printed(t, g.Log, `open (\S+#code=\S+)`))
	b.until(`return one("input[name=code]").value !== ""`)
	b.fill("form", "New password", password)
	b.fill("form", "Once more", password)
	b.inspect("set-up")
	b.press("Set the password")
	b.see(".welcome", "Three steps")
	if loaded := b.loaded.Load(); loaded > 200_000 || loaded < 10_000 {
		t.Errorf("the first load is %d bytes", loaded)
	}
	t.Logf("the first load, with the login, is %d bytes", b.loaded.Load())
	b.inspectAll("empty")

	b.show("overview")
	b.press("Add a source")
	b.inspect("add-source")
	b.press("AAS")
	b.fill("main", "Address", "http://"+servers.FreeAddr(t))
	b.press("Test and browse")
	b.see(".notice.bad", "Nothing listens")
	b.inspect("source-failing")
	b.fill("main", "Address", twinsURL)
	b.press("Test and browse")
	b.press("urn:press")
	b.tick("MassFlow")
	b.inspect("source-aas")
	b.press("Rename")
	b.fill("", "Name", "twin")
	b.press("Rename")
	b.see("h1", "twin")

	b.show("sources")
	b.press("Add a source")
	b.press("MQTT")
	b.fill("main", "Address", broker.URL)
	b.press("Test")
	b.tick("plant/press-1/telemetry")
	b.tick("plant/press-2/telemetry")
	b.inspect("source-topics")
	b.press("Show their values")
	b.press("Use it as the time")
	b.until(`return one(".leaf", "debug") && !one("button", "Use it as the time")`)
	b.tick("debug")
	b.inspect("source-mqtt")
	b.press("Build a pipeline on it")

	b.press("Add a step")
	b.inspect("add-step")
	b.press("Lookup")
	b.choose(".step", "From", "twin")
	b.see(".preview th.marked", "MassFlow")
	b.press("Add a step")
	b.press("Trend")
	b.until(`return [...one("input", "Field").list.options].some((option) => option.value === "temperature")`)
	b.fill("[data-setting=when]", "Field", "temperature")
	b.fill("[data-setting=when]", "Value", "75")
	b.fill("[data-setting=events]", "", "3")
	b.fill(".step:nth-of-type(4) [data-setting=by]", "", "device")
	b.fill(".step:nth-of-type(4) [data-setting=as]", "", "hot")
	b.until(`return /is true in [1-9]/.test(one(".preview", "hot is")?.textContent)`)
	b.press("Add a step")
	b.press("Model")
	b.run(chromedp.SetUploadFiles(chromedp.CSS(".step:nth-of-type(5) [data-setting=file] [type=file]"), []string{filepath.Join(servers.Root(t), "internal/demo/failure.h5")}))
	b.see(".notice", "It takes 3 inputs")
	for i, field := range []string{"pressure", "temperature", "MassFlow"} {
		b.fill("[data-setting=inputs]", fmt.Sprint("Inputs ", i+1), field)
	}
	b.press("Move down")
	b.fill(".step:nth-of-type(5) [data-setting=as]", "", "risk")
	b.see(".preview th.marked", "risk")
	b.inspect("pipeline")

	b.press("New sink")
	b.press("AAS")
	b.fill("main", "Address", twinsURL+"/shells/Press")
	b.until(`return [...document.querySelectorAll("datalist option")].some((option) => option.value === "risk")`)
	b.press("Test and browse")
	b.tick("FailureRisk")
	b.tick("Hot")
	b.inspect("sink")
	b.press("Review and apply")
	b.see(".difference", "file: files/failure.h5")
	b.see(".body", "from_mqtt is new")
	b.inspect("review")
	if g.file() != blank || twins.Get("Condition", "FailureRisk").String() != "-1" {
		t.Fatal("something was changed before it was applied")
	}
	b.fill("", "Note", "Watch the presses")
	b.press("Apply")
	b.see(".node", "keep → lookup → trend → model")

	for _, part := range []string{blank, `plant/{device}/telemetry`, "time: ts", "keep: [device, temperature, pressure]", "when: temperature > 75",
		"inputs: [temperature, pressure, MassFlow]", "risk: Condition.FailureRisk", "hot: Condition.Hot"} {
		if !strings.Contains(g.file(), part) {
			t.Errorf("the file lacks %q:\n%s", part, g.file())
		}
	}
	servers.Eventually(t, func() error {
		if risk, _ := twins.Get("Condition", "FailureRisk").Number(); risk < 0 || risk > 1 {
			return errors.New("the twin has no risk")
		}
		return nil
	})

	b.show("live/from_mqtt")
	b.see(".plot", "press-2")
	var before string
	check(t, b.eval(&before, `return one(".trace").getAttribute("d")`))
	b.until(`const now = one(".trace").getAttribute("d"); return now !== args[0] && now.includes("L")`, before)
	b.press("Scatter")
	b.until(`return all(".trace.dots").length === 2`)
	b.inspect("scatter")
	b.press("Table")
	b.see("th", "risk")
	b.inspect("table")

	b.show("pipelines/from_mqtt")
	b.fill("[data-setting=when]", "Value", "100")
	b.press("Review and apply")
	b.see("td.marked", "true → false")
	b.see(".notice.warn", "step 3 (trend)")
	b.inspect("review-change")
	b.press("Apply")
	b.see("h1", "Overview")
	b.inspectAll("running")

	b.show("history")
	b.see(".version", "Watch the presses")
	b.until(`return all("button", "Roll back").length === 2 && !all("button", "Roll back")[1].click()`)
	b.see(".version.good", "Back to version 1")
	if g.file() != blank {
		t.Errorf("after the rollback the file is\n%s", g.file())
	}
	g.Await(func(status engine.Status) error {
		if len(status.Sources) > 0 {
			return errors.New("the sources still run")
		}
		return nil
	})
	b.press("Log out")
	b.see("h1", "Log in")
	b.fill("form", "Password", "wrong")
	b.press("Log in")
	b.see(".problem", "not the password")
	b.inspect("login")
}

func TestTheDemoOpensLoggedIn(t *testing.T) {
	t.Parallel()
	demo, err := process.Start(exec.Command(servers.GatewayBinary(t), "demo"), filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer demo.Stop() //nolint:errcheck // the demo's own test sees to that
	b := newTab(t, printed(t, demo.Log, `(http\S+#key=\S+)`))
	b.see(".node", "overheating")
	b.until(`return all(".lines .flowing").length >= 5`)

	// A line is not drawn across a long pause.
	b.until(`const { element, show } = (await import("/app/views/plot.js")).plot();
		one("main").append(element);
		show({ title: "x", span: [0, 1000], series: [{ name: "", colour: 0, points: [0, 1, 2, 3, 998, 999].map((time) => [time, 1]) }] });
		return element.querySelector(".trace").getAttribute("d").replace(/[^ML]/g, "") === "MLLLML"`)
}

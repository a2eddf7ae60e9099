// Package browser tests the page in Chromium, and the API behind it, on the built binary.
package browser

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"gateway/test/servers"
)

var measure = flag.Bool("measure", false, "measure what a live view costs, which takes three minutes")

var screenshots = flag.String("screenshots", "", "save each view in this `folder`, for a laptop and a phone, light and dark")

// tab is a browser with one tab, worked by the keyboard. An exception, a breach
// of the content security policy or a request to another host fails its test.
type tab struct {
	t   testing.TB
	ctx context.Context
	// loaded counts the bytes that came over the network.
	loaded    atomic.Int64
	listeners sync.WaitGroup
}

func newTab(t testing.TB, link string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(servers.Tool(t, "chromium", "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
	b := &tab{t: t, ctx: ctx}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page shows:\n%s", b.text("body"))
		}
		closeTab()
		stopBrowser()
		b.listeners.Wait()
	})
	b.resize(laptop, false)
	listen(b, runtime.ExceptionThrown, func(e runtime.EventExceptionThrown) {
		details, _ := json.Marshal(e.ExceptionDetails)
		t.Errorf("the page throws %s", details)
	})
	listen(b, log.EntryAdded, func(e log.EventEntryAdded) {
		if e.Entry.Source == log.EntrySourceSecurity {
			t.Error(e.Entry.Text)
		}
	})
	listen(b, network.RequestWillBeSent, func(e network.EventRequestWillBeSent) {
		if !strings.HasPrefix(e.Request.URL, "http://127.0.0.1:") && !strings.HasPrefix(e.Request.URL, "data:") {
			t.Error("a request went to " + e.Request.URL)
		}
	})
	listen(b, network.LoadingFinished, func(e network.EventLoadingFinished) { b.loaded.Add(int64(e.EncodedDataLength)) })
	b.goTo(link)
	return b
}

func listen[E any](b *tab, kind cdp.Event[E], handle func(E)) {
	events := chromedp.Events(b.ctx, kind)
	b.listeners.Go(func() {
		for e, err := range events {
			if err == nil {
				handle(e)
			}
		}
	})
}

func command[P any](b *tab, command cdp.Command[P, cdp.Empty], parameters P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, parameters)
	check(b.t, err)
}

func (b *tab) run(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, action))
}

// finder gives scripts `all` and `one`, which find what can be seen by a selector and a text within it.
const finder = `const all = (selector, text = "") => [...(document.querySelector("dialog[open]:last-of-type") ?? document).querySelectorAll(selector)]
	.filter((e) => e.checkVisibility() && [e.ariaLabel, e.textContent, ...[...e.labels ?? []].map((l) => l.textContent)].some((s) => s?.includes(text)));
const one = (selector, text) => all(selector, text).find((e) => !e.disabled && !e.ariaBusy);`

// eval runs the body of an async function, which sees its arguments as args.
func (b *tab) eval(result any, script string, args ...any) error {
	encoded, _ := json.Marshal(args)
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](
		fmt.Sprintf("(async (args) => { %s\n%s })(%s).then((value) => JSON.stringify(value ?? null))", finder, script, encoded), chromedp.EvalAwaitPromise))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(value), result)
}

// until waits for a script to return true.
func (b *tab) until(script string, args ...any) {
	b.t.Helper()
	servers.Eventually(b.t, func() error {
		var done bool
		if err := b.eval(&done, script, args...); err != nil || !done {
			return fmt.Errorf("still waiting for %q in %s: %v", args, script, err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.until(`return all(...args).length > 0`, selector, text)
}

func (b *tab) text(selector string) (text string) {
	_ = b.eval(&text, `return document.querySelector(args[0]).innerText`, selector) // then it is empty
	return text
}

func (b *tab) focus(selector, text string) {
	b.t.Helper()
	b.until(`const e = one(...args); e?.focus(); e?.select?.(); return e === document.activeElement`, selector, text)
}

func (b *tab) press(text string) {
	b.t.Helper()
	b.focus("button, a", text)
	b.run(chromedp.KeyEvent(kb.Enter))
}

func (b *tab) tick(text string) {
	b.t.Helper()
	b.focus("[type=checkbox]", text)
	b.run(chromedp.KeyEvent(" "))
}

// fill replaces what the input with a label holds, within what a selector finds.
func (b *tab) fill(within, label, value string) {
	b.t.Helper()
	b.focus(within+" :is(input:not([type=checkbox]), textarea)", label)
	command(b, input.InsertText, input.InsertTextParams{Text: value})
}

func (b *tab) choose(within, label, value string) {
	b.t.Helper()
	b.until(`const e = one(args[0], args[1]); e.value = args[2]; return e.value === args[2] && e.dispatchEvent(new Event("change"))`, within+" select", label, value)
}

// show goes to a view, such as "sources/line".
func (b *tab) show(view string) {
	b.t.Helper()
	b.until(`if (!one("main h1")) return false
		if (location.hash !== args[0]) {
			const old = one("main h1");
			location.hash = args[0];
			while (old.isConnected) await new Promise((resolve) => setTimeout(resolve, 10));
		}
		return true`, "#/"+view)
}

func (b *tab) apply() {
	b.t.Helper()
	b.press("Review and apply")
	b.press("Apply")
	b.until(`return !one("dialog") && !one("#pending") && /Overview|YAML/.test(one("h1").textContent)`)
}

type screen struct {
	name          string
	width, height int64
}

var laptop, phone = screen{"laptop", 1360, 850}, screen{"phone", 390, 800}

func (b *tab) resize(s screen, dark bool) {
	b.t.Helper()
	scheme := map[bool]string{false: "light", true: "dark"}[dark]
	command(b, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: s.width, Height: s.height, DeviceScaleFactor: 1})
	command(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// inspect checks that the view fits a phone, and that each of its controls has a name. With -screenshots it saves it.
func (b *tab) inspect(name string) {
	b.t.Helper()
	b.until(`return all("input, select, textarea, button, a").every((e) => e.ariaLabel || e.labels?.length || e.matches("button, a") && e.textContent.trim())`)
	for _, s := range []screen{phone, laptop} {
		b.resize(s, false)
		b.until(`return innerWidth === args[0] && document.documentElement.scrollWidth <= innerWidth`, s.width, name)
		if *screenshots != "" {
			b.shoot(s, true, name+"-"+s.name+"-dark")
			b.shoot(s, false, name+"-"+s.name+"-light")
		}
	}
}

func (b *tab) shoot(s screen, dark bool, name string) {
	b.t.Helper()
	const tallest = 1700
	var height int64
	check(b.t, b.eval(&height, `return document.querySelector("dialog[open]") ? 0 : document.documentElement.scrollHeight`))
	b.resize(screen{width: s.width, height: min(max(height, s.height), tallest)}, dark)
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	check(b.t, err)
	b.resize(s, false)
	check(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644))
}

var views = []string{"overview", "sources", "pipelines", "sinks", "live", "rejected", "log", "yaml", "history", "settings"}

// inspectAll goes through every view that the navigation has.
func (b *tab) inspectAll(state string) {
	b.t.Helper()
	b.until(`return [...document.querySelectorAll("nav a")].map((a) => a.hash.slice(2)).join() === args[0].join()`, views)
	for _, view := range views {
		b.show(view)
		b.until(`return !one(".waiting")`, view)
		b.inspect(state + "-" + view)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *tab) goTo(link string) {
	b.t.Helper()
	b.run(chromedp.Navigate(link))
}

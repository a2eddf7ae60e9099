package cep_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gateway/internal/flow/flowtest"
)

func withScript(t *testing.T, script, step string) (*harness, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "f.js"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	text, options := "aggregates: {f: f.js}\n"+flowtest.Pipeline(step), flowtest.Options{Replay: true, Dir: dir}
	if _, err := flowtest.Try(text, options); err != nil {
		return nil, err
	}
	return start(t, text, options), nil
}

func mustScript(t *testing.T, script, step string) *harness {
	t.Helper()
	h, err := withScript(t, script, step)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func script(accumulate, result, more string) string {
	return "function main() { this.init = function () { this.sum = 0; }; this.accumulate = function (value, time) {" + accumulate +
		"}; this.computeResult = function () {" + result + "};" + more + "}"
}

func TestScriptsEqualTheBuiltInSum(t *testing.T) {
	const (
		byEvent = "this.deaccumulate = function (value) { this.sum -= value; };"
		byHop   = "this.deaccumulateState = function (other) { this.sum -= other.sum; };"
	)
	for _, more := range []string{"", byEvent, byHop, byEvent + byHop} {
		for _, step := range []string{
			"rolling: {events: 3, set: ", "rolling: {size: 4s, set: ", "rolling: {set: ", "window: {size: 6s, every: 2s, select: ",
			"window: {size: 5s, select: ", "window: {events: 4, every: 3, select: ", "window: {gap: 2s, select: ",
		} {
			h := mustScript(t, script("this.sum += value;", "return this.sum;", more), step+"{f: f(x), sum: sum(x)}}")
			for i := range 60 {
				h.restless = i%17 == 0
				h.send(time.Duration(i^1)*700*ms, "x", []any{i, i * i, nil}[i%3])
			}
			h.End()
			results := h.Take("out")
			for _, e := range results {
				if field(e, "f").String() != field(e, "sum").String() {
					t.Errorf("%s with %q: %s", step, more, brief(e))
				}
			}
			if len(results) == 0 {
				t.Errorf("%s gave no result", step)
			}
		}
	}
}

func TestScriptValues(t *testing.T) {
	for result, want := range map[string]string{
		"[this.time.getUTCSeconds(), this.value, true]": `7s f=[7,"on",true]`,
		"{a: 1}":                        `7s f={"a":1}`,
		"this.time":                     "7s f=2026-01-01T00:00:07Z",
		"typeof require + typeof fetch": "7s f=undefinedundefined",
		"new Float64Array(3).length":    "7s f=3",
	} {
		h := mustScript(t, script("this.value = value; this.time = time;", "return "+result, ""), "window: {events: 1, select: {f: f(x)}}")
		h.send(7*second, "x", "on")
		h.expect(want)
	}
}

func TestScriptTakesARecord(t *testing.T) {
	h := mustScript(t, script("this.sum += value.level * value.weight;", "return this.sum;", ""), `window: {events: 3, select: {f: "f({level: x, weight: 2 * y})"}}`)
	h.send(0, "x", 1, "y", 2)
	h.send(0, "x", 5)
	h.send(0, "x", 3, "y", 4)
	h.expect("0s f=28")
}

func TestBrokenScriptsAreCaughtByCheck(t *testing.T) {
	for source, want := range map[string]string{
		"function main( {":                     "f.js",
		"function other() {}":                  "function main()",
		"function main() { this.init = main }": "this.accumulate",
		"null.x":                               "TypeError",
	} {
		if _, err := withScript(t, source, "rolling: {set: {f: f(x)}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestFailingScriptCostsOnlyItsResult(t *testing.T) {
	for body, want := range map[string]string{
		"throw new Error('oops');":                                           "oops",
		"for (;;) { try { for (;;) {} } catch (e) {} }":                      "ran away",
		"(function f() { f(); })();":                                         "nest",
		"this.sum = 'x'; for (var i = 0; i < 30; i++) this.sum += this.sum;": "too large",
		"/(?=a)(a+)+b/.test('a'.repeat(60));":                                "no result",
		"new Array(1e9).fill(0);":                                            "items at once",
		"new ArrayBuffer(2e9);":                                              "items at once",
		"var bins = []; bins[4e9] = 1; bins.map(Number);":                    "items at once",
		"this.sum = {bins: []}; this.sum.bins[4e9] = 1;":                     "items at once",
		"throw {toString: function () { for (;;) {} }};":                     "ran away",
		"this.sum = []; this.sum[0] = this.sum;":                             "deeply nested",
	} {
		h := mustScript(t, script("if (value == 2) {"+body+"}", "return this.sum;", ""), "rolling: {events: 1, set: {f: f(x), n: count()}}")
		h.series(0, 1, 2)
		if !strings.Contains(h.warnings(), want) {
			t.Errorf("%s: warnings %q, want %q", body, h.warnings(), want)
		}
		h.series(2*second, 3)
		h.expect("0s x=1 f=0 n=1", "1s x=2 n=1", "2s x=3 f=0 n=1")
		h.counted("set aside: script failed", 1)
	}
}

func TestCallThatTakesTooMuchMemoryIsStopped(t *testing.T) {
	var warnings string
	// On a busy machine the limit of time may come first.
	for i := 0; i < 20 && !strings.Contains(warnings, "MB"); i++ {
		h := mustScript(t, script("for (var a = [];;) a.push(new ArrayBuffer(4e6));", "return 1;", ""), "rolling: {set: {f: f(x)}}")
		h.series(0, 1)
		h.expect("0s x=1")
		warnings = h.warnings()
	}
	if !strings.Contains(warnings, "more than 64 MB") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestScriptThatHoardsAcrossCallsIsStopped(t *testing.T) {
	h := mustScript(t, "var kept = [];"+script("kept.push('x'.repeat(2e5));", "return 1;", ""), "window: {events: 1, select: {f: f(x)}}")
	// A collection that ends during a call may first count as that call's running away.
	for i := 0; i < 5000 && !strings.Contains(h.warnings(), "is stopped"); i++ {
		h.send(0, "x", 1)
	}
	if !strings.Contains(h.warnings(), "is stopped") {
		t.Errorf("warnings: %q", h.warnings())
	}
}

func TestScriptThatOnlyReturnsNaNRaisesAWarning(t *testing.T) {
	h := mustScript(t, script("this.last = value;", "return this.last > 0 ? 1 : this.unset + 1;", ""), "rolling: {set: {f: f(x)}}")
	if h.series(0, 0, 0, 0); !strings.Contains(h.warnings(), "NaN") {
		t.Errorf("warnings: %q", h.warnings())
	}
	if h.series(0, 1, 0, 0, 0); h.warnings() != "" {
		t.Errorf("after a number: %q", h.warnings())
	}
}

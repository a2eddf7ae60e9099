package flow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/internal/flow/flowtest"
)

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("got %s, want %s", text, want)
	}
}

const sources = "sources: {in: {type: test}, other: {type: test}}\npipelines:\n"

func TestReadersDoNotSeeEachOthersChanges(t *testing.T) {
	h := flowtest.New(t, sources+`
  a: {from: in, steps: [{set: {x: x + 1}}]}
  b: {from: in, steps: [{set: {x: x + 10}}]}
  both: {from: [a, b, other]}
`, flowtest.Options{})
	h.Feed("in", flowtest.Event(0, "x", 1))
	h.Feed("other", flowtest.Event(0, "x", 0))
	expect(t, strings.ReplaceAll(fmt.Sprint(h.Lines("both")), `"time":"1970-01-01T00:00:00Z",`, ""), `[{"x":2} {"x":11} {"x":0}]`)
}

func TestALookupGetsItsCopyOfAnEventFirst(t *testing.T) {
	h := flowtest.New(t, sources+`
  out: {from: in, steps: [{lookup: {from: doubled}}]}
  doubled: {from: in, steps: [{set: {y: 2 * x}}]}
`, flowtest.Options{})
	h.Feed("in", flowtest.Event(0, "x", 1))
	expect(t, h.Lines("out"), `"x":1,"y":2`)
}

func TestWiringMistakes(t *testing.T) {
	for pipelines, want := range map[string]string{
		"  a: {from: b}\n  b: {from: [in, a]}":              "cycle: a reads b reads a",
		"  a: {from: in, steps: [{lookup: {from: a}}]}":     "cycle: a reads a",
		"  a: {from: in, steps: [{lookup: {from: ohter}}]}": `did you mean "other"?`,
		"  a: {from: [in, in]}":                             "count twice",
	} {
		_, err := flowtest.Try(sources+pipelines, flowtest.Options{})
		expect(t, err, want)
	}
}

func TestStateBelongsToSettingsAndInputs(t *testing.T) {
	const counting = "{rolling: {set: {n: count()}}}"
	h := flowtest.New(t, sources+fmt.Sprintf(`
  kept: {from: in, steps: [%[1]s]}
  fed: {from: in, steps: [{filter: x > 0}, %[1]s]}
`, counting), flowtest.Options{})
	h.Feed("in", flowtest.Event(0, "x", 1))
	abandoned := h.Reconfigure(sources + fmt.Sprintf(`
  new: {from: other}
  renamed: {from: in, steps: [%[1]s, {set: {y: 1}}]}
  fed: {from: in, steps: [{filter: x > -1}, %[1]s]}
`, counting))
	h.Take("fed")
	h.Feed("in", flowtest.Event(1, "x", 1))
	expect(t, abandoned, "[pipeline fed, step 2 (rolling)]")
	expect(t, h.Lines("renamed"), `"n":2`)
	expect(t, h.Lines("fed"), `"n":1`)
}

func TestFieldsThatNeverArriveOrNeverMeetAreWarnedOf(t *testing.T) {
	h := flowtest.New(t, sources+`
  typo: {from: in, steps: [{filter: temprature > 1}]}
  apart: {from: [in, other], steps: [{set: {p: temperature * flow}}]}
  either: {from: [in, other], steps: [{filter: temperature > 1 || flow > 1}]}
`, flowtest.Options{})
	h.Feed("in", flowtest.Event(0, "temperature", 1))
	h.Feed("other", flowtest.Event(0, "flow", 1))
	h.Pass(time.Second)
	expect(t, len(h.Health.Warnings()), "0")
	h.Pass(5 * time.Second)
	warnings := h.Health.Warnings()
	if len(warnings) != 2 {
		t.Fatal(warnings)
	}
	expect(t, warnings[0], "temperature and flow arrive, but never in one event; bring them together with a lookup step")
	expect(t, warnings[1], `"temprature"; did you mean "temperature"?`)
	h.Feed("in", flowtest.Event(0, "temperature", 1, "temprature", 1, "flow", 1))
	expect(t, len(h.Health.Warnings()), "0")
}

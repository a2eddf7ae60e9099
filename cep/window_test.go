package cep_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

func TestGridFollowsTheCalendar(t *testing.T) {
	for _, c := range []struct{ zone, window, time, start, end string }{
		{"Europe/Berlin", "size: 1d", "2026-03-29T12:00:00+02:00", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"Europe/Berlin", "size: 1d", "2026-10-25T23:59:59+01:00", "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{"Europe/Berlin", "size: 1h", "2026-10-25T02:30:00+02:00", "2026-10-25T02:00:00+02:00", "2026-10-25T02:00:00+01:00"},
		{"Europe/Berlin", "size: 1h", "2026-10-25T02:30:00+01:00", "2026-10-25T02:00:00+01:00", "2026-10-25T03:00:00+01:00"},
		{"Europe/Berlin", "size: 2h", "2026-10-25T02:30:00+01:00", "2026-10-25T02:00:00+02:00", "2026-10-25T04:00:00+01:00"},
		{"Europe/Berlin", "size: 2h", "2026-03-29T03:00:00+02:00", "2026-03-29T03:00:00+02:00", "2026-03-29T04:00:00+02:00"},
		{"Europe/Berlin", "size: 1w", "2026-01-04T23:00:00+01:00", "2025-12-29T00:00:00+01:00", "2026-01-05T00:00:00+01:00"},
		{"Europe/Berlin", "size: 1mo", "2028-02-29T23:30:00+01:00", "2028-02-01T00:00:00+01:00", "2028-03-01T00:00:00+01:00"},
		{"America/New_York", "size: 3mo", "2026-03-31T23:00:00-04:00", "2026-01-01T00:00:00-05:00", "2026-04-01T00:00:00-04:00"},
		{"America/New_York", "size: 1y", "1969-07-20T16:17:00-04:00", "1969-01-01T00:00:00-05:00", "1970-01-01T00:00:00-05:00"},
		{"America/Santiago", "size: 1d", "2026-09-06T01:00:00-03:00", "2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"},
		{"Asia/Kolkata", "size: 1h", "2026-05-01T10:10:00+05:30", "2026-05-01T10:00:00+05:30", "2026-05-01T11:00:00+05:30"},
		{"UTC", "size: 7d, every: 1mo", "2026-05-30T00:00:00Z", "2026-05-25T00:00:00Z", "2026-06-01T00:00:00Z"},
		{"Europe/Berlin", "starts: [22:00, 6:00]", "2026-03-29T05:00:00+02:00", "2026-03-28T22:00:00+01:00", "2026-03-29T06:00:00+02:00"},
		{"Europe/Berlin", `starts: "02:30"`, "2026-03-29T01:59:00+01:00", "2026-03-28T02:30:00+01:00", "2026-03-29T03:00:00+02:00"},
	} {
		instant := func(text string) int64 {
			parsed, err := time.Parse(time.RFC3339, text)
			if err != nil {
				t.Fatal(err)
			}
			return parsed.UnixNano()
		}
		text := "timezone: " + c.zone + "\n" + flowtest.Pipeline("window: {"+c.window+", stamp: start, select: {from: window_start, until: window_end()}}")
		h := start(t, text, flowtest.Options{Replay: true})
		h.Feed("in", event.Event{Time: instant(c.time)})
		h.End()
		got := h.Take("out")
		if len(got) != 1 || got[0].Time != instant(c.start) || field(got[0], "from").Time() != got[0].Time || field(got[0], "until").Time() != instant(c.end) {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestHeldValueCountsThroughWindowsWithoutEvents(t *testing.T) {
	scenario(t, live, steps("window: {size: 1m, select: {n: count(), up: duration(power > 5), mean: time_mean(power)}}"), func(h *harness) {
		h.pass(30 * second)
		h.sendNow("power", 8)
		h.pass(10 * second)
		h.sendNow("note", "no power in this one")
		h.pass(110 * second)
		h.expect("1m0s n=2 up=30 mean=8", "2m0s n=0 up=60 mean=8")
		h.send(100*second, "power", 2)
		h.pass(minute)
		h.expect("3m0s n=0 up=0 mean=2")
		h.rejected(1, 0)
	})
}

func TestCycles(t *testing.T) {
	scenario(t, live, steps("window: {while: force > 0, max: 1m, select: {n: count(), pressed: duration(force > 0)}}"), func(h *harness) {
		for _, force := range []any{nil, 5, nil, 7, 0, 3} {
			h.sendNow("force", force)
			h.pass(2 * second)
		}
		h.pass(2 * second)
		h.expect("6s n=3 pressed=6")
		h.pass(62 * second)
		h.expect("10s n=1 pressed=60")
		h.counted("dropped: outside a cycle", 2)
	})
}

func TestSessionTakesAStragglerAndClosesByItself(t *testing.T) {
	scenario(t, live, steps("window: {gap: 30s, by: product, select: {xs: collect(x), from: window_start - time}}"), func(h *harness) {
		for x, after := range []time.Duration{10 * second, 20 * second, 40 * second, 5 * second} {
			h.send(after, "product", "p", "x", x)
		}
		h.pass(35 * second)
		h.expect()
		h.pass(second)
		h.expect("40s product=p xs=[3,0,1,2] from=-35")
		h.send(50*second, "product", "p")
		h.rejected(1, 0)
		if h.pass(11 * minute); h.Flow.Steps()[0].Held.Keys != 0 {
			t.Error("the idle key is still held")
		}
	})
}

func TestKeysBecomeTags(t *testing.T) {
	for step, want := range map[string][]string{
		"window: {size: 1s, by: [machine, lot], select: {n: count()}}":  {"machine", "lot"},
		"window: {events: 1, by: [machine, lot], select: {n: count()}}": {"machine", "lot"},
		"window: {gap: 1s, by: [machine, lot], select: {n: count()}}":   {"machine"},
		"rolling: {by: lot, set: {n: count()}}":                         {"machine", "lot"},
		"trend: {when: false, events: 1, by: lot}":                      {"machine", "lot"},
	} {
		h, e := replay(t, step), at(0, "machine", "m", "lot", "l")
		e.Fields[0].Tag = true
		h.Feed("in", e)
		h.End()
		var tags []string
		for _, f := range h.Take("out")[0].Fields {
			if f.Tag {
				tags = append(tags, f.Name.String())
			}
		}
		if !slices.Equal(tags, want) {
			t.Errorf("%s: tags %v, want %v", step, tags, want)
		}
	}
}

func TestAggregatesOfOtherKindsOfValue(t *testing.T) {
	h := replay(t, oneLine(`window: {events: 4, select: {least: min(x), most: max(x), sum: sum(x), have: count(x), share: mean(ok),
		any: max(ok), usual: modes(state), a: min(state), span: range(time), id: max(id), none: collect(nothing), half: sum / 2,
		floor: "max(min(x), 0)"}}`))
	for i, x := range []any{"n/a", 3, nil, -1} {
		h.send(time.Duration(i)*second, "x", x, "ok", i > 0, "state", []string{"run", "idle"}[i%3%2], "id", 1<<60+int64(i))
	}
	h.expect(`3s least=-1 most=3 sum=2 have=3 share=0.75 any=1 usual=["run"] a=idle span=3 id=1152921504606846979 half=1 floor=0`)
}

func TestMistakesNameTheirCause(t *testing.T) {
	for step, want := range map[string]string{
		"window: {select: {n: count()}}":                            "needs one of size",
		"window: {size: 1m, events: 5, select: {n: count()}}":       "either size or events",
		"window: {size: 10, select: {n: count()}}":                  "write `events: 10`",
		"window: {size: 1m, every: 5, select: {n: count()}}":        "every needs a unit",
		"window: {events: 5, every: 1s, select: {n: count()}}":      "a number of events",
		"window: {events: 5, wait: 1s, select: {n: count()}}":       "reorder",
		"window: {size: 1d, every: 1ms, select: {n: count()}}":      "more than 100000 windows",
		"window: {size: 1mo, every: 1d, select: {n: count()}}":      "moves by months",
		"window: {size: 0s, select: {n: count()}}":                  "more than zero",
		"window: {size: 50y, select: {n: count()}}":                 "at most 10 years",
		`window: {starts: ["25:00"], select: {n: count()}}`:         "time of day",
		"window: {gap: 1s, stamp: start, select: {n: count()}}":     "stamp goes with",
		"window: {size: 1m, max: 1h, select: {n: count()}}":         "max goes with",
		"window: {size: 1m, select: {t: temperature}}":              "last(temperature)",
		"window: {size: 1m, select: {t: meen(x)}}":                  `"mean"`,
		"window: {size: 1m, select: {t: mean(max(x))}}":             "inside another aggregate",
		"window: {size: 1m, select: {t: slope(x)}}":                 "slope(y, x)",
		"window: {size: 1m, select: {t: 'percentile(x, 190)'}}":     "from 0 to 100",
		"window: {size: 1m, select: {time: count()}}":               "cannot be called",
		"rolling: {events: 5, size: 1s, set: {n: count()}}":         "either events or size",
		"trend: {when: mean(x) > 1, events: 3}":                     "is an aggregate",
		"trend: {when: x > 1}":                                      "either events or for",
		"reorder: {wait: 1m, adjust: 1s}":                           "at least 1m",
		"join: {with: other, between: [1s, 0s]}":                    "the smaller first",
		"join: {with: otter, between: [0s, 1s]}":                    `"other"`,
		"pivot: {name: signal, signals: [a, machine], by: machine}": "cannot be called",
		"window: {size: 1m, select: {n: count(*)}}":                 "without the *",
		"window: {size: 1m, select: {n: std(x)}}":                   `"stddev"`,
		"window: {size: 1e3, select: {n: count()}}":                 "write `events: 1e3`",
		"limit: {}":                           "events or for",
		"sequence: {match: [x > 1, 'x = 2']}": "==",
	} {
		if _, err := flowtest.Try(flowtest.Pipeline(step), flowtest.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestMistypedFieldInAnAggregateIsNamed(t *testing.T) {
	h := live(t, `window: {size: 1m, select: {mean: mean(temprature), slope: "slope(a, b)"}}`)
	h.sendNow("temperature", 20, "a", 1)
	h.sendNow("b", 1)
	h.pass(10 * second)
	if got := h.warnings(); !strings.Contains(got, `did you mean "temperature"`) || !strings.Contains(got, "never in one event") {
		t.Errorf("warnings: %s", got)
	}
}

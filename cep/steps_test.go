package cep_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"gateway/internal/flow/flowtest"
)

// series sends a value of x each second, from a given time on.
func (h *harness) series(from time.Duration, values ...any) {
	for i, x := range values {
		h.send(from+time.Duration(i)*second, "x", x)
	}
}

func TestTrendByEvents(t *testing.T) {
	scenario(t, replay, steps("trend: {when: x > 0, events: 2, as: up}"), func(h *harness) {
		h.series(0, 1, 1, 1, nil, 1, 1)
		h.expect("0s x=1 up=false", "1s x=1 up=true", "2s x=1 up=true", "3s up=false", "4s x=1 up=false", "5s x=1 up=true")
	})
}

func TestTrendByTime(t *testing.T) {
	const trend = "trend: {when: x > 0, for: 2s, as: up}"
	scenario(t, replay, steps(trend), func(h *harness) {
		h.series(0, 1, 1, 1, 0, 1)
		h.send(20*second, "x", 0)
		h.expect("0s x=1 up=false", "1s x=1 up=false", "2s x=1 up=true", "3s x=0 up=false", "4s x=1 up=false", "6s x=1 up=true", "20s x=0 up=false")
		h.send(21*second, "x", 1)
		h.send(year, "x", 1)
		h.series(22*second, 1, 1)
		h.expect("21s x=1 up=false", fmt.Sprint(year, " x=1 up=true"), "22s x=1 up=false", "23s x=1 up=true")
	})
	scenario(t, live, steps(trend), func(h *harness) {
		h.sendNow("x", 1)
		h.pass(2 * second)
		h.expect("0s x=1 up=false")
		h.pass(minute)
		h.expect("2s x=1 up=true")
	})
}

func TestAlarm(t *testing.T) {
	scenario(t, replay, steps("alarm: {raise: x > 5}"), func(h *harness) {
		h.series(0, 1, 6, 7, nil, 5, 5)
		h.expect("1s x=6 alarm=true", "4s x=5 alarm=false")
		h.counted("dropped: alarm unchanged", 4)
	})
	const delayed = "alarm: {raise: x > 5, clear: x < 2, for: 2s, as: on}"
	scenario(t, replay, steps(delayed), func(h *harness) {
		h.series(0, 6, 3, 6, 7, 8, 3, 1, 9)
		h.expect("4s x=8 on=true", "6s x=1 on=false")
		h.send(year, "x", 9)
		h.series(8*second, 0, 9)
		h.expect()
		h.rejected(0, 1)
		h.send(day, "x", 0)
		h.send(day+second, "x", 9)
		h.expect("11s x=9 on=true", "24h0m0s x=0 on=false")
		h.send(50*day, "x", 9)
		h.End()
		h.expect("24h0m3s x=9 on=true")
	})
	scenario(t, live, steps(delayed), func(h *harness) {
		h.sendNow("x", 6)
		h.SetDown("in", true)
		h.pass(minute)
		h.expect()
		h.SetDown("in", false)
		h.pass(3 * second)
		h.expect("2s x=6 on=true")
	})
}

func TestSequence(t *testing.T) {
	scenario(t, replay, steps("sequence: {match: [x == 1, x == 2, x == 3], within: 4s}"), func(h *harness) {
		h.series(0, 1, 0, 1, 2, 1, 0, 3, 2, 3)
		h.expect("6s x=3")
		h.series(10*second, 1, 2, 0, 0, 1, 3, 2)
		h.send(year, "x", 0)
		h.series(17*second, 3)
		h.expect("17s x=3")
		h.counted("dropped: completes no sequence", 16)
	})
}

func TestSilenceFiresOncePerAbsenceAndNotDuringAnOutage(t *testing.T) {
	scenario(t, live, steps("silence: {for: 10s, by: key}"), func(h *harness) {
		h.sendNow("key", "a")
		h.sendNow("key", "b")
		h.SetDown("in", true)
		h.pass(minute)
		h.send(55*second, "key", "a")
		h.SetDown("in", false)
		h.pass(second)
		h.expect("10s key=b")
		h.sendNow("key", "b")
		h.pass(hour)
		h.expect("1m5s key=a", "1m11s key=b")
	})
}

func TestReorder(t *testing.T) {
	scenario(t, live, steps("reorder: {wait: 5s, adjust: 10s}"), func(h *harness) {
		for x, after := range []time.Duration{20, 15, 17, 14, 10, 9, 21} {
			h.send(after*second, "x", x)
		}
		h.expect("15s x=1", "15s x=3", "15s x=4")
		h.pass(5 * second)
		h.expect("17s x=2", "20s x=0", "21s x=6")
		h.rejected(1, 0)
		h.counted("restamped", 2)
	})
}

func TestJoinWaitsForItsSlowerSide(t *testing.T) {
	scenario(t, live, steps("join: {with: other, between: [0s, 2s], where: other.time > time}"), func(h *harness) {
		h.feed("other", at(past-minute, "y", 0))
		h.series(past, 1, 2)
		h.send(past+30*second, "x", 3)
		h.pass(20 * second)
		h.expect()
		h.feed("other", at(past+second, "y", 1), at(past+10*second, "y", 2))
		h.expect(fmt.Sprint(past, " x=1 other.y=1"))
		h.pass(2 * minute)
		h.counted("dropped: no partner", 2)
		h.feed("other", at(past+11*second, "y", 3))
		h.counted("set aside: late", 1)
		if h.pass(20 * minute); h.Flow.Steps()[0].Held.Keys != 0 {
			t.Errorf("still held: %+v", h.Flow.Steps()[0].Held)
		}
	})
}

func TestJoinDoesNotWaitForeverForAnAbsentSide(t *testing.T) {
	h := live(t, "join: {with: other, between: [-1s, 1s], by: key}")
	h.sendNow("key", "a")
	h.feed("other", at(0, "key", "b"))
	h.pass(10 * second)
	h.counted("dropped: no partner", 1)
	if held := h.Flow.Steps()[0].Held; held.Items != 0 {
		t.Errorf("still held: %+v", held)
	}
}

func TestJoinOfWindowsClosesWithThem(t *testing.T) {
	h := start(t, `
sources: {in: {type: test}}
pipelines:
  counts: {from: in, steps: [window: {size: 10s, select: {n: count()}}]}
  out: {from: counts, steps: [join: {with: counts, between: [-10s, -10s], as: before}]}
`, flowtest.Options{})
	h.sendAll(1*second, 2*second, 11*second, 25*second)
	h.expect("20s n=1 before.n=2")
}

func TestPivotForgetsStaleValues(t *testing.T) {
	text := "sources: {in: {type: test}, other: {type: test}}\npipelines: {out: {from: [in, other], steps: [pivot: {name: s, value: v, max_age: 1m}]}}"
	h := start(t, text, flowtest.Options{})
	h.restless = true
	h.feed("other", at(0, "s", "flow", "v", 1))
	h.send(second, "s", "heat", "v", 2)
	h.SetDown("other", true)
	h.send(2*second, "s", "heat", "v", 3)
	h.SetDown("other", false)
	h.send(3*second, "s", "heat")
	h.send(2*minute, "s", "heat", "v", 4)
	h.send(2*minute, "s", "time", "v", 4)
	h.expect("0s flow=1", "1s flow=1 heat=2", "2s heat=3", "3s flow=1", "2m0s heat=4")
	h.counted("rejected: no signal", 1)
}

func TestReduce(t *testing.T) {
	scenario(t, replay, steps("reduce: {as: sum, start: x, next: sum + x}"), func(h *harness) {
		h.series(0, nil, 1, nil, 2)
		h.expect("0s", "1s x=1 sum=1", "2s", "3s x=2 sum=3")
	})
	h := replay(t, `reduce: {as: text, start: '"a"', next: text + text}`)
	h.series(0, make([]any, 14)...)
	h.counted("rejected: value too large", 1)
}

func TestLimit(t *testing.T) {
	scenario(t, replay, steps("limit: {events: 2}"), func(h *harness) {
		h.sendAll(0, second, 2*second)
		h.expect("0s", "1s")
		h.counted("dropped: past the limit", 1)
	})
	scenario(t, replay, steps("limit: {for: 2s}"), func(h *harness) {
		h.sendAll(0, year, second, 2*second, second)
		h.expect("0s", "1s")
	})
}

func TestRollingSurvivesWildTimesAndAClockSetBack(t *testing.T) {
	scenario(t, replay, steps("rolling: {size: 3s, set: {sum: sum(x)}}"), func(h *harness) {
		h.series(0, 1, 2)
		h.send(year, "x", 100)
		h.series(2*second, 4)
		h.send(-year, "x", 100)
		h.series(3*second, 8)
		h.series(-hour, 100, 16, 32, 64, 128)
		var sums []float64
		for _, e := range h.Take("out") {
			sums = append(sums, number(e, "sum"))
		}
		if got := fmt.Sprint(sums); got != "[1 3 100 7 100 14 100 28 56 112 224]" {
			t.Errorf("sums: %s", got)
		}
	})
}

func TestForecastContinuesALine(t *testing.T) {
	for _, reach := range []string{"events: 12", "size: 13s"} {
		scenario(t, replay, steps("forecast: {field: x, "+reach+", score: score}"), func(h *harness) {
			h.series(0, 1000, nil)
			for i := range 40 {
				h.series(time.Duration(2+i)*second, 1e9+float64(3*i))
			}
			results := h.Take("out")
			if got := brief(results[1]); got != "1s forecast=1000" {
				t.Errorf("without a value: %s", got)
			}
			for _, e := range results[20:] {
				if !(math.Abs(number(e, "forecast")-number(e, "x")) < 1e-6) {
					t.Errorf("got %s", brief(e))
				}
			}
		})
	}
}

func TestJoinWaitsOutItsSpanForAKeysFirstPartner(t *testing.T) {
	scenario(t, live, steps("join: {with: other, between: [0s, 10m], by: product}"), func(h *harness) {
		h.sendNow("product", "p")
		h.pass(9 * minute)
		h.feed("other", at(9*minute, "product", "p"))
		h.pass(2 * minute)
		h.expect("0s product=p other.product=p")
	})
}

func TestJoinNamesAFieldThatItsOtherSideLacks(t *testing.T) {
	h := live(t, "join: {with: other, between: [0s, 1s], as: check, where: check.verdikt}")
	h.sendNow("x", 1)
	h.feed("other", at(0, "verdict", true))
	if h.pass(5 * second); !strings.Contains(h.warnings(), `no event of other so far had the field "verdikt"`) || !strings.Contains(h.warnings(), "verdict") {
		t.Errorf("warnings: %q", h.warnings())
	}
	if h.feed("other", at(5*second, "verdikt", true)); h.warnings() != "" {
		t.Errorf("warnings once it has come: %q", h.warnings())
	}
}

func TestSilenceIsStampedByTheLastTimeThatIsBelieved(t *testing.T) {
	for _, times := range [][]time.Duration{{1, 2, 1}, {1, 2, -1e8}, {1, 1e8, 2}, {1e8, 1, 2}, {1000, 1001, 1, 2}} {
		scenario(t, live, steps("silence: {for: 10s}"), func(h *harness) {
			for _, after := range times {
				h.send(after * second)
			}
			h.pass(11 * second)
			h.expect("12s")
		})
	}
}

func TestValueSentOnChangeHoldsIntoTheNextWindow(t *testing.T) {
	for window, want := range map[string][]string{
		"changes: batch": {"1s energy=20", "3s energy=10"},
		"events: 2":      {"1s energy=10", "3s energy=10"},
	} {
		scenario(t, replay, steps("window: {"+window+", select: {energy: integral(power)}}"), func(h *harness) {
			h.send(0, "power", 10)
			h.send(second, "batch", "x")
			h.send(2*second, "batch", "y")
			h.send(3*second, "power", 0)
			h.End()
			h.expect(want...)
		})
	}
}

package cep_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

const (
	count10s = "window: {size: 10s, select: {n: count()}}"
	// past is where data lies that the box's clock cannot vouch for.
	past = -30 * day
)

func TestLateEventIsCountedAndKept(t *testing.T) {
	scenario(t, replay, steps(count10s), func(h *harness) {
		h.sendAll(1*second, 14*second, 9*second, 15*second)
		h.expect("10s n=2")
		h.send(8*second, "x", 7)
		h.End()
		h.expect("20s n=2")
		h.rejected(1, 0)
		if kept := fmt.Sprintf("%+v", h.Ledger.Rejects()); !strings.Contains(kept, `"x":7`) || !strings.Contains(kept, "raise `wait`") {
			t.Errorf("kept %s", kept)
		}
	})
}

// waitingSteps has each kind of step that waits for its keys' time. Some are chains.
var waitingSteps = []string{
	count10s, "window: {size: 10s, every: 5s, select: {n: count()}}", "window: {size: 10s, select: {n: count(), up: duration(true)}}",
	"window: {gap: 3s, select: {n: count()}}", "window: {while: true, max: 10s, select: {n: count()}}",
	"reorder: {wait: 2s}", "join: {with: in, between: [-1s, -1s], as: b}",
	count10s + "\n      - window: {size: 20s, select: {n: sum(n)}}", "reorder: {}\n      - " + count10s,
}

func TestWildTimestampLeavesNoTraceInTrailingWindows(t *testing.T) {
	for _, step := range []string{
		"rolling: {set: {y: integral(x)}}", "rolling: {events: 5, set: {y: time_mean(x)}}", "rolling: {size: 6h, set: {y: integral(x)}}",
		"window: {events: 4, select: {y: integral(x)}}", "forecast: {field: x, size: 12s}",
	} {
		for _, wild := range []time.Duration{10 * minute, 10 * year} {
			clean, h := replay(t, step), replay(t, step)
			h.restless = true
			for i := range 30 {
				if i == 15 {
					h.send(wild, "x", 1)
					h.Take("out")
					clean.Take("out")
				}
				clean.series(time.Duration(i)*second, i*i)
				h.series(time.Duration(i)*second, i*i)
			}
			h.expect(clean.results()...)
		}
	}
}

func TestEveryStepGoesOnAfterStepsOfTheBoxClock(t *testing.T) {
	for _, step := range waitingSteps {
		t.Run(step, func(t *testing.T) {
			h := live(t, step)
			for _, jump := range []time.Duration{0, 9 * hour, -5 * minute, -20 * second, 40 * second, -3 * day, 20 * year} {
				h.Now += int64(jump)
				for range 60 {
					h.sendNow()
					h.pass(second)
				}
				h.pass(30 * second)
				results := h.Take("out")
				if len(results) == 0 || timeline.Distance(results[len(results)-1].Time, h.Now) > int64(minute) {
					t.Errorf("after a step of %v: %v", jump, results)
				}
			}
			h.rejected(0, 0)
		})
	}
}

func TestOneWildTimestampCostsOnlyThatEvent(t *testing.T) {
	places, wilds := []int{15, 0, 1, 29}, []time.Duration{200 * year, -2 * hour, 10 * minute, hour + minute, 10 * year, -50 * year}
	if testing.Short() {
		places, wilds = places[:1], wilds[:2]
	}
	for _, step := range waitingSteps {
		for _, wild := range wilds {
			for _, place := range places {
				if wild < 0 && place == 0 {
					continue // an early first event is in order
				}
				t.Run(fmt.Sprint(step, wild, place), func(t *testing.T) {
					compareWithWild(replay(t, step), replay(t, step), wild, place)
					compareWithWild(live(t, step), live(t, step), wild, place)
				})
			}
		}
	}
}

// compareWithWild gives both the same events, and h a wild one among them.
func compareWithWild(clean, h *harness, wild time.Duration, place int) {
	h.restless = true
	for i := range 30 {
		if i == place {
			h.send(past + wild)
		}
		for _, each := range []*harness{clean, h} {
			each.send(past + time.Duration(i)*second)
			each.pass(second)
		}
	}
	clean.End()
	h.End()
	h.expect(clean.results()...)
	if lost := h.Count("rejected: late") + h.Count("rejected: wild timestamp"); lost != 1 {
		h.t.Fatalf("%d events rejected", lost)
	}
}

func TestFirstEventFrom1970FloodsNothing(t *testing.T) {
	scenario(t, replay, steps("window: {size: 8h, select: {up: duration(on)}}"), func(h *harness) {
		h.send(-today+hour, "on", true)
		h.send(hour, "on", true)
		h.send(9*hour, "on", false)
		h.End()
		h.expect(fmt.Sprint(8*hour-today, " up=25200"), "8h0m0s up=28800", "16h0m0s up=3600")
	})
}

func TestSparseDataInARushIsNotWild(t *testing.T) {
	for _, every := range []time.Duration{5 * minute, day, 45 * day} {
		scenario(t, live, steps("window: {size: 1m, select: {n: count()}}"), func(h *harness) {
			for i := range time.Duration(20) {
				h.send(-3*year + i*every + i%3*every/4)
			}
			h.pass(2 * minute)
			if got := h.Take("out"); len(got) != 20 {
				t.Errorf("%d results, want 20", len(got))
			}
			h.rejected(0, 0)
		})
	}
}

func TestLateEventAfterAPauseDoesNotMakeThePauseWild(t *testing.T) {
	scenario(t, replay, steps("window: {size: 1m, select: {n: count()}}"), func(h *harness) {
		h.sendAll(1*second, 2*second, 3*second, 5*minute, 4*second, 5*minute+second)
		h.End()
		h.expect("1m0s n=3", "6m0s n=2")
		h.rejected(1, 0)
	})
}

func TestKeyRecoversFromAClockThatWasYearsAhead(t *testing.T) {
	scenario(t, replay, steps(count10s), func(h *harness) {
		h.sendAll(1*second, 10*year, 10*year+second, 11*second, 12*second, 13*second, 21*second)
		h.End()
		h.expect("10s n=1", fmt.Sprint(10*year+10*second, " n=2"), "20s n=2", "30s n=1")
		h.rejected(1, 0)
	})
}

func TestDeviceThatRebootsTo1970IsFollowed(t *testing.T) {
	scenario(t, replay, steps(count10s), func(h *harness) {
		for _, from := range []time.Duration{0, -today, 100 * second} {
			for i := range time.Duration(30) {
				h.send(from + i*second)
			}
		}
		h.End()
		if got := h.Take("out"); totalN(got) != 90-9 {
			t.Errorf("counted %v events", totalN(got))
		}
		h.rejected(9, 0)
	})
}

func TestRepeatedHourGivesNoWindowTwice(t *testing.T) {
	scenario(t, replay, steps("window: {size: 30m, select: {n: count()}}"), func(h *harness) {
		for _, from := range []time.Duration{0, hour, hour, 2 * hour} {
			for i := range time.Duration(12) {
				h.send(from + i*5*minute)
			}
		}
		h.End()
		h.expect("30m0s n=6", "1h0m0s n=6", "1h30m0s n=6", "2h0m0s n=12", "2h30m0s n=6", "3h0m0s n=6")
		h.rejected(6, 0)
	})
}

func TestQuietKeyMovesOnlyWhileTheSourceIsUp(t *testing.T) {
	scenario(t, live, steps(count10s), func(h *harness) {
		h.sendAll(past, past+4*second)
		h.SetDown("in", true)
		h.pass(hour)
		h.expect()
		h.SetDown("in", false)
		h.sendAll(past+8*second, past+11*second)
		h.pass(3 * second)
		h.expect()
		h.pass(second)
		h.expect(fmt.Sprint(past+10*second, " n=3"))
	})
}

func TestBacklogOfADeviceThatWasQuietStillCounts(t *testing.T) {
	scenario(t, live, steps(count10s), func(h *harness) {
		h.sendNow()
		h.pass(20 * minute)
		h.expect("10s n=1")
		h.sendAll(9*second, 11*second, 12*second, 25*second, 20*minute)
		h.expect("20s n=2", "30s n=1")
		h.rejected(1, 0)
	})
}

// Telegraf #13403: after the machine slept, the window stayed in the past.
func TestBoxClockStepsStallNothing(t *testing.T) {
	for _, selected := range []string{"n: count()", "n: count(), up: duration(on)"} {
		scenario(t, live, steps("window: {size: 30s, select: {"+selected+"}}"), func(h *harness) {
			times := map[int64]bool{}
			for _, step := range []time.Duration{0, 9 * hour, -5 * minute} {
				h.Now += int64(step)
				for range 400 {
					h.sendNow("on", true)
					h.pass(second)
				}
				results := h.Take("out")
				for _, e := range results {
					if times[e.Time] || number(e, "n") == 0 {
						t.Errorf("after a step of %v: a repeated or empty window, %s", step, brief(e))
					}
					times[e.Time] = true
				}
				if n := totalN(results); n < 370 || n > 430 {
					t.Errorf("after a step of %v, %v events were counted", step, n)
				}
			}
			h.rejected(0, 0)
		})
	}
}

func TestChainedWindowsFollowABoxClockStep(t *testing.T) {
	scenario(t, live, steps("window: {size: 10s, by: key, select: {n: count()}}", "window: {size: 30s, select: {n: sum(n)}}"), func(h *harness) {
		for _, step := range []time.Duration{0, 9 * hour, -5 * minute} {
			h.Now += int64(step)
			for range 100 {
				h.sendNow("key", "a")
				h.sendNow("key", "b")
				h.pass(second)
			}
		}
		h.pass(minute)
		if n := totalN(h.Take("out")); n != 600 {
			t.Errorf("%v events were counted; rejects: %+v", n, h.Ledger.Rejects())
		}
	})
}

// eKuiper #530: one event from the future made all later ones late.
func TestFutureTimestampHarmsNoOtherEvent(t *testing.T) {
	scenario(t, live, steps("window: {size: 1m, by: device, select: {n: count()}}"), func(h *harness) {
		for i := range 12 {
			if i == 3 {
				h.send(10*year, "device", "A")
			} else {
				h.sendNow("device", "A")
			}
			h.sendNow("device", "B")
			h.pass(10 * second)
		}
		h.pass(10 * second)
		h.expect("1m0s device=A n=5", "1m0s device=B n=6", "2m0s device=A n=6", "2m0s device=B n=6")
		h.rejected(0, 1)
	})
}

// eKuiper #1470: without events, no window closed and no alarm came.
func TestIdleSourceClosesItsWindowAndRaisesOneAlarm(t *testing.T) {
	text := flowtest.Pipeline(count10s) + "  quiet: {from: in, steps: [silence: {for: 60s}]}\n"
	for _, restless := range []bool{false, true} {
		h := start(t, text, flowtest.Options{})
		h.restless = restless
		h.sendNow()
		h.pass(4 * second)
		h.sendNow()
		h.pass(11 * second)
		h.expect("10s n=2")
		if h.pass(49 * second); len(h.Take("quiet")) > 0 {
			t.Error("an alarm before 64 s")
		}
		h.pass(second)
		h.pass(hour)
		if alarms := h.Take("quiet"); len(alarms) != 1 || brief(alarms[0]) != "1m4s" {
			t.Errorf("alarms: %v", alarms)
		}
	}
}

func TestWindowOfWindowsClosesWithItsSlowestFeeder(t *testing.T) {
	for _, by := range []string{"", "by: line, "} {
		chain := steps("window: {size: 10s, by: [line, key], select: {n: count()}}", "window: {size: 10s, "+by+"select: {n: sum(n)}}")
		scenario(t, live, chain, func(h *harness) {
			h.send(past+1*second, "line", 1, "key", "fast")
			h.send(past+2*second, "line", 1, "key", "slow")
			h.send(past+15*second, "line", 1, "key", "fast")
			h.send(past+3*second, "line", 1, "key", "slow")
			h.expect()
			h.send(past+15*second, "line", 1, "key", "slow")
			if got := h.Take("out"); len(got) != 1 || number(got[0], "n") != 3 {
				t.Fatalf("got %v", got)
			}
			h.pass(10 * second)
			if got := h.Take("out"); len(got) != 1 || number(got[0], "n") != 2 {
				t.Fatalf("when both were quiet, got %v", got)
			}
		})
	}
}

func TestLongerWindowOfWindowsClosesWhenAllAreQuiet(t *testing.T) {
	scenario(t, live, steps("window: {size: 10s, by: key, select: {n: count()}}", "window: {size: 1m, select: {n: sum(n)}}"), func(h *harness) {
		h.sendNow("key", "a")
		h.pass(59 * second)
		h.sendNow("key", "b")
		h.pass(5 * second)
		h.expect()
		h.pass(second)
		h.expect("1m0s n=2")
		h.sendNow("key", "a")
		h.pass(66 * second)
		h.expect("2m0s n=1")
	})
}

func TestWindowWaitsForAnOpenCycle(t *testing.T) {
	scenario(t, live, steps("window: {while: on, by: key, select: {n: count()}}", "window: {size: 1m, select: {cycles: count()}}"), func(h *harness) {
		h.sendNow("key", "a", "on", true)
		h.sendNow("key", "b", "on", true)
		h.sendNow("key", "b", "on", false)
		h.pass(10 * minute)
		h.expect()
		h.sendNow("key", "a", "on", false)
		h.pass(6 * second)
		h.expect("1m0s cycles=2")

		h.sendNow("key", "stuck", "on", true)
		h.sendNow("key", "b", "on", true)
		h.sendNow("key", "b", "on", false)
		h.pass(61 * minute)
		h.expect("11m0s cycles=1")
	})
}

func TestWindowAddedLaterLearnsOfActiveFeeders(t *testing.T) {
	const first = "window: {size: 10s, by: key, select: {n: count()}}"
	h := live(t, first)
	h.sendNow("key", "a")
	h.sendNow("key", "b")
	if lost := h.Reconfigure(flowtest.Pipeline(first, "window: {size: 10s, select: {n: sum(n)}}")); len(lost) > 0 {
		t.Fatalf("state of %v was lost", lost)
	}
	h.pass(16 * second)
	h.expect("10s n=2")
}

func TestRawEventsMergedWithWindowResults(t *testing.T) {
	h := start(t, `
sources: {in: {type: test}, other: {type: test}}
pipelines:
  slow: {from: other, steps: [window: {size: 10s, wait: 30s, select: {n: count()}}]}
  out: {from: [in, slow], steps: [window: {size: 10s, select: {n: sum(n)}}]}
`, flowtest.Options{})
	for range 60 {
		h.sendNow("n", 1)
		h.feed("other", event.Event{Time: h.Now})
		h.pass(second)
	}
	h.expect("10s n=20", "20s n=20", "30s n=20")
	h.rejected(0, 0)
}

func TestIdleKeysMakeRoomButTheirWindowsStayClosed(t *testing.T) {
	h := start(t, "limits: {keys: 2}\n"+flowtest.Pipeline("window: {size: 10s, by: key, select: {n: count()}}"), flowtest.Options{})
	h.restless = true
	for _, key := range []string{"a", "b", "c"} {
		h.Feed("in", at(0, "key", key))
	}
	h.counted("rejected: too many keys", 1)
	if !strings.Contains(h.warnings(), "limits.keys") {
		t.Errorf("warnings: %q", h.warnings())
	}
	if h.Pass(20 * second); h.warnings() != "" {
		t.Errorf("warnings once there is room: %q", h.warnings())
	}
	h.expect("10s key=a n=1", "10s key=b n=1")
	h.sendNow("key", "c")
	h.send(second, "key", "a")
	h.sendNow("key", "a")
	h.pass(20 * second)
	h.expect("30s key=a n=1", "30s key=c n=1")
	h.rejected(1, 0)
}

// A device that boots in 1970 sends one reading before its clock is set.
func TestNothingHoldsThroughAJumpOfYears(t *testing.T) {
	for step, want := range map[string][]string{
		"alarm: {raise: x > 0, for: 10s}":                           {"10s x=1 alarm=true", "12s x=0 alarm=false"},
		"trend: {when: x > 0, for: 10s}":                            {"0s x=1 trend=false", "3s x=1 trend=false", "10s x=1 trend=true", "12s x=0 trend=false"},
		"limit: {for: 10s}":                                         {"0s x=1", "3s x=1"},
		"rolling: {set: {on: duration(x)}}":                         {"0s x=1 on=0", "3s x=1 on=3", "12s x=0 on=12"},
		"window: {events: 4, select: {on: duration(x)}}":            {"12s on=12"},
		"window: {while: x, select: {n: count(), on: duration(x)}}": {"3s n=2 on=12"},
	} {
		scenario(t, replay, steps(step, `filter: time > "2000-01-01T00:00:00Z"`), func(h *harness) {
			h.send(-today, "x", 1)
			h.send(0, "x", 1)
			h.send(3*second, "x", 1)
			h.send(12*second, "x", 0)
			h.End()
			h.expect(want...)
		})
	}
}

func TestResultsOfWindowsHoldFromTheirEnd(t *testing.T) {
	scenario(t, replay, steps("window: {size: 10s, select: {n: count()}}", "window: {size: 30s, select: {area: integral(n), mean: time_mean(n)}}"), func(h *harness) {
		h.sendAll(0, second, 11*second, 21*second, 22*second, 31*second, 41*second)
		h.End()
		h.expect("30s area=30 mean=1.5", "1m0s area=30 mean=1.5")
	})
}

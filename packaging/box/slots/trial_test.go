package slots

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/internal/appliance"
)

func TestTrial(t *testing.T) {
	always := func(time.Duration) bool { return true }
	for name, c := range map[string]struct {
		before  Baseline
		reports func(time.Duration) bool
		problem string
		want    string
	}{
		"healthy":               {Baseline{Ports: 2}, always, "", "1m0s kept"},
		"slow to start":         {Baseline{}, func(now time.Duration) bool { return now >= 10*time.Minute }, "", "11m0s kept"},
		"never up":              {Baseline{}, func(time.Duration) bool { return false }, "", "16m0s the gateway did not become healthy"},
		"hangs after its start": {Baseline{}, func(now time.Duration) bool { return now < 50*time.Second }, "", "16m0s the gateway did not become healthy"},
		"stalls again and again": {
			Baseline{}, func(now time.Duration) bool { return now%(2*time.Minute) < 30*time.Second }, "", "16m0s the gateway did not become healthy",
		},
		"refuses the configuration":     {Baseline{}, always, "unknown step", "0s it cannot run the configuration: unknown step"},
		"so did the version before it":  {Baseline{Idle: true}, always, "unknown step", "1m0s kept"},
		"lacks a network port's driver": {Baseline{Ports: 3}, always, "", "16m0s only 2 of the 3 network ports"},
	} {
		trial, got := Trial{Length: time.Minute, Before: c.before}, ""
		for now := time.Duration(0); got == "" && now < time.Hour; now += 2 * time.Second {
			if c.reports(now) {
				trial.Hear(now, appliance.Report{Problem: c.problem})
			}
			if keep, failure := trial.Verdict(now, 2); keep {
				got = fmt.Sprint(now, " kept")
			} else if failure != "" {
				got = fmt.Sprint(now, " ", failure)
			}
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAVersionThatLosesThePageIsNotKept(t *testing.T) {
	for _, hadNone := range []bool{false, true} {
		trial := Trial{Before: Baseline{NoPage: hadNone}}
		trial.Hear(0, appliance.Report{PageProblem: "web.pem is unreadable"})
		if keep, failure := trial.Verdict(0, 0); keep != hadNone || strings.Contains(failure, "web.pem") == hadNone {
			t.Errorf("with NoPage %v: %v, %q", hadNone, keep, failure)
		}
	}
}

package slots

import (
	"cmp"
	"fmt"
	"time"

	"gateway/internal/appliance"
)

const (
	// longestSilence between two reports still counts as healthy.
	longestSilence = time.Minute
	// Grace is how long a new version may take to become healthy.
	Grace = 15 * time.Minute
)

// Trial judges a new version. It asks nothing of sources, sinks or the buffer's
// room, since a dead uplink or a full buffer is not the version's fault.
// Times count from the start of the trial.
type Trial struct {
	// Length is how long the gateway must be healthy without a break.
	Length time.Duration
	Before Baseline

	healthy     bool
	since, last time.Duration
	failure     string
}

// Hear takes a report, which the daemon sends only while its engine and its page answer.
func (t *Trial) Hear(now time.Duration, report appliance.Report) {
	if report.Problem != "" && !t.Before.Idle {
		t.Fail("it cannot run the configuration: " + report.Problem)
	}
	if report.PageProblem != "" && !t.Before.NoPage {
		t.Fail("its page cannot be reached: " + report.PageProblem)
	}
	if !t.healthy || now-t.last > longestSilence {
		t.healthy, t.since = true, now
	}
	t.last = now
}

// Fail ends the trial.
func (t *Trial) Fail(reason string) { t.failure = cmp.Or(t.failure, reason) }

// Verdict says to keep the version, or why not. While neither is so, the trial goes on.
// Ports is how many network ports the system drives, with or without a cable.
func (t *Trial) Verdict(now time.Duration, ports int) (keep bool, failure string) {
	steady := t.healthy && t.last-t.since >= t.Length && now-t.last <= longestSilence
	switch {
	case t.failure != "":
		return false, t.failure
	case steady && ports >= t.Before.Ports:
		return true, ""
	case now < t.Length+Grace:
		return false, ""
	case steady:
		return false, fmt.Sprintf("only %d of the %d network ports work with it", ports, t.Before.Ports)
	}
	return false, "the gateway did not become healthy in time"
}

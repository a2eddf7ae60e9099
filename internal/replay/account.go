package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gateway/internal/flow"
	"gateway/internal/health"
	"gateway/internal/ledger"
)

// examples is how many causes an account shows for each reason.
const examples = 3

// Result is the account of a replay.
type Result struct {
	// Kinds names the steps that ran.
	Kinds    []string
	Ledger   *ledger.Ledger
	Warnings []health.Warning
	// parts are the sources that were read, then the steps in their order.
	parts []string
}

// Account says, line by line, what each part was given, what it did not pass on, and why.
func (r Result) Account() []string {
	var lines []string
	rejects := r.Ledger.Rejects()
	for _, part := range r.parts {
		counts := r.Ledger.Account(part).Counts()
		verb := "in"
		if strings.HasPrefix(part, flow.SourcePart) {
			verb = "read"
		}
		lines = append(lines, fmt.Sprintf("%s: %d %s, %d out", part, counts[ledger.Received], verb, counts[ledger.Emitted]))
		for _, outcome := range slices.Sorted(maps.Keys(counts)) {
			if _, reason, hasReason := strings.Cut(outcome, ": "); hasReason {
				lines = append(lines, fmt.Sprintf("  %d %s", counts[outcome], outcome))
				for _, cause := range causes(rejects, part, reason) {
					lines = append(lines, "    "+cause)
				}
			}
		}
	}
	for _, warning := range r.Warnings {
		lines = append(lines, fmt.Sprintf("warning: %s: %s", warning.Part, warning.Text))
	}
	return lines
}

func causes(rejects []ledger.Reject, part, reason string) (found []string) {
	const shown = 160
	for _, reject := range rejects {
		if reject.Part != part || reject.Reason != reason {
			continue
		}
		// A file's fault names its line. A step's needs its event to be found.
		if cause := reject.Detail; strings.HasPrefix(part, flow.SourcePart) {
			found = append(found, cause)
		} else {
			found = append(found, fmt.Sprintf("%s: %.*s", cause, shown, reject.Evidence))
		}
		if len(found) == examples {
			break
		}
	}
	return found
}

// unusable returns an error for a source of which everything was rejected.
func (r Result) unusable(source string) error {
	part := flow.SourcePart + source
	if r.Ledger.Account(part).Counts()[ledger.Emitted] > 0 {
		return nil
	}
	for _, reject := range r.Ledger.Rejects() {
		if reject.Part == part {
			return fmt.Errorf("%s: nothing could be read: %s", part, reject.Detail)
		}
	}
	return nil
}

package ledger

import (
	"slices"
	"strings"
)

// Total adds up the counts of some outcomes, whatever their reasons.
func Total(counts map[string]uint64, outcomes ...string) (sum uint64) {
	for counter, n := range counts {
		if outcome, _, _ := strings.Cut(counter, ": "); slices.Contains(outcomes, outcome) {
			sum += n
		}
	}
	return sum
}

// Unexplained returns how many more events came in to a source, step or sink
// than have an outcome or are still held. It is zero when the numbers add up.
func Unexplained[N int | uint64](counts map[string]uint64, held N) int64 {
	return int64(Total(counts, Received, Queued, Made) - Total(counts, Emitted, Delivered, Folded, Dropped, Rejected, Lost) - uint64(held))
}

// Reconcile makes an account add up after what its part holds has changed under it. Events that
// are gone are lost for a reason, and those that it has taken over count under the outcome of coming in.
func (a *Account) Reconcile(held uint64, in, reason string) {
	if missing := Unexplained(a.Counts(), held); missing > 0 {
		a.Because(Lost, reason).N += uint64(missing)
	} else if missing < 0 {
		a.Counter(in).N += uint64(-missing)
	}
}

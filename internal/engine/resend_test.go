package engine

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
)

const forwarding = "  all: {from: in, to: out}"

// reject returns once the sink has rejected so many further readings, which hardly compress.
func (r *rig) reject(count int) {
	r.sinkRejects.Store(true)
	want := r.now().Sinks[0].Counts["rejected: refused"] + uint64(count)
	for i := range count {
		r.messages <- reading(math.Sqrt(float64(i)))
	}
	r.await("the rejects", func() bool { return r.now().Sinks[0].Counts["rejected: refused"] == want })
	r.sinkRejects.Store(false)
}

func (r *rig) resendAll() int {
	count, err := r.Resend(context.Background(), "")
	expect(r.t, err, "<nil>")
	return count
}

func TestAllRejectedEventsCanBeSentAgainAfterACrash(t *testing.T) {
	t.Parallel()
	const count = 2*writeEvents + 1
	r := newRig(t)
	r.start(forwarding, nil)
	r.reject(count)
	r.commit()
	r.crash()

	// Those that are rejected once more stay, and do not go round and round.
	r.sinkRejects.Store(true)
	r.start(forwarding, nil)
	expect(t, r.resendAll(), fmt.Sprint(count))
	r.await("the rejects", func() bool { return r.now().Sinks[0].Counts["rejected: refused"] == 2*count })
	r.sinkRejects.Store(false)

	expect(t, r.resendAll(), fmt.Sprint(count))
	for i, e := range r.awaitDelivered(count) {
		if !hasX(&e, math.Sqrt(float64(i))) {
			t.Fatalf("event %d is %s", i, &e)
		}
	}
	if rejects, _ := r.Rejects(context.Background()); r.resendAll() != 0 || len(rejects) != 0 {
		t.Errorf("some are still kept, and %d listed", len(rejects))
	}
}

func TestRejectedEventsNeverFillTheBuffer(t *testing.T) {
	t.Parallel()
	const count = 30_000
	r := newRig(t)
	r.settings = "buffer: {quota: 2MB}"
	r.start(forwarding, nil)
	r.reject(count)
	size, kept := r.refused.size(), r.resendAll()
	if size > 200_000 || kept == 0 || kept == count || !hasX(&r.awaitDelivered(kept)[kept-1], math.Sqrt(count-1)) {
		t.Errorf("%d are kept in %d bytes, or the newest is not among them", kept, size)
	}
}

func TestAStoreOfRejectsThatCannotBeOpenedBlocksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	expect(t, os.WriteFile(filepath.Join(r.dir, refusedFolder), nil, 0o600), "<nil>")
	r.start(forwarding, nil)
	r.reject(1)
	r.send(2)
	expect(t, &r.awaitDelivered(1)[0], `"x":2`)
	expect(t, r.now().Warnings, "rejects not kept")
}

package engine

import (
	"context"
	"os"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const summing = "  sums: {from: in, steps: [{rolling: {set: {sum: sum(x)}}}], to: out}\n"

func TestApplyKeepsWhatDidNotChange(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start(summing, nil)
	r.send(1)

	expect(t, r.Apply(context.Background(), r.configuration("", "  sums: {from: in, steps: [{set: {y: nope(x)}}]}")), "unknown function")
	r.send(2)
	expect(t, r.Apply(context.Background(), r.configuration("", summing+"  more: {from: sums}")), "<nil>")
	r.send(3)
	expect(t, r.connections.Load(), "1")
	expect(t, r.Apply(context.Background(), r.configuration("another address", summing)), "<nil>")
	r.send(4)
	expect(t, r.connections.Load(), "2")
	r.stop()
	r.start(summing, nil)
	r.send(5)

	delivered := r.awaitDelivered(5)
	for i, want := range []string{`"sum":1}`, `"sum":3}`, `"sum":6}`, `"sum":10}`, `"sum":15}`} {
		expect(t, &delivered[i], want)
	}
}

func TestEventsThatAStepHeldAreAccountedForAfterAChange(t *testing.T) {
	t.Parallel()
	sorting := func(name, wait string) string {
		return "  " + name + ": {from: in, steps: [{reorder: {wait: " + wait + "}}], to: out}"
	}
	r := newRig(t)
	r.start(sorting("first", "1h"), nil)
	r.send(1)
	r.send(2)
	expect(t, r.now().Pipelines[0].Steps[0].Held.Events, "2")

	expect(t, r.Apply(context.Background(), r.configuration("", sorting("renamed", "1h"))), "<nil>")
	expect(t, r.now().Pipelines[0].Steps[0].Counts, "map[received:2]")
	r.stop()
	expect(t, r.ledger.Account("pipeline first, step 1 (reorder)").Counts(), "map[]")
	r.start(sorting("renamed", "2h"), nil)
	expect(t, r.now().Pipelines[0].Steps[0].Counts, "map[lost: state reset:2 received:2]")
}

func TestAChangeWhileCommitsFailRepeatsAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sinkIsDown.Store(true)
	r.start(summing, nil)
	r.send(1)
	r.commit()
	_ = r.call(context.Background(), func() {
		// This commit begins a new file, in a folder that is gone.
		r.buffer.SegmentSize = 1
		expect(t, os.Rename(r.dir, r.dir+".away"), "<nil>")
		link{context.Background(), r.sources[0]}.Deliver(reading(2))
		expect(t, r.settle(), "cannot write")
	})
	r.sinkIsDown.Store(false)
	r.awaitDelivered(1)

	r.settings = "name: renamed" // which replaces the source and the sink
	expect(t, r.Apply(context.Background(), r.configuration("", summing)), "<nil>")
	expect(t, r.now().Sinks[0].Backlog, "1")
	expect(t, os.Rename(r.dir+".away", r.dir), "<nil>")
	r.send(3)
	r.await("the backlog", func() bool { return r.now().Sinks[0].Backlog == 0 })
	if delivered := r.awaitDelivered(3); len(delivered) != 3 {
		t.Errorf("%d were delivered", len(delivered))
	} else {
		expect(t, &delivered[2], `"sum":6}`)
	}
}

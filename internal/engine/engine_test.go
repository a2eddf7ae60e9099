package engine

import (
	"context"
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

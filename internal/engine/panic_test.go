package engine

import (
	"context"
	"testing"
)

func TestAPanicCostsOneEventOrOneConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sinkPanics.Store(true)
	r.start("  risky: {from: in, steps: [{faulty: {}}], to: out}\n"+summing, nil)
	r.send(stepPoison)
	r.send(1)
	delivered := r.awaitDelivered(3)
	expect(t, &delivered[2], `"sum":14`)
	status := r.now()
	expect(t, status.Pipelines[0].Steps[0].Counts, "map[emitted:1 received:2 rejected: internal error:1]")
	expect(t, status.Warnings, "a fault in the step, in gateway/internal/engine.")
}

func TestAnEventThatMakesASinkPanicBlocksNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sinkIsDown.Store(true)
	r.start(summing, nil)
	for _, x := range []float64{1, 2, sinkPoison, 3} {
		r.send(x)
	}
	r.commit()
	r.sinkIsDown.Store(false)
	expect(t, &r.awaitDelivered(3)[2], `"x":3,`)
	r.await("the count", func() bool { return r.now().Sinks[0].Backlog == 0 })
	expect(t, r.now().Sinks[0].Counts, "map[delivered:3 queued:4 rejected: internal error:1]")
}

func TestAMessageThatEndsTheProcessCausesNoCrashLoop(t *testing.T) {
	t.Parallel()
	const fatal = summing + "  fatal: {from: in, steps: [{faulty: {}}]}"
	r := newRig(t)
	// Nobody is watching at the first crash.
	for range 1 + convictingCrashes {
		r.start(fatal, nil)
		r.messages <- reading(fatalPoison)
		<-r.stopped
		r.stop()
	}
	r.start(fatal, nil)
	r.send(fatalPoison)
	r.send(2)
	expect(t, &r.awaitDelivered(1)[0], `"sum":2}`)
	expect(t, r.now().Warnings, "kept ending the gateway")
	rejects, _ := r.Rejects(context.Background())
	expect(t, rejects, `"x":-13}`)
}

func TestCrashesBetweenMessagesConvictNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 2 + convictingCrashes {
		r.start(summing, nil)
		r.send(1)
		r.commit()
		r.crash()
	}
	r.start(summing, nil)
	expect(t, r.now().Sources[0].Counts, "map[emitted:4 received:4]")
	expect(t, r.suspects.crashes, "[]")
}

func TestAPanicOverStateCostsOnlyThatStepsState(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"Save", "Load", "Held"} {
		t.Run(method, func(t *testing.T) {
			r, pipelines := newRig(t), "  risky: {from: in, steps: [{forgetful: {variant: "+method+"}}]}\n"+summing
			r.start(pipelines, nil)
			r.send(1)
			expect(t, r.Apply(context.Background(), r.configuration("", pipelines)), "<nil>")
			r.send(2)
			r.stop()
			r.start(pipelines, nil)
			r.send(3)
			expect(t, &r.awaitDelivered(3)[2], `"sum":6}`)
			expect(t, r.now().Warnings, "worth reporting")
		})
	}
}

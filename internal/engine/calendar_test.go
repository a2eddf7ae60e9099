package engine

import (
	"testing"
	"time"

	"gateway/internal/event"
)

// bootedIn1970 returns the clock of a new boot, which is not set.
func bootedIn1970(boot string, patience time.Duration) *clock {
	c := newClock()
	c.boot, c.patience, c.uptime = boot, patience, 0
	c.step.Store(-time.Now().UnixNano())
	return c
}

func expectTime(t *testing.T, e event.Event, from, until time.Time, estimated bool) {
	t.Helper()
	at := time.Unix(0, e.Time)
	if at.Before(from.Add(-time.Millisecond)) || at.After(until.Add(time.Millisecond)) || e.Get(estimatedField).True() != estimated {
		t.Errorf("got %s, want a time from %v until %v, and estimated %v", &e, from, until, estimated)
	}
}

func TestWhatIsReadIn1970GetsItsTrueTime(t *testing.T) {
	t.Parallel()
	r, clock := newRig(t), bootedIn1970("first", time.Hour)
	r.start("  all: {from: in, steps: [{set: {seen: time}}], to: out}\n  counts: {from: in, steps: [{window: {size: 100ms, wait: 0s, select: {n: count()}}}], to: out}", clock)
	before := time.Now()
	r.send(1)
	after := time.Now()
	r.await("the window to close", func() bool { return r.now().Sinks[0].Backlog == 2 })
	expect(t, r.now().Warnings, "does not know the time")

	clock.step.Store(0)
	delivered := r.awaitDelivered(2)
	expectTime(t, delivered[0], before, after, false)
	expectTime(t, delivered[1], before, after.Add(100*time.Millisecond), false)
	expect(t, delivered[0].Get(event.NewName("seen")), event.Time(delivered[0].Time).String())
	expect(t, r.now().Warnings, "[]")

	before = time.Now()
	r.send(2)
	delivered = r.awaitDelivered(4)
	expectTime(t, delivered[2], before, time.Now(), false)
	expect(t, &delivered[3], `"n":1}`)
}

func TestTimesThatAreNeverLearnedAreMarkedAsEstimates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start(forwarding, nil)
	r.send(1)
	lastKnown := time.Unix(0, r.awaitDelivered(1)[0].Time)
	r.stop()

	r.sinkIsDown.Store(true)
	r.start(forwarding, bootedIn1970("second", time.Hour))
	r.send(2)
	r.stop()
	r.sinkIsDown.Store(false)
	r.start(forwarding, bootedIn1970("third", 0))
	r.awaitDelivered(2)
	r.send(3)

	delivered := r.awaitDelivered(3)
	expectTime(t, delivered[1], lastKnown, time.Now(), true)
	expectTime(t, delivered[2], time.Unix(0, delivered[1].Time), time.Now(), true)
}

func TestACrashBeforeTheClockIsSetCostsNoTrueTime(t *testing.T) {
	t.Parallel()
	r, first := newRig(t), bootedIn1970("first", time.Hour)
	r.start(forwarding, first)
	before := time.Now()
	r.send(1)
	after := time.Now()
	r.commit()
	r.crash()

	second := newClock()
	second.boot, second.uptime = first.boot, second.started.Sub(first.started)
	r.start(forwarding, second)
	expectTime(t, r.awaitDelivered(1)[0], before, after, false)
}

func TestATimeThatSystemdGuessedIsNotBelieved(t *testing.T) {
	c := newClock()
	c.guessed, c.uptime = time.Now().UnixNano(), 10*time.Second
	if wall := c.now().wall; wall >= plausible {
		t.Errorf("the guess gives the time %v", time.Unix(0, wall))
	}
	if c.step.Store(int64(time.Hour)); c.now().wall < plausible {
		t.Error("a clock that was set is not believed")
	}
}

func TestAClockThatFallsBackTo1970LetsNoProvisionalTimeOut(t *testing.T) {
	t.Parallel()
	r, clock := newRig(t), newClock()
	clock.patience = 0
	r.start(forwarding, clock)
	r.send(1)
	before := time.Now()
	clock.step.Store(-before.UnixNano())
	r.messages <- reading(2)
	expectTime(t, r.awaitDelivered(2)[1], before, time.Now(), true)
}

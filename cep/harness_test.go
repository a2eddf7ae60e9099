package cep_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
	"gateway/internal/ledger"
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
	year   = 365 * day
	// today is 2026-01-01, and so on every grid of a day or less.
	today = 1767225600 * second
)

type harness struct {
	*flowtest.Harness
	t flowtest.T
	// restless restarts before and after each event and each pause, which must change nothing.
	restless bool
}

func start(t flowtest.T, text string, options flowtest.Options) *harness {
	t.Helper()
	h := &harness{Harness: flowtest.New(t, text, options), t: t}
	h.Now = int64(today)
	return h
}

func live(t flowtest.T, steps ...string) *harness {
	t.Helper()
	return start(t, flowtest.Pipeline(steps...), flowtest.Options{})
}

func replay(t flowtest.T, steps ...string) *harness {
	t.Helper()
	return start(t, flowtest.Pipeline(steps...), flowtest.Options{Replay: true})
}

// scenario runs a test as it is, and again with restarts all the way through.
func scenario(t *testing.T, build func(flowtest.T, ...string) *harness, steps []string, run func(h *harness)) {
	t.Helper()
	for _, name := range []string{"steady", "restarts"} {
		t.Run(name, func(t *testing.T) {
			h := build(t, steps...)
			h.restless = name == "restarts"
			run(h)
		})
	}
}

func steps(steps ...string) []string { return steps }

// at makes an event some time after today.
func at(after time.Duration, namesAndValues ...any) event.Event {
	return flowtest.Event(today+after, namesAndValues...)
}

func (h *harness) feed(source string, events ...event.Event) {
	for _, e := range events {
		if h.Feed(source, e); h.restless {
			h.Restart()
		}
		h.balanced()
	}
}

// send feeds an event with the given time.
func (h *harness) send(after time.Duration, namesAndValues ...any) {
	h.feed("in", at(after, namesAndValues...))
}

// sendAll feeds an event without fields at each time.
func (h *harness) sendAll(times ...time.Duration) {
	for _, after := range times {
		h.send(after)
	}
}

// sendNow feeds an event that bears the time of the box's clock.
func (h *harness) sendNow(namesAndValues ...any) {
	h.send(time.Duration(h.Now)-today, namesAndValues...)
}

func (h *harness) pass(duration time.Duration) {
	if h.Pass(duration); h.restless {
		h.Restart()
	}
}

// brief spells an event like "1m0s n=3", with its time counted from today.
func brief(e event.Event) string {
	parts := []string{(time.Duration(e.Time) - today).String()}
	for _, field := range e.Fields {
		parts = append(parts, field.Name.String()+"="+field.Value.String())
	}
	return strings.Join(parts, " ")
}

// balanced checks that each step can say what became of every event.
func (h *harness) balanced() {
	h.t.Helper()
	for _, step := range h.Flow.Steps() {
		var held int
		if step.Held != nil {
			held = step.Held.Events
		}
		if counts := h.Ledger.Account(step.Part).Counts(); ledger.Unexplained(counts, held) != 0 {
			h.t.Fatalf("%s does not add up: %v, and %d held", step.Part, counts, held)
		}
	}
}

func (h *harness) results() []string {
	h.balanced()
	var got []string
	for _, e := range h.Take("out") {
		got = append(got, brief(e))
	}
	return got
}

// expect checks the results since the last call.
func (h *harness) expect(want ...string) {
	h.t.Helper()
	if got := h.results(); !slices.Equal(got, want) {
		h.t.Fatalf("got\n  %s\nwant\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func (h *harness) counted(outcome string, want int) {
	h.t.Helper()
	if got := h.Count(outcome); got != uint64(want) {
		h.t.Fatalf("%s: %d, want %d; rejects: %+v", outcome, got, want, h.Ledger.Rejects())
	}
}

// rejected checks how many events were late, and how many wild.
func (h *harness) rejected(late, wild int) {
	h.t.Helper()
	h.counted("rejected: late", late)
	h.counted("rejected: wild timestamp", wild)
}

func (h *harness) warnings() string {
	var texts []string
	for _, warning := range h.Health.Warnings() {
		texts = append(texts, warning.Text)
	}
	return strings.Join(texts, "\n")
}

func field(e event.Event, name string) event.Value { return e.Get(event.NewName(name)) }

func number(e event.Event, name string) float64 {
	x, ok := field(e, name).Number()
	if !ok {
		return math.NaN()
	}
	return x
}

func totalN(events []event.Event) (sum float64) {
	for _, e := range events {
		sum += number(e, "n")
	}
	return sum
}

package connectors

import (
	"context"
	"time"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// SinkKind describes a type of sink.
type SinkKind = spec.Kind[Env, Sink]

// Sink is where results go. One goroutine calls it: Connect, then Write until
// that fails, then Close, and after a pause all over again.
type Sink interface {
	Connect(ctx context.Context) error
	// Write sends events in order, and says what became of them. With an error,
	// those from Outcome.Done on are kept for another try; without one, Done is
	// above zero and the rest come again at once. Writing an event twice sends
	// the same twice. The events are valid only during the call, and stay unchanged.
	Write(ctx context.Context, outputs []Output) (Outcome, error)
	Close()
}

// Urgent is a sink whose events are committed at once, since somebody is waiting for them.
type Urgent interface {
	Urgent()
}

// Historian is a sink that records events' times for good. While the box does
// not know the time, its events wait a while for the clock to be set.
type Historian interface {
	Historian()
}

// Lasting is a sink that holds a connection, which may end while there is nothing to write.
type Lasting interface {
	// Alive returns a context that ends with the present connection, for its cause.
	Alive() context.Context
}

// Output is an event on its way to a sink.
type Output struct {
	Pipeline string
	// Waited is how long the event has been in the buffer, by a clock that never steps.
	Waited time.Duration
	event.Event
}

// Outcome is what became of the events of one Write.
type Outcome struct {
	// Done is how many events, from the first on, are dealt with: delivered, rejected or dropped.
	Done int
	// Rejected events can never be delivered. Each is listed once.
	Rejected []Refusal
	// SetAside lists single values that were left out of delivered events.
	SetAside []Refusal
	// Dropped counts, by reason, the events that were left out on purpose.
	Dropped map[string]int
}

// Refusal is a Fault of the event at an index below Outcome.Done.
type Refusal struct {
	Index int
	Fault
}

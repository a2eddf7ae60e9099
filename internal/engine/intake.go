package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gateway/connectors"
)

// The intake wakes the engine at a batch, and makes sources wait at the limit.
const (
	batchInputs, limitInputs = 512, 2048
	batchBytes, limitBytes   = 128 << 10, 512 << 10
)

type inputKind uint8

const (
	inputMessage inputKind = iota
	inputUp
	inputDown
	inputCaughtUp
	inputEnd
	inputBarrier
)

// input is one thing that a source has told the engine.
type input struct {
	kind    inputKind
	source  *source
	at      moment
	message connectors.Message
	// until is how long an inputCaughtUp holds.
	until time.Duration
	// reached is closed when an inputBarrier is processed.
	reached chan struct{}
}

// intake is the queue from all sources to the engine. It sets the one order of
// inputs, and lets the engine sleep while they gather, since waking costs more than a message does.
type intake struct {
	clock *clock
	wake  chan struct{}
	// eager makes every message pressing, because somebody may be waiting for its result.
	eager atomic.Bool
	// hurried says that a source wants a commit now.
	hurried atomic.Bool
	// mostBytes is the limit of the queue. It is lower under a small quota, which one batch must not overrun.
	mostBytes atomic.Int64

	mu          sync.Mutex
	queue, done []input
	messages    int
	bytes       int
	// room is closed when the full queue is taken.
	room chan struct{}
}

func newIntake(clock *clock) *intake {
	q := &intake{clock: clock, wake: make(chan struct{}, 1)}
	q.mostBytes.Store(limitBytes)
	return q
}

func (q *intake) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// put adds an input, and then waits while the queue is full, unless ctx has ended.
func (q *intake) put(ctx context.Context, in *input) {
	q.mu.Lock()
	in.at = q.clock.now()
	q.queue = append(q.queue, *in)
	wake := in.kind == inputBarrier || in.kind == inputEnd || len(q.queue) == batchInputs
	if in.kind == inputMessage {
		before := q.bytes
		q.messages, q.bytes = q.messages+1, q.bytes+sizeOf(&in.message)
		wake = wake || q.messages == 1 || before < batchBytes && q.bytes >= batchBytes
	}
	if (len(q.queue) >= limitInputs || int64(q.bytes) >= q.mostBytes.Load()) && q.room == nil {
		q.room, wake = make(chan struct{}), true
	}
	room := q.room
	q.mu.Unlock()
	if wake {
		q.signal()
	}
	if room != nil {
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
}

func sizeOf(m *connectors.Message) int {
	const fieldSize = 40
	if m.Event != nil {
		return fieldSize * len(m.Event.Fields)
	}
	return len(m.Payload)
}

// take returns all that is queued, valid until the next call.
func (q *intake) take() []input {
	clear(q.done)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue, q.done = q.done[:0], q.queue
	q.messages, q.bytes = 0, 0
	if q.room != nil {
		close(q.room)
		q.room = nil
	}
	return q.done
}

// forget drops what some sources have queued while the intake was paused. None of it is acknowledged.
func (q *intake) forget(sources []*connector) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = slices.DeleteFunc(q.queue, func(in input) bool { return in.source != nil && slices.Contains(sources, in.source.connector) })
}

// waiting reports whether a message is queued.
func (q *intake) waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.messages > 0
}

// pressing reports whether the queue should be processed before the next tick or commit.
func (q *intake) pressing() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.room != nil || len(q.queue) >= batchInputs || q.bytes >= batchBytes || len(q.queue) > q.messages || q.messages > 0 && q.eager.Load()
}

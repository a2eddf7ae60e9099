// Package connectors is the contracts of sources and sinks. A connector speaks
// its protocol and nothing more: the engine owns reconnection, back-off,
// durability, health and counters.
package connectors

import (
	"context"
	"time"

	"gateway/internal/codec"
	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/spec"
)

// SourceKind describes a type of source.
type SourceKind = spec.Kind[Env, Source]

// Env is a connector's surroundings.
type Env struct {
	// Gateway is the configuration's `name`, and Name the connector's own.
	Gateway, Name string
	// BoxID is random and stored with the data, so that copies of one configuration stay apart.
	BoxID string
	// DataDir is the data folder, or "" where nothing is stored.
	DataDir string
	Zone    *time.Location
	Health  health.Reporter
	Notes   *Notes
}

// Source is where data comes from. It is a Live source, a Recording, or both;
// the daemon prefers Live. If its settings embed decode.Settings, they say how
// its payloads become events.
type Source any

// Live is a source that the daemon keeps connected.
type Live interface {
	// Run makes one connection and reads from it, until it fails or ctx ends.
	Run(ctx context.Context, intake Intake) error
}

// Sampler is a Live source whose Run would leave traces at the other end.
type Sampler interface {
	// Sample is Run for a look at the data, which disturbs no source that runs.
	Sample(ctx context.Context, intake Intake) error
}

// Intake is the engine's end of a connection. It is safe for concurrent use.
type Intake interface {
	// Connected says that the source is up. It comes before the first message.
	Connected()
	// Deliver hands over a message and its memory. It blocks while the engine is far behind.
	Deliver(m Message)
	// CaughtUp says that the other end is there and holds nothing back, and
	// that this is expected to be said again within the given time.
	CaughtUp(next time.Duration)
	// Hurry asks for a commit now, because the other end may be waiting for it.
	Hurry()
}

// Message is one thing that a source has read: a payload to decode, an event, or only Faults.
type Message struct {
	Topic   string
	Payload []byte
	// Event is what a source has decoded itself. Its time may be event.NoTime.
	Event *event.Event
	// Faults say what could not be read. Beside an Event they are single values
	// that were left out. Otherwise the first rejects the message, with Payload as evidence.
	Faults []Fault
	// Receipt is the source's own, for its Memory.
	Receipt uint64
	// Ahead is set by a playback, not a source, for a wild time: how far the Event lies ahead of its neighbours.
	Ahead uint64
}

// Due returns the time at which a recorded message is taken to have arrived, or event.NoTime.
func (m *Message) Due() int64 {
	if m.Event == nil {
		return event.NoTime
	}
	return m.Event.Time - int64(m.Ahead)
}

// Fault is why something could not be used.
type Fault struct {
	// Reason is what it is counted under: one of a few short phrases, such as "bad status".
	Reason string
	// Detail names the cause, and the cure where there is one. A value's fault without it is only counted.
	Detail string
}

// Memory is a source that keeps track of what is committed, to acknowledge it
// or to go on from there. The engine calls these methods from one goroutine, beside Run.
type Memory interface {
	// Admit is called for each delivered message, in order. It returns false for a repeat.
	Admit(m *Message) bool
	// Save writes what is to be committed with the messages admitted so far:
	// all of it, or only what has changed since the last Save.
	Save(w *codec.Writer, whole bool)
	// Load applies one Save, before the source starts. A whole one comes first.
	Load(r *codec.Reader)
	// Committed says that the last Save is on disk. It must not block.
	Committed()
}

// Replier is a source that can publish what its decoder asks for, such as a Sparkplug rebirth request.
type Replier interface {
	// Reply sends a message if it can, without blocking.
	Reply(topic string, payload []byte)
}

// Recording is a source whose events can be read one after another, and so be
// replayed, and merged with others by time.
type Recording interface {
	// Open starts reading: after what its Memory has admitted, if it has one.
	// With follow set, it expects more to be written.
	Open(follow bool) (Tape, error)
	// Playback says how the recording is played.
	Playback() Playback
}

// IsRecorded reports whether the daemon plays a source in event time, up to an end.
func IsRecorded(source Source) bool {
	_, live := source.(Live)
	recording, recorded := source.(Recording)
	return !live && recorded && !recording.Playback().Follow
}

// Playback is how a Recording is played.
type Playback struct {
	// Follow makes the daemon wait for more at the end. Otherwise it ends the input, as a replay does.
	Follow bool
	// Speed, if not zero, paces the daemon by the events' times: 1 is real time.
	Speed float64
	// Endless says that it never runs out, so that only a `limit` ends its replay.
	Endless bool
}

// Tape is an open Recording.
type Tape interface {
	// Next returns a message with an Event or Faults, valid until the next call.
	// It returns io.EOF at the end; a followed tape may have more later.
	Next() (Message, error)
	Close() error
}

// Encoded is a source that delivers payloads.
type Encoded interface {
	// Decoder returns what turns them into events. It is the engine's to use.
	Decoder() *decode.Decoder
}

// Shared is a source that may split its messages with other gateways.
type Shared interface {
	// Partial reports whether this gateway gets only a part of them, so that no step may keep state.
	Partial() bool
}

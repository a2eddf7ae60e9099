package engine

import (
	"time"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/flow"
)

// entryKind is stored on disk.
type entryKind byte

const (
	entryMessage entryKind = iota
	entryDown
	entryLive
	entryEnd
	entryTick
)

// entry is one change to the flow. A snapshot and the entries since give the same state again.
type entry struct {
	kind entryKind
	at   moment
	// source is a place in the list of sources of the last snapshot.
	source  int
	message *connectors.Message
	flag    bool
	passed  time.Duration
}

// applyTo makes the change. A source that is no longer configured is nil.
func (c *entry) applyTo(f *flow.Flow, sources []*flow.Source) {
	f.SetClock(c.at.wall, c.at.elapsed)
	if c.kind == entryTick {
		f.Tick(c.passed)
		return
	}
	switch source := sources[c.source]; {
	case source == nil:
	case c.kind == entryMessage:
		source.Take(c.message)
	case c.kind == entryDown:
		source.SetDown(c.flag)
	case c.kind == entryLive:
		source.Live = c.flag
	case c.kind == entryEnd:
		source.End()
	}
}

// journal is the entries since the last commit. It gives up once a snapshot
// would be the cheaper thing to write, so small states are never journalled.
type journal struct {
	codec.Writer
	// room is how many bytes are worth writing; at zero the next commit takes a snapshot.
	room    int
	events  event.Encoder
	last    moment
	elapsed time.Duration
}

// steady keeps elapsed time from going back where a tick overtakes a message.
func (j *journal) steady(elapsed time.Duration) time.Duration {
	j.elapsed = max(j.elapsed, elapsed)
	return j.elapsed
}

func (j *journal) restart(room int) {
	j.Reset()
	j.events.Reset()
	j.room, j.last = room, moment{}
}

func (j *journal) abandon() { j.restart(0) }

func (j *journal) abandoned() bool { return j.room <= 0 }

func (j *journal) record(c *entry) {
	if j.abandoned() || c.kind == entryMessage && c.message.Event == nil && len(c.message.Faults) > 0 {
		return
	}
	j.Byte(byte(c.kind))
	j.Uint(uint64(c.source))
	j.Int(int64(c.at.elapsed - j.last.elapsed))
	// The wall clock keeps pace, unless it is stepped.
	j.Int(c.at.wall - j.last.wall - int64(c.at.elapsed-j.last.elapsed))
	j.last = c.at
	switch c.kind {
	case entryMessage:
		if j.Bool(c.message.Event != nil); c.message.Event != nil {
			j.events.Encode(&j.Writer, c.message.Event)
			j.Uint(c.message.Ahead)
		} else {
			j.Text(c.message.Topic)
			j.Bytes(c.message.Payload)
		}
	case entryTick:
		j.Int(int64(c.passed))
	default:
		j.Bool(c.flag)
	}
	if len(j.Data) >= j.room {
		j.abandon()
	}
}

// rerun applies the entries of one commit.
func rerun(r *codec.Reader, f *flow.Flow, sources []*flow.Source) error {
	var events event.Decoder
	var decoded event.Event
	var at moment
	for r.More() {
		c := entry{kind: entryKind(r.Byte()), source: int(r.Uint())}
		passed := r.Int()
		at = moment{wall: at.wall + passed + r.Int(), elapsed: at.elapsed + time.Duration(passed)}
		switch c.at = at; {
		case c.kind == entryTick:
			c.passed = time.Duration(r.Int())
		case c.source < 0 || c.source >= len(sources):
			r.Fail()
		case c.kind != entryMessage:
			c.flag = r.Bool()
		case r.Bool():
			events.Decode(r, &decoded)
			c.message = &connectors.Message{Event: &decoded, Ahead: r.Uint()}
		default:
			c.message = &connectors.Message{Topic: r.Text(), Payload: r.Bytes()}
		}
		if r.Err() == nil {
			c.applyTo(f, sources)
		}
	}
	return r.Err()
}

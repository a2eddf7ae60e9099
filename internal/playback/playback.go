// Package playback merges recordings by time, for a replay and for the daemon.
package playback

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
)

// A jump ahead of up to smallJump is believed. A longer one is wild if the two messages after it are back at the
// old time, as one could be merely late. At the end of a recording one is enough, if the jump is a farJump.
const (
	smallJump = float64(time.Minute)
	farJump   = float64(time.Hour)
	// maxAhead bounds the search for them among unreadable messages.
	maxAhead = 16
)

// Track is one open recording in a merge.
type Track struct {
	Tape connectors.Tape
	// Stopped is why the track gives nothing for now: io.EOF, or a failure. Clear it to try again.
	Stopped error

	head   connectors.Message
	loaded bool
	// previous is when the last message with a time was due, if started.
	previous int64
	started  bool
	// ahead has copies of the messages that were read to judge a jump, and stops is what ended them.
	ahead []connectors.Message
	stops error
}

// Next returns the earliest message that any track has, valid until the next
// call, and that track's index. Each track keeps its own order, and the first
// one wins a tie. A wild time does not hold its track back. A nil message says
// that the track has just stopped, and a negative index that all have.
func Next(tracks []*Track) (int, *connectors.Message) {
	earliest := -1
	for i, track := range tracks {
		if track.Stopped != nil {
			continue
		}
		if !track.loaded {
			if track.Stopped = track.load(); track.Stopped != nil {
				return i, nil
			}
			track.loaded = true
		}
		if earliest < 0 || track.head.Due() < tracks[earliest].head.Due() {
			earliest = i
		}
	}
	if earliest < 0 {
		return -1, nil
	}
	tracks[earliest].loaded = false
	return earliest, &tracks[earliest].head
}

// AtEnd reports whether the track stopped only because it has no more.
func (t *Track) AtEnd() bool { return errors.Is(t.Stopped, io.EOF) }

func (t *Track) load() (err error) {
	copied := len(t.ahead) > 0
	switch {
	case copied:
		t.head = t.ahead[0]
		t.ahead = slices.Delete(t.ahead, 0, 1)
	case t.stops != nil:
		err, t.stops = t.stops, nil
	default:
		t.head, err = t.Tape.Next()
	}
	at := t.head.Due()
	if err != nil || at == event.NoTime {
		return err
	}
	if !t.started || gap(t.previous, at) > smallJump {
		if !copied {
			t.head = Copy(t.head)
		}
		t.head.Ahead = uint64(at - t.judge(at))
	}
	t.previous, t.started = t.head.Due(), true
	return nil
}

// judge returns the head's time, or if that is wild the next message's.
func (t *Track) judge(at int64) int64 {
	instead := at
	for i := 0; i < maxAhead && t.readAhead(i); i++ {
		switch next := t.ahead[i].Due(); {
		case next == event.NoTime:
		case gap(next, at) <= smallJump || t.started && gap(next, at) <= gap(t.previous, next):
			return at
		case instead != at:
			return instead
		default:
			instead = next
		}
	}
	if t.started && gap(t.previous, at) >= farJump {
		return instead
	}
	return at
}

// readAhead reports whether there is an i-th message after the head.
func (t *Track) readAhead(i int) bool {
	if i == len(t.ahead) && t.stops == nil {
		var next connectors.Message
		if next, t.stops = t.Tape.Next(); t.stops == nil {
			t.ahead = append(t.ahead, Copy(next))
		}
	}
	return i < len(t.ahead)
}

// Copy returns a message that stays valid when its tape goes on.
func Copy(m connectors.Message) connectors.Message {
	m.Payload, m.Faults = bytes.Clone(m.Payload), slices.Clone(m.Faults)
	if m.Event != nil {
		m.Event = new(m.Event.Clone())
	}
	return m
}

// gap cannot overflow, however wild the times.
func gap(from, until int64) float64 { return float64(until) - float64(from) }

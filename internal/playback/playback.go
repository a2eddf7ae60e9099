// Package playback merges recordings by time, for a replay and for the daemon.
package playback

import (
	"errors"
	"io"

	"gateway/connectors"
	"gateway/internal/event"
)

// Track is one open recording in a merge.
type Track struct {
	Tape connectors.Tape
	// Stopped is why the track gives nothing for now: io.EOF, or a failure. Clear it to try again.
	Stopped error

	head   connectors.Message
	loaded bool
}

// Next returns the earliest message that any track has, valid until the next
// call, and that track's index. Each track keeps its own order, and the first
// one wins a tie. A nil message says that the track has just stopped, and a
// negative index that all have.
func Next(tracks []*Track) (int, *connectors.Message) {
	earliest := -1
	for i, track := range tracks {
		if track.Stopped != nil {
			continue
		}
		if !track.loaded {
			if track.head, track.Stopped = track.Tape.Next(); track.Stopped != nil {
				return i, nil
			}
			track.loaded = true
		}
		if earliest < 0 || track.time() < tracks[earliest].time() {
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

func (t *Track) time() int64 {
	if t.head.Event == nil {
		return event.NoTime
	}
	return t.head.Event.Time
}

package playback

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
)

// minutesTape plays times in minutes, and an unreadable message for each -1. Like a file, it reuses its event.
type minutesTape struct {
	minutes []int64
	event   event.Event
}

func (t *minutesTape) Next() (connectors.Message, error) {
	if len(t.minutes) == 0 {
		return connectors.Message{}, io.EOF
	}
	minute := t.minutes[0]
	if t.minutes = t.minutes[1:]; minute < 0 {
		return connectors.Message{Faults: []connectors.Fault{{}}}, nil
	}
	t.event.Time = minute * int64(time.Minute)
	return connectors.Message{Event: &t.event}, nil
}

func (*minutesTape) Close() error { return nil }

func TestWildTimeDoesNotHoldItsTrackBack(t *testing.T) {
	for name, c := range map[string]struct {
		minutes []int64
		want    string
	}{
		"first":           {[]int64{9999, 1, 3}, "9999! 1 b2 3 b4 b20"},
		"within":          {[]int64{1, 9999, 3, 5}, "1 b2 9999! 3 b4 5 b20"},
		"last but one":    {[]int64{1, 9999, 3}, "1 b2 9999! 3 b4 b20"},
		"before a fault":  {[]int64{1, 9999, -1, 3, 5}, "1 b2 9999! ? 3 b4 5 b20"},
		"sparse":          {[]int64{1, 10, 30, 9999}, "1 b2 b4 10 b20 30 9999"},
		"then a late one": {[]int64{1, 30, 3, 31}, "1 b2 b4 b20 30 3 31"},
	} {
		tracks := []*Track{{Tape: &minutesTape{minutes: c.minutes}}, {Tape: &minutesTape{minutes: []int64{2, 4, 20}}}}
		var got []string
		for i, m := Next(tracks); i >= 0; i, m = Next(tracks) {
			switch {
			case m == nil:
			case m.Event == nil:
				got = append(got, "?")
			default:
				got = append(got, fmt.Sprint("b"[:i], m.Event.Time/int64(time.Minute), "!"[:min(m.Ahead, 1)]))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

package flow

import (
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
)

func TestRecentIsBoundedAndSaysWhereItSkips(t *testing.T) {
	var now int64
	r, name := newRecent(&now, 1), event.NewName("n")
	offer := func(n int, value event.Value) {
		r.offer(&event.Event{Time: int64(n), Fields: []event.Field{{Name: name, Value: value}}})
	}
	const perSecond, seconds = 5000, 60
	for n := range perSecond * seconds {
		now = int64(n) * int64(time.Second) / perSecond
		if offer(n, event.Int(int64(n))); n%perSecond == 0 {
			offer(n, event.Text(strings.Repeat("x", largestRecent)))
		}
	}
	if r.kept > longestRun+seconds*4*runLength || r.bytes > 2*mostShare {
		t.Errorf("%d events were kept, and %d bytes are held", r.kept, r.bytes)
	}
	latest := Recent{Next: r.kept, pages: r.pages}
	events := latest.From(0)
	if len(events) < 1000 || len(latest.From(latest.Next-7)) != 7 {
		t.Fatalf("%d events are held", len(events))
	}
	for i, e := range events[1:] {
		if n, _ := e.Get(name).Integer(); n != e.Time || !e.AfterGap && n != events[i].Time+1 {
			t.Fatalf("%v follows %v", &e.Event, &events[i].Event)
		}
	}
}

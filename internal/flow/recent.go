package flow

import (
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// A stream's recent events are kept in runs, so that a fast one costs no more than a slow one.
// It earns runLength events in each runEvery, and can save up to longestRun.
const (
	runLength  = 50
	runEvery   = int64(250 * time.Millisecond)
	longestRun = 1000
)

// The streams share recentBytes of memory. Each drops its oldest page when it is over its share.
const (
	recentBytes           = 1 << 20
	leastShare, mostShare = 4 << 10, 96 << 10
	pagesInShare          = 8
	// largestRecent leaves out an event that would push all others out of every share.
	largestRecent = 256 << 10
)

// recent keeps a stream's latest events, encoded.
type recent struct {
	now   *int64
	share int
	pages []page
	bytes int
	// kept numbers the events that are kept.
	kept      uint64
	allowance int
	period    int64
	skipped   bool
	encoder   event.Encoder
}

// page is a run of the encoder. It only ever grows, so a copy stays valid.
type page struct {
	first uint64
	codec.Writer
}

func newRecent(now *int64, streams int) *recent {
	return &recent{now: now, share: min(max(recentBytes/streams, leastShare), mostShare), allowance: longestRun}
}

func (r *recent) offer(e *event.Event) {
	if period := *r.now / runEvery; period != r.period {
		earned := min(max(period-r.period, 1), longestRun) * runLength
		r.period, r.allowance = period, min(r.allowance+int(earned), longestRun)
	}
	if r.allowance == 0 {
		r.skipped = true
		return
	}
	r.allowance--
	r.keep(e)
}

func (r *recent) keep(e *event.Event) {
	if len(r.pages) == 0 || len(r.pages[len(r.pages)-1].Data) >= r.share/pagesInShare {
		for len(r.pages) > 1 && r.bytes > r.share {
			r.bytes, r.pages = r.bytes-len(r.pages[0].Data), slices.Delete(r.pages, 0, 1)
		}
		if n := len(r.pages); n > 0 {
			r.pages[n-1].Data = slices.Clone(r.pages[n-1].Data) // without its spare room
		}
		r.pages = append(r.pages, page{first: r.kept})
		r.encoder.Reset()
	}
	last := &r.pages[len(r.pages)-1]
	before := len(last.Data)
	last.Bool(r.skipped)
	last.Int(*r.now / int64(time.Millisecond))
	r.encoder.Encode(&last.Writer, e)
	if r.skipped = len(last.Data)-before > largestRecent; r.skipped {
		// The encoder has seen the event, so its run ends here. The next costs as much as a whole period's.
		last.Data, r.allowance = slices.Clone(last.Data[:before]), 0
		r.pages = append(slices.DeleteFunc(r.pages, func(p page) bool { return len(p.Data) == 0 }), page{first: r.kept})
		r.encoder.Reset()
		return
	}
	r.kept, r.bytes = r.kept+1, r.bytes+len(last.Data)-before
}

// Recent is a stream's latest events at one moment. Any goroutine may read it.
type Recent struct {
	// ID changes with whatever makes the stream what it is.
	ID string
	// Next is the number that the next event will get.
	Next  uint64
	pages []page
}

// Seen is a recent event.
type Seen struct {
	event.Event
	Arrived int64
	// AfterGap says that events before it were not kept.
	AfterGap bool
}

// From decodes the events from a number on.
func (r Recent) From(number uint64) (events []Seen) {
	for i, p := range r.pages {
		if i+1 < len(r.pages) && r.pages[i+1].first <= number {
			continue
		}
		var decoder event.Decoder
		var seen Seen
		for n, reader := p.first, codec.NewReader(p.Data); reader.More(); n++ {
			seen.AfterGap, seen.Arrived = reader.Bool(), reader.Int()*int64(time.Millisecond)
			if decoder.Decode(reader, &seen.Event); n >= number {
				events, seen = append(events, seen), Seen{}
			}
		}
	}
	return events
}

// Recent returns the latest events of a source or pipeline, if the flow keeps them.
func (f *Flow) Recent(name string) (latest Recent, found bool) {
	s := f.streams[name]
	if s == nil || s.recent == nil {
		return Recent{}, false
	}
	return Recent{ID: s.id, Next: s.recent.kept, pages: slices.Clone(s.recent.pages)}, true
}

// KeepRecent makes the flow keep each stream's latest events, and take over those of the
// streams that are the same in an earlier flow, which may be nil.
func (f *Flow) KeepRecent(earlier *Flow) {
	for name, s := range f.streams {
		if s.recent = newRecent(&f.ledger.Now, len(f.streams)); earlier.StreamID(name) == s.id && earlier.streams[name].recent != nil {
			share := s.recent.share
			s.recent = earlier.streams[name].recent
			s.recent.share = share
		}
	}
}

// StreamID stands for all that makes a source's or pipeline's events what they are. It is empty if there is none.
func (f *Flow) StreamID(name string) string {
	if f == nil || f.streams[name] == nil {
		return ""
	}
	return f.streams[name].id
}

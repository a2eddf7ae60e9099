package cep

import (
	"cmp"
	"slices"

	"gateway/cep/aggregate"
	"gateway/cep/timeline"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// A value is not held through a gap of more than so many windows. That is a clock being set.
const maxBridgedWindows = 100_000

// timeWindows is tumbling, hopping and sampling windows, and shifts. Time is cut
// into panes wherever a window starts or ends, and each event goes into one pane.
type timeWindows struct {
	*results
	grid    *grid
	atStart bool
	// slides says that a result needs more than one pane.
	slides  bool
	between *ledger.Counter
	pool    timeline.Pool
	packer  packer
	keys    *processing.Keyed[timeline.Track[keyWindows]]
	// located are the last two panes looked for by any key, and lastClosed the last answer of closedAt.
	located    [2]place
	lastClosed struct{ from, until, window int64 }
}

// place is a pane's span, and the first and last window that it lies in.
type place struct{ from, until, first, last int64 }

func (p place) has(at int64) bool { return p.from <= at && at < p.until }

type pane struct {
	place
	aggregate.Fold
}

type timeKey = timeline.Key[keyWindows]

type openWindows struct {
	// panes are those whose first window is still open, in order.
	panes []pane
	// due is the end of the next window with a result, if there is a pane or a slider.
	due  int64
	slid *slid
}

// slid is the panes of windows that have begun to close.
type slid struct {
	*aggregate.Slider
	// lasts has the last window of each pane in the slider.
	lasts []int64
	// next is the next window to close, if the slider has panes or carries a value.
	next int64
	// queue sorts events for aggregates that weigh by time, and the last to leave it lies at sorted and holds from latest.
	queue          timeline.Queue
	sorted, latest int64
}

func (s *slid) running() bool { return s != nil && (s.Len() > 0 || s.Carries()) }

func newTimeWindows(s *windowSettings, results *results) processing.Step {
	w := &timeWindows{results: results, atStart: s.Stamp == "start", slides: results.plan.Weighs(), between: results.env.Dropped("between windows")}
	if s.Size == nil {
		w.grid = newShifts(s.Starts, w.env.Zone)
	} else {
		every := *cmp.Or(s.Every, s.Size)
		w.grid = newGrid(*s.Size, every, w.env.Zone)
		w.slides = w.slides || s.Size.String() != every.String()
	}
	line := timeline.New(w.env, w, timeline.Options[keyWindows]{
		By: s.By.By, Wait: s.wait(), OnGrid: true, Cure: waitCure, Writes: w.plan.Writes, Missed: w.missed,
	})
	w.keys = line.Keys()
	return line
}

func (w *timeWindows) locate(at int64) place {
	for _, known := range w.located {
		if known.has(at) {
			return known
		}
	}
	g := w.grid
	first, last := g.first(at), g.last(at)
	w.located = [2]place{{max(g.end(first-1), g.start(last)), min(g.end(first), g.start(last+1)), first, last}, w.located[0]}
	return w.located[0]
}

func (w *timeWindows) slider(s *openWindows) *slid {
	if s.slid == nil {
		s.slid = &slid{Slider: w.plan.NewSlider(), sorted: timeline.Always}
	}
	return s.slid
}

// Accept implements timeline.Handler.
func (w *timeWindows) Accept(k *timeKey, e *event.Event, at int64) {
	s := w.unpack(k)
	if !w.plan.Weighs() {
		w.add(s, e, at)
		w.pack(k)
		return
	}
	// An event too late to be sorted in still counts for its window.
	slid := w.slider(s)
	slid.queue.Push(&w.pool, max(at, slid.sorted), e)
}

// missed lets a late value hold from now on, or a machine that stopped during an outage would run for ever.
func (w *timeWindows) missed(k *timeKey, e *event.Event, at int64) {
	if !w.plan.Weighs() {
		return
	}
	if slid := w.unpack(k).slid; slid.running() && at >= slid.sorted && slid.Len() == 0 {
		slid.sorted, slid.latest = at, at
		slid.Carry(w.plan.Read(e, at))
	}
}

func (w *timeWindows) add(s *openWindows, e *event.Event, at int64) {
	i := len(s.panes) - 1
	if i < 0 || !s.panes[i].has(at) {
		place, found := w.locate(at), false
		if place.last < place.first && !w.plan.Weighs() {
			w.between.N++
			return
		}
		i, found = slices.BinarySearchFunc(s.panes, place.from, func(p pane, from int64) int { return cmp.Compare(p.from, from) })
		if !found {
			s.panes = slices.Insert(s.panes, i, pane{place, w.plan.NewFold()})
			w.findDue(s)
		}
	}
	fold := &s.panes[i].Fold
	items := fold.Items()
	if items > 0 && s.slid != nil {
		items += s.slid.Items()
	}
	// Another window's result lies just inside its end, but holds from the end itself.
	w.fold(fold, items, e, w.plan.Read(e, max(at, e.Time)))
}

// next returns the next window that may have a result.
func (s *openWindows) next() (window int64, ok bool) {
	switch {
	case s.slid.running():
		return s.slid.next, true
	case len(s.panes) > 0:
		return s.panes[0].first, true
	}
	return 0, false
}

func (w *timeWindows) findDue(s *openWindows) {
	if window, ok := s.next(); ok {
		s.due = w.grid.end(window)
	}
}

// Due implements timeline.Handler.
func (w *timeWindows) Due(k *timeKey) int64 {
	s, due := k.State.Data.open, int64(timeline.Never)
	if s == nil {
		return k.State.Data.packedDue()
	}
	if _, ok := s.next(); ok {
		due = s.due
	}
	if s.slid != nil {
		due = min(due, s.slid.queue.Due())
	}
	return due
}

func (w *timeWindows) sortIn(s *openWindows, mark int64) {
	for s.slid != nil && s.slid.queue.Ready(mark) {
		queued := s.slid.queue.Pop(&w.pool)
		s.slid.sorted, s.slid.latest = queued.At, max(queued.At, queued.Time)
		w.add(s, queued.Event, queued.At)
	}
}

// Advance implements timeline.Handler.
func (w *timeWindows) Advance(k *timeKey, mark int64) {
	s := w.unpack(k)
	w.sortIn(s, mark)
	for window, ok := s.next(); ok && s.due <= mark; window, ok = s.next() {
		w.close(k, window, mark, timeline.Never)
	}
	if s.slid != nil && !s.slid.running() && s.slid.queue.Len() == 0 {
		s.slid = nil
	}
	w.pack(k)
}

// Flush implements timeline.Handler. The last value holds for no time.
func (w *timeWindows) Flush(k *timeKey) {
	s := w.unpack(k)
	w.sortIn(s, timeline.Never)
	until := int64(timeline.Never)
	if w.plan.Weighs() && s.slid != nil {
		until = s.slid.latest
	}
	for len(s.panes) > 0 || s.slid != nil && s.slid.Len() > 0 {
		window, _ := s.next()
		w.close(k, window, timeline.Never, until)
	}
	s.slid = nil
	w.pack(k)
}

// close emits a window, in which no value holds beyond until.
func (w *timeWindows) close(k *timeKey, window, mark, until int64) {
	s := k.State.Data.open
	start, end := w.grid.start(window), s.due
	bounds := aggregate.Bounds{Start: start, End: end, From: start, Until: min(end, until)}
	defer w.findDue(s)
	if !w.slides {
		w.plan.Write(&s.panes[0].Fold, bounds, w.beginAt(k, bounds))
		w.plan.Recycle(s.panes[0].Fold)
		s.dropPane()
		w.emit(k, end)
		return
	}
	slid := w.slider(s)
	for len(s.panes) > 0 && s.panes[0].first <= window {
		slid.PushFold(s.panes[0].Fold)
		slid.lasts = append(slid.lasts, s.panes[0].last)
		s.dropPane()
	}
	slid.dropBefore(window)
	if slid.Len() == 0 {
		if resume := w.resumeAt(k, window, mark); resume > window {
			slid.next, k.State.Closed = resume, w.grid.end(resume-1)
			return
		}
	}
	if slid.running() && start < end && start <= until && !k.State.Spent(end-1) {
		slid.Write(bounds, w.beginAt(k, bounds))
		w.emit(k, end)
	}
	slid.next = window + 1
	slid.dropBefore(slid.next)
}

// dropPane takes out the oldest pane. A few are moved up, to keep their room; a slow feeder can leave very many.
func (s *openWindows) dropPane() {
	if len(s.panes) <= fewPanes {
		s.panes = slices.Delete(s.panes, 0, 1)
	} else {
		s.panes[0], s.panes = pane{}, s.panes[1:]
	}
}

func (s *slid) dropBefore(window int64) {
	for len(s.lasts) > 0 && s.lasts[0] < window {
		s.Pop()
		s.lasts = s.lasts[1:]
	}
}

// resumeAt returns the window from which to go on, past the empty ones that only a clock being set has made.
func (w *timeWindows) resumeAt(k *timeKey, window, mark int64) int64 {
	s := k.State.Data.open
	if len(s.panes) > 0 {
		mark = min(mark, s.panes[0].from)
	}
	if mark == timeline.Never {
		return window
	}
	target := w.grid.first(mark)
	if k.State.Skipped(s.due) || target-window > maxBridgedWindows || mark-s.due > timeline.LongestHold {
		return target
	}
	return window
}

func (w *timeWindows) beginAt(k *timeKey, bounds aggregate.Bounds) *event.Event {
	nudge := k.State.Nudge(bounds.End)
	if w.atStart {
		return w.begin(bounds.Start+nudge, w.keys.Fields(k))
	}
	out := w.begin(bounds.End-nudge, w.keys.Fields(k))
	out.AtEnd = true
	return out
}

func (w *timeWindows) emit(k *timeKey, end int64) {
	k.State.Closed = end
	w.send()
}

// closedAt returns the end of the last window that a mark closes, and the number of the next.
func (w *timeWindows) closedAt(mark int64) (end, next int64) {
	c := &w.lastClosed
	if mark < c.from || mark >= c.until {
		c.window = w.grid.first(mark)
		c.from, c.until = w.grid.end(c.window-1), w.grid.end(c.window)
	}
	return c.from, c.window
}

// Floor implements timeline.Handler.
func (w *timeWindows) Floor(_ *timeKey, mark int64) int64 {
	end, _ := w.closedAt(mark)
	return end
}

// Earliest implements timeline.Handler.
func (w *timeWindows) Earliest(at int64) int64 {
	end, next := w.closedAt(at)
	if w.atStart {
		return w.grid.start(next)
	}
	return end + 1
}

// Holds implements timeline.Handler. Whatever is held lies after the mark.
func (w *timeWindows) Holds(k *timeKey) (earliest int64, holds bool) {
	s := k.State.Data.open
	if s == nil {
		return timeline.Never, k.State.Data.packed != nil
	}
	return timeline.Never, len(s.panes) > 0 || s.slid != nil && s.slid.Len()+s.slid.queue.Len() > 0
}

// Count implements timeline.Handler.
func (w *timeWindows) Count(k *timeKey) (items, events int) {
	s := k.State.Data.open
	if s == nil {
		return k.State.Data.packedPanes(), 0
	}
	for i := range s.panes {
		items += 1 + s.panes[i].Items()
	}
	if s.slid != nil {
		items, events = items+s.slid.Items(), s.slid.queue.Len()
	}
	return items + events, events
}

// Extent implements timeline.Handler.
func (w *timeWindows) Extent(at int64) (from, until int64) {
	place := w.locate(at)
	return min(place.from, w.grid.start(place.first)), max(place.until, w.grid.end(place.last))
}

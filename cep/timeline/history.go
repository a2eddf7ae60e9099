package timeline

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/processing"
)

// span is the times from one up to, but not including, another.
type span struct{ from, until int64 }

func (s span) hull(other span) span { return span{min(s.from, other.from), max(s.until, other.until)} }

func (s span) save(w *codec.Writer) {
	w.Int(s.from)
	w.Int(s.until)
}

// history is where a key's earlier courses have had results. Nil is none.
type history struct {
	spent []span
	// repeatsUntil is how far results went before the box's clock was set back.
	repeatsUntil int64
	// leap is where the key's time landed when the box's clock last stepped forward.
	leap int64
}

func (h *history) orNew() *history {
	if h == nil {
		return &history{repeatsUntil: Always, leap: Always}
	}
	return h
}

const maxSpent = 4

// with adds a span. Past maxSpent, the two closest become one.
func (h *history) with(added span) *history {
	h = h.orNew()
	h.spent = append(h.spent, added)
	slices.SortFunc(h.spent, func(a, b span) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.until, b.until)) })
	if len(h.spent) > maxSpent {
		closest := 1
		for i := 2; i < len(h.spent); i++ {
			if h.spent[i].from-h.spent[i-1].until < h.spent[closest].from-h.spent[closest-1].until {
				closest = i
			}
		}
		h.spent[closest-1] = h.spent[closest-1].hull(h.spent[closest])
		h.spent = slices.Delete(h.spent, closest, closest+1)
	}
	return h
}

// repeated returns a history in which all spent time may be gone through again.
func (h *history) repeated(closed int64) *history {
	until := max(h.repeatsUntil, closed)
	for _, s := range h.spent {
		until = max(until, s.until)
	}
	return &history{repeatsUntil: until, leap: Always}
}

func (h *history) spans() []span {
	if h == nil {
		return nil
	}
	return h.spent
}

func (h *history) spanAt(at int64) (span, bool) {
	for _, s := range h.spans() {
		if s.from <= at && at < s.until {
			return s, true
		}
	}
	return span{}, false
}

// spentBefore returns the end of the last span before a time, or Always.
func (h *history) spentBefore(at int64) int64 {
	last := int64(Always)
	for _, s := range h.spans() {
		if s.until <= at {
			last = max(last, s.until)
		}
	}
	return last
}

func (h *history) save(w *codec.Writer) {
	if w.Bool(h != nil); h != nil {
		w.Int(h.repeatsUntil)
		w.Int(h.leap)
		w.Len(len(h.spent))
		for _, s := range h.spent {
			s.save(w)
		}
	}
}

func loadHistory(r *codec.Reader) *history {
	if !r.Bool() {
		return nil
	}
	h := &history{repeatsUntil: r.Int(), leap: r.Int()}
	for range r.Len() {
		h.spent = append(h.spent, span{r.Int(), r.Int()})
	}
	return h
}

// forgotten is where the keys that had to make room have had results. Keys share
// its fixed number of places by their hash, which errs on the side of calling an event late.
type forgotten []span

const forgottenPlaces = 4096

func placeOf(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) % forgottenPlaces }

func (l *Timeline[T]) forget(k *Key[T]) {
	if k.State.events == 0 {
		return
	}
	all := l.covered(k)
	for _, s := range k.State.past.spans() {
		all = all.hull(s)
	}
	// One clock that is far ahead must not shut out the keys that share its place.
	if now := l.env.Clock.Now; now > boxClockSetAfter {
		all.until = min(all.until, now)
	}
	if l.forgotten == nil {
		l.forgotten = make(forgotten, forgottenPlaces)
	}
	if place := &l.forgotten[placeOf(k.ID)]; *place == (span{}) {
		*place = all
	} else {
		*place = place.hull(all)
	}
}

func (f forgotten) recall(id string) *history {
	if f == nil || f[placeOf(id)] == (span{}) {
		return nil
	}
	return (*history)(nil).with(f[placeOf(id)])
}

func (f forgotten) save(w *codec.Writer) {
	w.Bool(f != nil)
	for _, s := range f {
		s.save(w)
	}
}

func (f *forgotten) load(r *codec.Reader) {
	if r.Bool() {
		for range forgottenPlaces {
			*f = append(*f, span{r.Int(), r.Int()})
		}
	}
}

// boxClockSetAfter, the start of 2020, tells a clock that was set from one that started at 1970.
const boxClockSetAfter = 1577836800 * int64(time.Second)

// boxClock counts the steps of the box's own clock.
type boxClock struct {
	offset int64
	steps  uint32
}

func (b *boxClock) observe(clock *processing.Clock) {
	offset := clock.Now - int64(clock.Elapsed)
	if b.steps == 0 || Distance(offset, b.offset) > int64(time.Second) {
		b.steps++
	}
	b.offset = offset
}

func (b *boxClock) save(w *codec.Writer) {
	w.Int(b.offset)
	w.Uint(uint64(b.steps))
}

func (b *boxClock) load(r *codec.Reader) { b.offset, b.steps = r.Int(), uint32(r.Uint()) }

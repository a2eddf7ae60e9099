package file

import (
	"hash/fnv"
	"slices"

	"gateway/internal/codec"
	"gateway/internal/event"
)

const (
	lastRows    = 32
	sampledRows = 64
)

// row stands for one event of a file.
type row struct {
	time  int64
	print uint64
}

// rowOf takes a fingerprint from the values, which outlast a spreadsheet's respelling.
func rowOf(e *event.Event, scratch *codec.Writer) row {
	scratch.Reset()
	scratch.Int(e.Time)
	for _, field := range e.Fields {
		field.Value.Save(scratch)
	}
	hash := fnv.New64a()
	hash.Write(scratch.Data)
	return row{e.Time, hash.Sum64()}
}

// history is enough of the rows that were read to know their file again after an edit, in constant space.
// Rows without a time leave none: their file may be a table of present values, which is new each time it is written.
type history struct {
	scratch codec.Writer
	last    []row
	// sample has the lowest fingerprints in order, and so a fair choice of all rows.
	sample []uint64
	newest int64
}

func (h *history) add(e *event.Event) {
	if e == nil || e.Time == event.NoTime {
		return
	}
	r := rowOf(e, &h.scratch)
	if len(h.last) == 0 || r.time > h.newest {
		h.newest = r.time
	}
	if h.last = append(h.last, r); len(h.last) > lastRows {
		h.last = h.last[1:]
	}
	if i, found := slices.BinarySearch(h.sample, r.print); !found && i < sampledRows {
		h.sample = slices.Insert(h.sample[:min(len(h.sample), sampledRows-1)], i, r.print)
	}
}

func (h *history) clone() history {
	return history{last: slices.Clone(h.last), sample: slices.Clone(h.sample), newest: h.newest}
}

func (h *history) save(w *codec.Writer) {
	w.Int(h.newest)
	w.Len(len(h.last))
	for _, r := range h.last {
		w.Int(r.time)
		w.Uint(r.print)
	}
	w.Len(len(h.sample))
	for _, fingerprint := range h.sample {
		w.Uint(fingerprint)
	}
}

func (h *history) load(r *codec.Reader) {
	*h = history{newest: r.Int()}
	for range r.Len() {
		h.last = append(h.last, row{r.Int(), r.Uint()})
	}
	for range r.Len() {
		h.sample = append(h.sample, r.Uint())
	}
}

// search looks through a file for the last row that a history has seen.
type search struct {
	history *history
	// passed counts the history's last rows that lie behind.
	passed int
	// known and unknown count the rows that would be in its sample.
	known, unknown int
	// unread is set by a row that is too new to have been read.
	unread bool
}

// passes reports whether the file's next event is one of the history's last rows, perhaps edited.
func (s *search) passes(e *event.Event) bool {
	h, r := s.history, rowOf(e, &s.history.scratch)
	switch i, found := slices.BinarySearch(h.sample, r.print); {
	case found:
		s.known++
	case i < sampledRows:
		s.unknown++
	}
	s.unread = s.unread || r.time > h.newest
	rest := h.last[s.passed:]
	i := slices.Index(rest, r)
	if i < 0 && (s.passed == 0 || len(rest) == 0 || rest[0].time != r.time) {
		return false
	}
	s.passed += max(i, 0) + 1
	return true
}

// isSameFile reports whether the rows so far are, for the most part, those that were read.
func (s *search) isSameFile() bool { return !s.unread && s.unknown <= s.known }

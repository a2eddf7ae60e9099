package buffer

import (
	"maps"
	"slices"

	"gateway/internal/codec"
)

// index says where every stream stands. Each commit stores a whole one, so the last commit is all that opening reads.
type index struct {
	segment uint64
	streams map[string]stream
}

type stream struct {
	done Position
	// end is the number of items ever added.
	end uint64
	// files are the runs of files that hold items beyond done.
	files []run
}

// run is the files from first to last.
type run struct {
	first, last uint64
}

func (s stream) backlog() uint64 { return s.end - s.done.Item }

// after returns the index of the next commit, which goes into the given file.
func (x index) after(segment uint64, batches map[string]Batch, positions map[string]Position) index {
	next := index{segment: segment, streams: maps.Clone(x.streams)}
	for name, position := range positions {
		next.streams[name] = next.streams[name].movedTo(position)
	}
	for name, batch := range batches {
		s := next.streams[name]
		if batch.Replaces {
			s = s.movedTo(Position{Item: s.end, Segment: segment})
		}
		s.end += uint64(batch.Items)
		if last := len(s.files) - 1; last >= 0 && s.files[last].last+1 >= segment {
			s.files = append(s.files[:last:last], run{s.files[last].first, segment})
		} else {
			s.files = append(slices.Clip(s.files), run{segment, segment})
		}
		next.streams[name] = s
	}
	return next
}

func (s stream) movedTo(position Position) stream {
	if position.Item < s.done.Item || position.Item == s.done.Item && position.Segment <= s.done.Segment {
		return s
	}
	s.done = position
	if s.backlog() == 0 {
		s.files = nil
	}
	s.files = slices.DeleteFunc(slices.Clone(s.files), func(r run) bool { return r.last < position.Segment })
	if len(s.files) > 0 {
		s.files[0].first = max(s.files[0].first, position.Segment)
	}
	return s
}

// fileFrom returns the first file, from the given one on, that holds items of the stream.
func (s stream) fileFrom(segment uint64) (uint64, bool) {
	for _, r := range s.files {
		if r.last >= segment {
			return max(r.first, segment), true
		}
	}
	return 0, false
}

func (x index) needs(segment uint64) bool {
	for _, s := range x.streams {
		if first, ok := s.fileFrom(segment); ok && first == segment {
			return true
		}
	}
	return segment == x.segment
}

// needsSameFiles spares most commits a look at every file.
func (x index) needsSameFiles(before index) bool {
	for name, s := range before.streams {
		was, _ := s.fileFrom(0)
		if is, _ := x.streams[name].fileFrom(0); was != is && was != x.segment && was != 0 {
			return false
		}
	}
	return x.segment == before.segment
}

func (x index) save(w *codec.Writer) {
	w.Uint(x.segment)
	w.Len(len(x.streams))
	for name, s := range x.streams {
		w.Text(name)
		w.Uint(s.done.Item)
		w.Uint(s.done.Segment)
		w.Uint(s.end)
		w.Len(len(s.files))
		for _, r := range s.files {
			w.Uint(r.first)
			w.Uint(r.last - r.first)
		}
	}
}

func loadIndex(r *codec.Reader) (index, error) {
	x := index{segment: r.Uint(), streams: map[string]stream{}}
	for range r.Len() {
		name := r.Text()
		s := stream{done: Position{Item: r.Uint(), Segment: r.Uint()}, end: r.Uint()}
		for range r.Len() {
			first := r.Uint()
			s.files = append(s.files, run{first, first + r.Uint()})
		}
		x.streams[name] = s
	}
	return x, r.Err()
}

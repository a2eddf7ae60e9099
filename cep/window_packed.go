package cep

import (
	"slices"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
)

const (
	// manyKeys is where a tumbling window starts to keep its panes packed, which takes a fifth of the memory and twice the time.
	manyKeys = 10_000
	fewPanes = 8
)

// keyWindows is one key's open windows: ready for use, or packed as they are saved, or neither if there are none.
type keyWindows struct {
	open   *openWindows
	packed []byte
	// due is that of the packed windows.
	due int64
}

func (s *keyWindows) packedDue() int64 {
	if s.packed == nil {
		return timeline.Never
	}
	return s.due
}

func (s *keyWindows) packedPanes() int { return codec.NewReader(s.packed).Len() }

// packer is the memory that packing and unpacking reuse.
type packer struct {
	spare  *openWindows
	writer codec.Writer
	reader codec.Reader
}

// unpack makes a key's windows ready for use, until pack.
func (w *timeWindows) unpack(k *timeKey) *openWindows {
	s := &k.State.Data
	if s.open != nil {
		return s.open
	}
	if s.open, w.packer.spare = w.packer.spare, nil; s.open == nil {
		s.open = &openWindows{}
	}
	if s.packed != nil {
		w.packer.reader = *codec.NewReader(s.packed)
		w.loadPanes(s.open, &w.packer.reader)
		s.open.due = s.due
	}
	return s.open
}

// pack lets go of a key's windows if there are none, and packs them if that pays.
func (w *timeWindows) pack(k *timeKey) {
	s, open := &k.State.Data, k.State.Data.open
	switch {
	case open.slid == nil && len(open.panes) == 0:
		s.packed = nil
	case w.keys.Len() < manyKeys || w.slides || w.plan.KeepsValues() || len(open.panes) > fewPanes:
		s.packed = nil
		return
	default:
		w.packer.writer.Reset()
		savePanes(open, &w.packer.writer)
		if saved := w.packer.writer.Data; len(saved) > cap(s.packed) || len(saved) < cap(s.packed)*2/3 {
			s.packed = slices.Clone(saved)
		} else {
			s.packed = append(s.packed[:0], saved...)
		}
		for _, p := range open.panes {
			w.plan.Recycle(p.Fold)
		}
	}
	open.panes = open.panes[:0]
	s.open, s.due, w.packer.spare = nil, open.due, open
}

func savePanes(s *openWindows, out *codec.Writer) {
	out.Len(len(s.panes))
	var previous int64
	for i := range s.panes {
		out.Int(s.panes[i].from - previous)
		previous = s.panes[i].from
		s.panes[i].Save(out)
	}
}

func (w *timeWindows) loadPanes(s *openWindows, r *codec.Reader) {
	var from int64
	for i := range r.Len() {
		from += r.Int()
		s.panes = append(s.panes, pane{w.locate(from), w.plan.NewFold()})
		s.panes[i].Load(r)
	}
}

// SaveKey implements timeline.Handler.
func (w *timeWindows) SaveKey(k *timeKey, out *codec.Writer, events *event.Encoder) {
	var slid *slid
	switch s := &k.State.Data; {
	case s.open != nil:
		savePanes(s.open, out)
		slid = s.open.slid
	case s.packed != nil:
		out.Data = append(out.Data, s.packed...)
	default:
		out.Len(0)
	}
	if out.Bool(slid != nil); slid != nil {
		slid.Save(out)
		out.Int(slid.next)
		out.Int(slid.sorted)
		out.Int(slid.latest)
		for _, last := range slid.lasts {
			out.Int(last - slid.next)
		}
		slid.queue.Save(out, events)
	}
}

// LoadKey implements timeline.Handler.
func (w *timeWindows) LoadKey(k *timeKey, r *codec.Reader, events *event.Decoder) {
	s := w.unpack(k)
	if w.loadPanes(s, r); r.Bool() {
		slid := w.slider(s)
		slid.Load(r)
		slid.next, slid.sorted, slid.latest = r.Int(), r.Int(), r.Int()
		for range slid.Len() {
			slid.lasts = append(slid.lasts, slid.next+r.Int())
		}
		slid.queue.Load(r, events)
	}
	w.findDue(s)
	w.pack(k)
}

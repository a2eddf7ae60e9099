package timeline

import (
	"slices"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// doubt is an event whose time is not believed yet. In a recording or a
// backlog every key begins with one, so it is kept small: a shared shape, and packed values.
type doubt struct {
	time   int64
	shape  *event.Event
	values string
	// witness is a later event that contradicted it, while a third is to decide.
	witness *event.Event
	// heard is Clock.Live when it came, and until when it stops waiting.
	heard, until int64
}

// doubter is what the doubts of one step share.
type doubter struct {
	shape  *event.Event
	values codec.Writer
	// event is where a doubt is unpacked.
	event event.Event
}

func (p *doubter) hold(e *event.Event, heard, until int64) *doubt {
	alike := func(a, b event.Field) bool { return a.Name == b.Name && a.Tag == b.Tag }
	if p.shape == nil || p.shape.Source != e.Source || !slices.EqualFunc(p.shape.Fields, e.Fields, alike) {
		p.shape = new(e.Clone())
	}
	p.values.Reset()
	for _, field := range e.Fields {
		field.Value.Save(&p.values)
	}
	return &doubt{time: e.Time, shape: p.shape, values: string(p.values.Data), heard: heard, until: until}
}

// unpack returns the doubted event, which is valid until the next call.
func (p *doubter) unpack(d *doubt) *event.Event {
	e := &p.event
	e.CopyFrom(d.shape)
	values := codec.NewReader([]byte(d.values))
	for i := range e.Fields {
		e.Fields[i].Value = event.LoadValue(values)
	}
	e.Time = d.time
	return e
}

// len returns the number of events held. Nil is no doubt.
func (d *doubt) len() int {
	switch {
	case d == nil:
		return 0
	case d.witness == nil:
		return 1
	}
	return 2
}

func (p *doubter) save(d *doubt, w *codec.Writer, events *event.Encoder) {
	if w.Bool(d != nil); d == nil {
		return
	}
	events.Encode(w, p.unpack(d))
	w.Int(d.heard)
	w.Int(d.until - d.heard)
	if w.Bool(d.witness != nil); d.witness != nil {
		events.Encode(w, d.witness)
	}
}

func (p *doubter) load(r *codec.Reader, events *event.Decoder) *doubt {
	if !r.Bool() {
		return nil
	}
	events.Decode(r, &p.event)
	heard := r.Int()
	d := p.hold(&p.event, heard, heard+r.Int())
	if r.Bool() {
		d.witness = new(event.Event)
		events.Decode(r, d.witness)
	}
	return d
}

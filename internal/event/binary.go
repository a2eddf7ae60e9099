package event

import (
	"math"
	"slices"

	"gateway/internal/codec"
)

// Sensors send short decimals, which take half the room as scaled integers.
// Their first byte is decimal plus the index of their scale.
const decimal = 16

var scales = [...]float64{1, 1e2, 1e4, 1e6}

// scaled returns f times scale, if that is a whole number of at most 15 digits from which f comes back exactly.
func scaled(f, scale float64) (n int64, exact bool) {
	rounded := math.RoundToEven(f * scale)
	n = int64(rounded)
	return n, math.Abs(rounded) < 1<<48 && math.Float64bits(float64(n)/scale) == math.Float64bits(f)
}

func saveDecimal(w *codec.Writer, f float64) bool {
	for i, scale := range scales {
		if n, exact := scaled(f, scale); exact {
			w.Byte(decimal + byte(i))
			w.Int(n)
			return true
		}
	}
	return false
}

// Save writes the value for storage.
func (v Value) Save(w *codec.Writer) {
	if v.kind == KindFloat && saveDecimal(w, math.Float64frombits(v.bits)) {
		return
	}
	w.Byte(byte(v.kind))
	switch v.kind {
	case KindFloat:
		w.Float(math.Float64frombits(v.bits))
	case KindInt, KindBool, KindTime:
		w.Int(int64(v.bits))
	case KindText:
		w.Text(v.Text())
	case KindList:
		w.Len(len(v.List()))
		for _, item := range v.List() {
			item.Save(w)
		}
	}
}

// LoadValue reads what Value.Save wrote.
func LoadValue(r *codec.Reader) Value {
	switch kind := Kind(r.Byte()); kind {
	case KindMissing:
	case decimal, decimal + 1, decimal + 2, decimal + 3:
		return Float(float64(r.Int()) / scales[kind-decimal])
	case KindFloat:
		return Float(r.Float())
	case KindInt, KindBool, KindTime:
		return Value{kind: kind, bits: uint64(r.Int())}
	case KindText:
		return Text(r.Text())
	case KindList:
		items := make([]Value, r.Len())
		for i := range items {
			items[i] = LoadValue(r)
		}
		return List(items)
	default:
		r.Fail()
	}
	return Value{}
}

// Encoder writes a run of events. Each name is spelled once, from where it differs from the name
// before, and an event shaped like the one before it is only its values. The zero value starts a run.
type Encoder struct {
	names   map[Name]int
	spelled string
	last    Event
}

// Decoder reads a run that an Encoder wrote. The zero value starts a run.
type Decoder struct {
	names   []Name
	spelled string
	last    Event
}

// Reset starts a new run.
func (c *Encoder) Reset() {
	clear(c.names)
	c.spelled = ""
	c.last.Reset(0)
}

// Encode appends e to the run.
func (c *Encoder) Encode(w *codec.Writer, e *Event) {
	w.Int(e.Time - c.last.Time)
	c.last.Time = e.Time
	same := e.Source == c.last.Source && e.AtEnd == c.last.AtEnd && sameShape(e.Fields, c.last.Fields)
	w.Bool(same)
	if !same {
		c.last.CopyFrom(e)
		c.name(w, e.Source)
		w.Bool(e.AtEnd)
		w.Len(len(e.Fields))
		for i := range e.Fields {
			c.name(w, e.Fields[i].Name)
			w.Bool(e.Fields[i].Tag)
		}
	}
	for i := range e.Fields {
		e.Fields[i].Value.Save(w)
	}
}

func sameShape(a, b []Field) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i].Name != b[i].Name || a[i].Tag != b[i].Tag {
			return false
		}
	}
	return true
}

func (c *Encoder) name(w *codec.Writer, name Name) {
	if number, known := c.names[name]; known {
		w.Uint(uint64(number))
		return
	}
	if c.names == nil {
		c.names = map[Name]int{}
	}
	c.names[name] = len(c.names) + 1
	text, shared := name.String(), 0
	for shared < min(len(text), len(c.spelled)) && text[shared] == c.spelled[shared] {
		shared++
	}
	w.Uint(0)
	w.Uint(uint64(shared))
	w.Text(text[shared:])
	c.spelled = text
}

// Decode reads the run's next event into e, reusing e's memory.
func (c *Decoder) Decode(r *codec.Reader, e *Event) {
	c.last.Time += r.Int()
	if same := r.Bool(); !same {
		c.last.Source = c.name(r)
		c.last.AtEnd = r.Bool()
		count := r.Len()
		c.last.Fields = slices.Grow(c.last.Fields[:0], count)
		for range count {
			c.last.Fields = append(c.last.Fields, Field{Name: c.name(r), Tag: r.Bool()})
		}
	}
	e.CopyFrom(&c.last)
	for i := range e.Fields {
		e.Fields[i].Value = LoadValue(r)
	}
}

func (c *Decoder) name(r *codec.Reader) Name {
	number := r.Uint()
	if number == 0 {
		shared := min(r.Uint(), uint64(len(c.spelled)))
		c.spelled = c.spelled[:shared] + r.Text()
		name := NewName(c.spelled)
		c.names = append(c.names, name)
		return name
	}
	if number > uint64(len(c.names)) {
		r.Fail()
		return Name{}
	}
	return c.names[number-1]
}

package event

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"gateway/internal/codec"
)

func randomValue(random *rand.Rand) Value {
	switch random.IntN(8) {
	case 0:
		return Float(math.Float64frombits(random.Uint64()))
	case 1:
		return Float(float64(random.IntN(2e6)-1e6) / math.Pow10(random.IntN(9)))
	case 2:
		return Float(math.Copysign(0, -1))
	case 3:
		return Int(int64(random.Uint64()))
	case 4:
		return Bool(random.IntN(2) == 0)
	case 5:
		return Text([]string{"", "a\"b\\\n", "\xff", "Öl"}[random.IntN(4)])
	case 6:
		return Time(int64(random.Uint64()))
	}
	return List([]Value{randomValue(random), {}, randomValue(random)}[:random.IntN(4)])
}

func randomEvents() []Event {
	random := rand.New(rand.NewPCG(1, 1))
	events := make([]Event, 5000)
	for i := range events {
		e := &events[i]
		e.Time, e.AtEnd, e.Source = int64(random.Uint64()), random.IntN(9) == 0, NewName("s"[:random.IntN(2)])
		for n := range random.IntN(4) {
			e.Add(NewName("f"+strconv.Itoa(n)), randomValue(random))
		}
		if len(e.Fields) > 0 {
			e.Fields[0].Tag = random.IntN(4) == 0
		}
	}
	return events
}

func TestEventsComeBackFromStorageExactly(t *testing.T) {
	events := randomEvents()
	var w codec.Writer
	var encoder Encoder
	for i := range events {
		encoder.Encode(&w, &events[i])
	}
	var decoder Decoder
	var got Event
	r := codec.NewReader(w.Data)
	for _, want := range events {
		decoder.Decode(r, &got)
		if got.String() != want.String() || got.AtEnd != want.AtEnd || got.Source != want.Source || !sameShape(got.Fields, want.Fields) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		for i, field := range got.Fields {
			if other := want.Fields[i].Value; field.Value.kind != other.kind || field.Value.bits != other.bits {
				t.Fatalf("got %#v, want %#v", field.Value, other)
			}
		}
	}
	if r.Err() != nil || r.More() {
		t.Errorf("the run did not end with its bytes: %v", r.Err())
	}
	cut, decoder := codec.NewReader(w.Data[:len(w.Data)-1]), Decoder{}
	for range events {
		decoder.Decode(cut, &got)
	}
	if cut.Err() == nil {
		t.Error("a run that is cut short passes")
	}
}

func TestJSONIsValidAndNumbersReadBack(t *testing.T) {
	for _, e := range randomEvents() {
		var parsed map[string]any
		if err := json.Unmarshal(e.AppendJSON(nil), &parsed); err != nil {
			t.Fatalf("%s: %v", &e, err)
		}
		for _, field := range e.Fields {
			if want, _ := field.Value.Number(); field.Value.Kind() == KindFloat && parsed[field.Name.String()] != want {
				t.Fatalf("%s: %v is not %v", &e, parsed[field.Name.String()], want)
			}
		}
	}
}

func TestLargeIntegersCompareExactly(t *testing.T) {
	if Equal(Whole(MaxExactFloat+1), Whole(MaxExactFloat)) || !Equal(Int(3), Float(3)) || Equal(Text("3"), Float(3)) {
		t.Error("Equal is wrong")
	}
	if order, ok := Compare(Int(3), Float(3.5)); !ok || order != -1 {
		t.Errorf("3 against 3.5: %d, %v", order, ok)
	}
}

func TestSlotFollowsAFieldThatMoves(t *testing.T) {
	a, b := NewSlot("a"), NewSlot("b")
	var e Event
	a.Set(&e, Float(1))
	b.Set(&e, Float(2))
	b.Get(&e)
	a.Set(&e, Float(math.NaN()))
	b.Set(&e, Float(3))
	if got := e.String(); got != `{"time":"1970-01-01T00:00:00Z","b":3}` {
		t.Error(got)
	}
}

func TestDecimalsAreSpelledAsShortAsTheyCanBe(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 50_000 {
		f := float64(random.Int64()>>random.IntN(63)) / math.Pow10(random.IntN(7)) * float64(1-2*random.IntN(2))
		if got, want := Float(f).String(), strconv.FormatFloat(f, 'f', -1, 64); got != want && f != 0 {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestNamesThatStartAlikeAreStoredShort(t *testing.T) {
	var wide, got Event
	for _, name := range []string{"Line.Press.Motor.Speed", "Line.Press.Motor.Spannung", "Line.Press.Ä", "Line.Press.Ö", "Line.Press"} {
		wide.Add(NewName(name), Bool(true))
	}
	var w codec.Writer
	new(Encoder).Encode(&w, &wide)
	new(Decoder).Decode(codec.NewReader(w.Data), &got)
	if got.String() != wide.String() || strings.Count(string(w.Data), "Line") != 1 {
		t.Errorf("%q came back as %s", w.Data, got.String())
	}
}

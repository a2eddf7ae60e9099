package expr

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"gateway/internal/decode"
	"gateway/internal/event"
)

func sign(x float64) float64 {
	if x == 0 {
		return 0
	}
	return math.Copysign(1, x)
}

func bit(word, place event.Value) event.Value {
	bits, whole := word.Integer()
	n, ok := place.Integer()
	if !whole || !ok || n < 0 || n > 63 {
		return event.Value{}
	}
	return event.Bool(bits>>n&1 == 1)
}

var roundTo = onFloats(func(x, digits float64) float64 {
	scale := math.Pow10(int(math.Abs(digits)))
	if digits < 0 {
		return math.Round(x/scale) * scale
	}
	if scaled := x * scale; math.Abs(scaled) < event.MaxExactFloat {
		return math.Round(scaled) / scale
	}
	return x // it has no digits that far behind the point
})

func round(args []event.Value, _ *time.Location) event.Value {
	if len(args) == 1 {
		return itemwise(roundTo, args[0], event.Float(0))
	}
	return itemwise(roundTo, args[0], args[1])
}

func extreme(values []event.Value, direction int) event.Value {
	best := values[0]
	for _, value := range values[1:] {
		order, ok := event.Compare(value, best)
		if !ok {
			return event.Value{}
		}
		if order == direction {
			best = value
		}
	}
	if best.Kind() == event.KindInt {
		whole, _ := best.Integer()
		return event.Whole(whole)
	}
	return best
}

func toFloat(v event.Value) event.Value {
	if x, ok := v.Number(); ok {
		return event.Float(x)
	}
	if x, err := strconv.ParseFloat(strings.TrimSpace(v.Text()), 64); err == nil {
		return event.Float(x)
	}
	return event.Value{}
}

func toInt(v event.Value) event.Value {
	if n, ok := v.Integer(); ok {
		return event.Int(n)
	}
	if n, err := strconv.ParseInt(strings.TrimSpace(v.Text()), 10, 64); err == nil {
		return event.Int(n)
	}
	if x, ok := toFloat(v).Number(); ok && math.Abs(x) < 1<<63 {
		return event.Int(int64(x))
	}
	return event.Value{}
}

func length(v event.Value) event.Value {
	if v.Kind() == event.KindList {
		return event.Float(float64(len(v.List())))
	}
	return event.Float(float64(utf8.RuneCountInString(v.String())))
}

func onWholes(calculate func(x, y int64) int64) func(a, b event.Value) event.Value {
	return func(a, b event.Value) event.Value {
		x, xWhole := a.Integer()
		if y, yWhole := b.Integer(); xWhole && yWhole {
			return event.Whole(calculate(x, y))
		}
		return event.Value{}
	}
}

func sum(items []event.Value) event.Value {
	total := event.Float(0)
	for _, item := range items {
		total = addNumbers(total, item)
	}
	return total
}

// maxText keeps a text that feeds on itself, as in `reduce`, from filling the memory.
const maxText = 1 << 20

func boundedText(length int, build func() string) event.Value {
	if length > maxText {
		return event.Value{}
	}
	return event.Text(build())
}

func replace(args []event.Value, _ *time.Location) event.Value {
	text, old, with := args[0].String(), args[1].String(), args[2].String()
	growth := int64(strings.Count(text, old)) * int64(len(with)-len(old))
	return boundedText(len(text)+int(min(growth, maxText+1)), func() string { return strings.ReplaceAll(text, old, with) })
}

func split(args []event.Value, _ *time.Location) event.Value {
	var items []event.Value
	for part := range strings.SplitSeq(args[0].String(), args[1].String()) {
		items = append(items, event.Text(part))
	}
	return event.List(items)
}

func toTime(args []event.Value, zone *time.Location) event.Value {
	if instant, err := decode.ParseTime(args[0].String(), zone); err == nil {
		return event.Time(instant)
	}
	return event.Value{}
}

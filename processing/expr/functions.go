package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"gateway/internal/event"
	"gateway/internal/suggest"
)

// Aggregates are the built-in functions that only a window or `rolling` offers.
var Aggregates = []string{
	"count", "sum", "mean", "min", "max", "range", "midrange", "median", "percentile", "modes",
	"variance", "stddev", "mean_deviation", "zscore", "first", "last", "collect", "slope", "intercept",
	"r2", "at_max", "at_min", "duration", "time_mean", "integral",
}

const many = math.MaxInt

type function struct {
	fewest, most int
	// apply gets no missing argument: a calculation with one is missing.
	apply func(args []event.Value, zone *time.Location) event.Value
}

var functions = map[string]function{
	"abs": ofNumber(math.Abs), "sqrt": ofNumber(math.Sqrt), "cbrt": ofNumber(math.Cbrt), "exp": ofNumber(math.Exp),
	"log": ofNumber(math.Log), "ln": ofNumber(math.Log), "log10": ofNumber(math.Log10), "log2": ofNumber(math.Log2),
	"sin": ofNumber(math.Sin), "cos": ofNumber(math.Cos), "tan": ofNumber(math.Tan),
	"asin": ofNumber(math.Asin), "acos": ofNumber(math.Acos), "atan": ofNumber(math.Atan),
	"sinh": ofNumber(math.Sinh), "cosh": ofNumber(math.Cosh), "tanh": ofNumber(math.Tanh),
	"floor": ofNumber(math.Floor), "ceil": ofNumber(math.Ceil), "trunc": ofNumber(math.Trunc), "sign": ofNumber(sign),
	"pi":     {0, 0, func([]event.Value, *time.Location) event.Value { return event.Float(math.Pi) }},
	"pow":    ofPair(onFloats(math.Pow)),
	"atan2":  ofPair(onFloats(math.Atan2)),
	"hypot":  ofPair(onFloats(math.Hypot)),
	"mod":    ofPair(modulo),
	"bit":    ofPair(bit),
	"bitand": ofPair(onWholes(func(x, y int64) int64 { return x & y })),
	"bitor":  ofPair(onWholes(func(x, y int64) int64 { return x | y })),
	"bitxor": ofPair(onWholes(func(x, y int64) int64 { return x ^ y })),
	"round":  {1, 2, round},
	"min":    {2, many, func(args []event.Value, _ *time.Location) event.Value { return extreme(args, -1) }},
	"max":    {2, many, func(args []event.Value, _ *time.Location) event.Value { return extreme(args, 1) }},
	"clamp": {3, 3, func(args []event.Value, _ *time.Location) event.Value {
		return extreme([]event.Value{extreme(args[:2], 1), args[2]}, -1)
	}},

	"float":  ofValue(toFloat),
	"int":    ofValue(toInt),
	"string": ofText(func(text string) string { return text }),
	"lower":  ofText(strings.ToLower), "upper": ofText(strings.ToUpper), "trim": ofText(strings.TrimSpace),
	"len":     ofValue(length),
	"replace": {3, 3, replace},
	"split":   {2, 2, split},

	"list_sum":  ofList(sum),
	"list_mean": ofList(func(items []event.Value) event.Value { return divide(sum(items), event.Float(float64(len(items)))) }),
	"list_min":  ofList(func(items []event.Value) event.Value { return extreme(items, -1) }),
	"list_max":  ofList(func(items []event.Value) event.Value { return extreme(items, 1) }),

	"date":    {1, 1, toTime},
	"year":    ofTime(time.Time.Year),
	"month":   ofTime(func(t time.Time) int { return int(t.Month()) }),
	"day":     ofTime(time.Time.Day),
	"weekday": ofTime(func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
	"hour":    ofTime(time.Time.Hour), "minute": ofTime(time.Time.Minute), "second": ofTime(time.Time.Second),
}

func (c *compiler) call(name string, args []ast.Node) (Eval, error) {
	if c.Call != nil {
		trees := make([]Tree, len(args))
		for i, arg := range args {
			trees[i] = Tree{arg}
		}
		if eval, err := c.Call(name, trees); eval != nil || err != nil {
			return eval, err
		}
	}
	switch name {
	case "field", exactCall:
		return c.spelledOut(name, args)
	case "coalesce":
		evals, err := each(c.apart, args...)
		return firstPresent(evals), err
	case "missing":
		if len(args) != 1 {
			return nil, errors.New("missing() takes 1 argument")
		}
		subject, err := c.apart(args[0])
		return func(e *event.Event) event.Value { return event.Bool(subject(e).Missing()) }, err
	}
	f, known := functions[name]
	isAggregate := slices.Contains(Aggregates, name) || slices.Contains(c.Aggregates, name)
	switch {
	case known && f.fewest <= len(args) && len(args) <= f.most:
		return c.apply(f, args)
	case isAggregate:
		hint := ""
		if _, forLists := functions["list_"+name]; forLists {
			hint = fmt.Sprintf("; list_%s() works on a list", name)
		}
		return nil, fmt.Errorf("%s() is an aggregate: use it in the `select` of a window or the `set` of rolling, and not inside another aggregate%s", name, hint)
	case known:
		return nil, fmt.Errorf("%s() takes %s, not %d", name, f.arity(), len(args))
	case calledElsewhere[name] != "":
		return nil, fmt.Errorf(`unknown function %s(); did you mean %q?`, name, calledElsewhere[name])
	}
	names := slices.Concat(slices.Sorted(maps.Keys(functions)), []string{"field", "coalesce", "missing"}, Aggregates, c.Aggregates)
	return nil, fmt.Errorf("unknown function %s()%s", name, suggest.Hint(name, names))
}

// calledElsewhere has other systems' names for aggregates, which are too far from ours to be guessed.
var calledElsewhere = map[string]string{
	"avg": "mean", "average": "mean", "std": "stddev", "stdevp": "stddev", "stddev_pop": "stddev", "var": "variance", "varp": "variance",
	"var_pop": "variance", "collect_list": "collect", "percentile_cont": "percentile", "max_by": "at_max", "min_by": "at_min",
}

func (f function) arity() string {
	switch {
	case f.fewest != f.most:
		return fmt.Sprintf("%d or %d arguments", f.fewest, f.most)
	case f.most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.most)
}

// spelledOut compiles the calls whose one argument is a name or number in quotes.
func (c *compiler) spelledOut(name string, args []ast.Node) (Eval, error) {
	if len(args) == 1 {
		if text, ok := args[0].(*ast.StringNode); ok && name == "field" {
			return c.field(text.Value)
		} else if ok {
			n, err := strconv.ParseInt(text.Value, 10, 64)
			return constant(event.Whole(n)), err
		}
	}
	return nil, errors.New(`field() takes one name in quotes, as in field("Air temperature [K]")`)
}

func (c *compiler) apply(f function, args []ast.Node) (Eval, error) {
	if len(args) == 0 && f.most == 1 {
		args = []ast.Node{&ast.IdentifierNode{Value: "time"}}
	}
	evals, err := each(c.compile, args...)
	values, zone := make([]event.Value, len(args)), c.Zone
	return func(e *event.Event) event.Value {
		for i, eval := range evals {
			if values[i] = eval(e); values[i].Missing() {
				return event.Value{}
			}
		}
		return f.apply(values, zone)
	}, err
}

func ofValue(calculate func(event.Value) event.Value) function {
	return function{1, 1, func(args []event.Value, _ *time.Location) event.Value { return calculate(args[0]) }}
}

func ofPair(calculate func(a, b event.Value) event.Value) function {
	return function{2, 2, func(args []event.Value, _ *time.Location) event.Value { return itemwise(calculate, args[0], args[1]) }}
}

func ofNumber(calculate func(float64) float64) function {
	ofFirst := onFloats(func(x, _ float64) float64 { return calculate(x) })
	return ofValue(func(v event.Value) event.Value { return itemwise(ofFirst, v, event.Float(0)) })
}

// ofList sums up the items that are not missing. With none, it is missing.
func ofList(calculate func(items []event.Value) event.Value) function {
	return ofValue(func(v event.Value) event.Value {
		items := v.List()
		if slices.ContainsFunc(items, event.Value.Missing) {
			items = slices.DeleteFunc(slices.Clone(items), event.Value.Missing)
		}
		if len(items) == 0 {
			return event.Value{}
		}
		return calculate(items)
	})
}

func ofText(change func(string) string) function {
	return ofValue(func(v event.Value) event.Value { return event.Text(change(v.String())) })
}

// ofTime reads the local calendar. Without an argument it reads the event's time.
func ofTime(part func(time.Time) int) function {
	return function{0, 1, func(args []event.Value, zone *time.Location) event.Value {
		if args[0].Kind() != event.KindTime {
			return event.Value{}
		}
		return event.Float(float64(part(time.Unix(0, args[0].Time()).In(zone))))
	}}
}

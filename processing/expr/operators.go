package expr

import (
	"math"
	"math/big"

	"github.com/expr-lang/expr/ast"

	"gateway/internal/event"
)

// Conditions have three values, as in SQL, but only for plain fields: `!running`
// is missing when running is. A comparison is always true or false.

func (c *compiler) unary(node *ast.UnaryNode) (Eval, error) {
	if inner, ok := node.Node.(*ast.BinaryNode); ok && inner.Location() == node.Location() {
		// `x not in […]` is one comparison, and so false for a missing x.
		return c.comparison(inner, false)
	}
	operand, err := c.compile(node.Node)
	if err != nil {
		return nil, err
	}
	if node.Operator == "-" || node.Operator == "+" {
		calculate := arithmetic[node.Operator]
		return func(e *event.Event) event.Value { return itemwise(calculate, event.Float(0), operand(e)) }, nil
	}
	return func(e *event.Event) event.Value {
		value := operand(e)
		if value.Missing() {
			return value
		}
		return event.Bool(!value.True())
	}, nil
}

func (c *compiler) binary(node *ast.BinaryNode) (Eval, error) {
	switch node.Operator {
	case "&&", "and":
		sides, err := each(c.compile, node.Left, node.Right)
		return logical(sides, false), err
	case "||", "or":
		sides, err := each(c.apart, node.Left, node.Right)
		return logical(sides, true), err
	case "??":
		sides, err := each(c.apart, node.Left, node.Right)
		return firstPresent(sides), err
	case "==", "!=":
		if isNil(node.Left) || isNil(node.Right) {
			sides, err := each(c.apart, node.Left, node.Right)
			return func(e *event.Event) event.Value {
				return event.Bool(event.Equal(sides[0](e), sides[1](e)) == (node.Operator == "=="))
			}, err
		}
	}
	calculate := arithmetic[node.Operator]
	if calculate == nil {
		return c.comparison(node, true)
	}
	sides, err := each(c.compile, node.Left, node.Right)
	if err != nil {
		return nil, err
	}
	left, right := sides[0], sides[1]
	return func(e *event.Event) event.Value { return itemwise(calculate, left(e), right(e)) }, nil
}

// itemwise calculates with two values, with a value and each item of a list, or with two lists of one length.
func itemwise(calculate func(a, b event.Value) event.Value, a, b event.Value) event.Value {
	aIsList, bIsList := a.Kind() == event.KindList, b.Kind() == event.KindList
	switch {
	case !aIsList && !bIsList:
		return calculate(a, b)
	case a.Missing() || b.Missing() || aIsList && bIsList && len(a.List()) != len(b.List()):
		return event.Value{}
	}
	items := make([]event.Value, max(len(a.List()), len(b.List())))
	for i := range items {
		x, y := a, b
		if aIsList {
			x = a.List()[i]
		}
		if bIsList {
			y = b.List()[i]
		}
		items[i] = itemwise(calculate, x, y)
	}
	return event.List(items)
}

func isNil(node ast.Node) bool {
	_, ok := node.(*ast.NilNode)
	return ok || flatName(node) == "null"
}

// logical is `or` when true decides the result, and `and` when false does.
func logical(sides []Eval, decisive bool) Eval {
	return func(e *event.Event) event.Value {
		result := event.Bool(!decisive)
		for _, side := range sides {
			switch value := side(e); {
			case value.Missing():
				result = value
			case value.True() == decisive:
				return event.Bool(decisive)
			}
		}
		return result
	}
}

func firstPresent(evals []Eval) Eval {
	return func(e *event.Event) event.Value {
		for _, eval := range evals {
			if value := eval(e); !value.Missing() {
				return value
			}
		}
		return event.Value{}
	}
}

var arithmetic = map[string]func(a, b event.Value) event.Value{
	"+":  add,
	"-":  Subtract,
	"*":  exactly((*big.Int).Mul, func(x, y float64) float64 { return x * y }),
	"/":  divide,
	"%":  modulo,
	"**": onFloats(math.Pow),
	"^":  onFloats(math.Pow),
}

var (
	divide          = onFloats(func(x, y float64) float64 { return x / y })
	addNumbers      = exactly((*big.Int).Add, func(x, y float64) float64 { return x + y })
	subtractNumbers = exactly((*big.Int).Sub, func(x, y float64) float64 { return x - y })
)

func add(a, b event.Value) event.Value {
	switch {
	case a.Missing() || b.Missing():
		return event.Value{}
	case a.Kind() == event.KindText && b.Kind() == event.KindText:
		return boundedText(len(a.Text())+len(b.Text()), func() string { return a.Text() + b.Text() })
	case a.Kind() == event.KindTime:
		return shift(a, b, 1)
	case b.Kind() == event.KindTime:
		return shift(b, a, 1)
	}
	return addNumbers(a, b)
}

// Subtract is the operator -. It is exact for large integers, and gives seconds for two times.
func Subtract(a, b event.Value) event.Value {
	switch {
	case a.Kind() != event.KindTime:
		return subtractNumbers(a, b)
	case b.Kind() == event.KindTime:
		return event.Float(float64(a.Time()-b.Time()) / 1e9)
	}
	return shift(a, b, -1)
}

func shift(instant, by event.Value, sign float64) event.Value {
	seconds, ok := by.Number()
	nanoseconds := math.Round(sign * seconds * 1e9)
	if !ok || math.Abs(nanoseconds) >= 1<<63 || math.Abs(float64(instant.Time())+nanoseconds) >= 1<<63 {
		return event.Value{}
	}
	return event.Time(instant.Time() + int64(nanoseconds))
}

// modulo takes the divisor's sign, so that it counts on steadily below zero.
func modulo(a, b event.Value) event.Value {
	if x, y, ok := largeIntegers(a, b); ok && y > 0 {
		remainder := x % y
		if remainder < 0 {
			remainder += y
		}
		return event.Whole(remainder)
	}
	return floatModulo(a, b)
}

var floatModulo = onFloats(func(x, y float64) float64 {
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	return remainder
})

func onFloats(calculate func(x, y float64) float64) func(a, b event.Value) event.Value {
	return func(a, b event.Value) event.Value {
		x, xOK := a.Number()
		y, yOK := b.Number()
		if !xOK || !yOK {
			return event.Value{}
		}
		return event.Float(calculate(x, y))
	}
}

// exactly keeps the digits of integers that a float cannot hold. All other
// results are floats, so that a calculated field keeps one type.
func exactly(onIntegers func(z, x, y *big.Int) *big.Int, calculate func(x, y float64) float64) func(a, b event.Value) event.Value {
	inexactly := onFloats(calculate)
	return func(a, b event.Value) event.Value {
		if x, y, ok := largeIntegers(a, b); ok {
			if z := onIntegers(new(big.Int), big.NewInt(x), big.NewInt(y)); z.IsInt64() {
				return event.Whole(z.Int64())
			}
		}
		return inexactly(a, b)
	}
}

// largeIntegers returns two whole numbers, if one of them is too large for a float.
func largeIntegers(a, b event.Value) (x, y int64, ok bool) {
	if a.Kind() != event.KindInt && b.Kind() != event.KindInt {
		return 0, 0, false
	}
	x, xWhole := a.Integer()
	y, yWhole := b.Integer()
	return x, y, xWhole && yWhole && (max(x, y) > event.MaxExactFloat || min(x, y) < -event.MaxExactFloat)
}

package expr

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"gateway/internal/event"
)

// Conditions have three values, as in SQL, but only for plain fields: `!running`
// is missing when running is. A comparison is always true or false.

func (c *compiler) unary(node *ast.UnaryNode) (Eval, error) {
	operand, err := c.compile(node.Node)
	if err != nil {
		return nil, err
	}
	if node.Operator == "-" || node.Operator == "+" {
		calculate := arithmetic[node.Operator]
		return func(e *event.Event) event.Value { return calculate(event.Float(0), operand(e)) }, nil
	}
	if inner, ok := node.Node.(*ast.BinaryNode); ok && inner.Location() == node.Location() {
		// `x not in […]` is one comparison, and so false for a missing x.
		subject, err := c.compile(inner.Left)
		return c.unlessMissing(func(e *event.Event) event.Value { return event.Bool(!subject(e).Missing() && !operand(e).True()) }, subject), err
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
	case "matches":
		return c.matches(node)
	case "in":
		return c.membership(node)
	case "==", "!=":
		if isNil(node.Left) || isNil(node.Right) {
			sides, err := each(c.apart, node.Left, node.Right)
			return func(e *event.Event) event.Value {
				return event.Bool(event.Equal(sides[0](e), sides[1](e)) == (node.Operator == "=="))
			}, err
		}
	}
	sides, err := each(c.compile, node.Left, node.Right)
	if err != nil {
		return nil, err
	}
	left, right := sides[0], sides[1]
	if holds := comparisons[node.Operator]; holds != nil {
		return c.unlessMissing(func(e *event.Event) event.Value { return event.Bool(holds(left(e), right(e))) }, left, right), nil
	}
	if calculate := arithmetic[node.Operator]; calculate != nil {
		return func(e *event.Event) event.Value { return calculate(left(e), right(e)) }, nil
	}
	return nil, fmt.Errorf("the operator %s is not possible here", node.Operator)
}

// unlessMissing applies Scope.KeepMissing to a comparison.
func (c *compiler) unlessMissing(comparison Eval, operands ...Eval) Eval {
	if !c.KeepMissing {
		return comparison
	}
	return func(e *event.Event) event.Value {
		for _, operand := range operands {
			if operand(e).Missing() {
				return event.Value{}
			}
		}
		return comparison(e)
	}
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

func (c *compiler) matches(node *ast.BinaryNode) (Eval, error) {
	text, ok := node.Right.(*ast.StringNode)
	if !ok {
		return nil, fmt.Errorf("matches takes a pattern in quotes, not %s", node.Right)
	}
	pattern, err := regexp.Compile(text.Value)
	if err != nil {
		return nil, err
	}
	subject, err := c.compile(node.Left)
	return c.unlessMissing(func(e *event.Event) event.Value {
		value := subject(e)
		return event.Bool(!value.Missing() && pattern.MatchString(value.String()))
	}, subject), err
}

func (c *compiler) membership(node *ast.BinaryNode) (Eval, error) {
	sides, err := each(c.compile, node.Left, node.Right)
	if err != nil {
		return nil, err
	}
	if fixed, ok := (Tree{node.Right}).Constant(); ok {
		sides[1] = constant(fixed)
	}
	return c.unlessMissing(func(e *event.Event) event.Value {
		value := sides[0](e)
		isValue := func(item event.Value) bool { return event.Equal(item, value) }
		return event.Bool(!value.Missing() && slices.ContainsFunc(sides[1](e).List(), isValue))
	}, sides[0]), nil
}

var comparisons = map[string]func(a, b event.Value) bool{
	"==":         func(a, b event.Value) bool { return !a.Missing() && event.Equal(a, b) },
	"!=":         func(a, b event.Value) bool { return !a.Missing() && !b.Missing() && !event.Equal(a, b) },
	"<":          func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order < 0 },
	"<=":         func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order <= 0 },
	">":          func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order > 0 },
	">=":         func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order >= 0 },
	"contains":   onTexts(strings.Contains),
	"startsWith": onTexts(strings.HasPrefix),
	"endsWith":   onTexts(strings.HasSuffix),
}

func onTexts(holds func(a, b string) bool) func(a, b event.Value) bool {
	return func(a, b event.Value) bool { return !a.Missing() && !b.Missing() && holds(a.String(), b.String()) }
}

var arithmetic = map[string]func(a, b event.Value) event.Value{
	"+":  add,
	"-":  Subtract,
	"*":  exactly((*big.Int).Mul, func(x, y float64) float64 { return x * y }),
	"/":  onFloats(func(x, y float64) float64 { return x / y }),
	"%":  modulo,
	"**": onFloats(math.Pow),
	"^":  onFloats(math.Pow),
}

var (
	addNumbers      = exactly((*big.Int).Add, func(x, y float64) float64 { return x + y })
	subtractNumbers = exactly((*big.Int).Sub, func(x, y float64) float64 { return x - y })
)

func add(a, b event.Value) event.Value {
	switch {
	case a.Missing() || b.Missing():
		return event.Value{}
	case a.Kind() == event.KindText && b.Kind() == event.KindText:
		return event.Text(a.Text() + b.Text())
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

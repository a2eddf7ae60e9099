package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"gateway/internal/decode"
	"gateway/internal/event"
)

// test compares two values, neither of which is missing.
type test func(a, b event.Value) bool

var tests = map[string]test{
	"==": same,
	"!=": func(a, b event.Value) bool { return !same(a, b) },
	"<":  func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order < 0 },
	"<=": func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order <= 0 },
	">":  func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order > 0 },
	">=": func(a, b event.Value) bool { order, ok := event.Compare(a, b); return ok && order >= 0 },
	"in": func(a, b event.Value) bool {
		return slices.ContainsFunc(b.List(), func(item event.Value) bool { return same(a, item) })
	},
	"contains":   onTexts(strings.Contains),
	"startsWith": onTexts(strings.HasPrefix),
	"endsWith":   onTexts(strings.HasSuffix),
}

func onTexts(holds func(a, b string) bool) test {
	return func(a, b event.Value) bool { return holds(a.String(), b.String()) }
}

// same takes 7 and "7" for equal, as keys do, because a topic's fields are always text.
func same(a, b event.Value) bool {
	if b.Kind() == event.KindText {
		a, b = b, a
	}
	if a.Kind() == event.KindText && b.Kind() != event.KindText {
		a = decode.ParseCell(a.Text())
	}
	return event.Equal(a, b)
}

// comparison compiles an operator that is true when its test gives the wanted result.
func (c *compiler) comparison(node *ast.BinaryNode, wanted bool) (Eval, error) {
	holds, err := c.test(node)
	if err != nil {
		return nil, err
	}
	sides, err := each(c.compile, node.Left, node.Right)
	if err != nil {
		return nil, err
	}
	if _, isList := node.Right.(*ast.ArrayNode); isList {
		if fixed, ok := c.constant(node.Right); ok {
			sides[1] = constant(fixed)
		}
	}
	left, right, undecided := sides[0], sides[1], event.Bool(false)
	if c.KeepMissing {
		undecided = event.Value{}
	}
	return func(e *event.Event) event.Value {
		a, b := left(e), right(e)
		if a.Missing() || b.Missing() {
			return undecided
		}
		return event.Bool(holds(a, b) == wanted)
	}, nil
}

func (c *compiler) test(node *ast.BinaryNode) (test, error) {
	holds := tests[node.Operator]
	left, _ := node.Left.(*ast.StringNode)
	right, _ := node.Right.(*ast.StringNode)
	switch {
	case node.Operator == "matches" && right == nil:
		return nil, fmt.Errorf("matches takes a pattern in quotes, not %s", node.Right)
	case node.Operator == "matches":
		pattern, err := regexp.Compile(right.Value)
		return func(a, _ event.Value) bool { return pattern.MatchString(a.String()) }, err
	case holds == nil:
		return nil, fmt.Errorf("the operator %s is not possible here", node.Operator)
	case !strings.ContainsAny(node.Operator, "<=>"):
		return holds, nil
	case right != nil:
		return c.withDate(holds, right.Value, node.Left)
	case left != nil:
		flipped, err := c.withDate(func(a, b event.Value) bool { return holds(b, a) }, left.Value, node.Right)
		return func(a, b event.Value) bool { return flipped(b, a) }, err
	}
	return holds, nil
}

// withDate reads a text in quotes as a date when it is compared with a time.
func (c *compiler) withDate(holds test, text string, other ast.Node) (test, error) {
	instant, err := decode.ParseTime(text, c.Zone)
	switch {
	case err != nil && flatName(other) == "time":
		return nil, fmt.Errorf(`%q is no time; write one like "2026-05-12 06:00", or use hour() and minute()`, text)
	case err != nil:
		return holds, nil //nolint:nilerr // a text that is no date is compared as a text
	}
	return func(a, b event.Value) bool {
		if a.Kind() == event.KindTime {
			b = event.Time(instant)
		}
		return holds(a, b)
	}, nil
}

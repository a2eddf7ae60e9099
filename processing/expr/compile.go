// Package expr compiles the expressions of a configuration. The syntax and its
// parser are expr-lang's. Evaluation is ours, because it works on events
// without boxing their values, and because a missing value has its own rules.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/expr-lang/expr/ast"

	"gateway/internal/event"
)

// Eval calculates an expression for an event. It belongs to one goroutine.
type Eval func(e *event.Event) event.Value

// Program is a compiled expression.
type Program struct {
	Eval Eval
	// Needs are groups of fields; the expression can use a group only if one event holds all of it.
	Needs [][]event.Name
}

// Scope gives an expression its surroundings.
type Scope struct {
	Zone *time.Location
	// Aggregates names further functions that only a window or `rolling` offers.
	Aggregates []string
	// KeepMissing makes a comparison with a missing value missing, for a condition that a lost reading must not end.
	KeepMissing bool
	// Call, if set, is offered every call first. It returns nil for one that is not its own.
	Call func(name string, args []Tree) (Eval, error)
	// Field, if set, is offered every field's name first. It returns nil for an ordinary field.
	Field func(name string) (Eval, error)
}

// Tree is a parsed expression.
type Tree struct {
	node ast.Node
}

// String spells the expression in a normal form.
func (t Tree) String() string { return t.node.String() }

// Constant returns the value of an expression that reads no field.
func (t Tree) Constant() (event.Value, bool) { return new(compiler).constant(t.node) }

func (c *compiler) constant(node ast.Node) (event.Value, bool) {
	program, err := Tree{node}.Compile(Scope{Zone: c.Zone, Field: func(string) (Eval, error) { return nil, errors.ErrUnsupported }})
	if err != nil {
		return event.Value{}, false
	}
	return program.Eval(&event.Event{}), true
}

// Record returns the parts of an expression such as {level: x, weight: 2}, and none for any other.
func (t Tree) Record() (names []string, values []Tree) {
	if record, ok := t.node.(*ast.MapNode); ok {
		for _, node := range record.Pairs {
			pair := node.(*ast.PairNode)
			name, _ := Tree{pair.Key}.Constant()
			names, values = append(names, name.String()), append(values, Tree{pair.Value})
		}
	}
	return names, values
}

// Compile builds the expression.
func (t Tree) Compile(scope Scope) (Program, error) {
	scope.Zone = cmp.Or(scope.Zone, time.UTC)
	c := compiler{Scope: scope}
	eval, err := c.apart(t.node)
	return Program{Eval: eval, Needs: c.needs}, err
}

// Compile parses and builds an expression.
func Compile(text string, scope Scope) (Program, error) {
	tree, err := parse(text)
	if err != nil {
		return Program{}, err
	}
	return tree.Compile(scope)
}

type compiler struct {
	Scope
	group []event.Name // the fields that the part being compiled reads together
	needs [][]event.Name
}

// apart compiles a part that is of use whether or not the fields around it are there.
func (c *compiler) apart(node ast.Node) (Eval, error) {
	outer := c.group
	c.group = nil
	eval, err := c.compile(node)
	if len(c.group) > 0 {
		c.needs = append(c.needs, c.group)
	}
	c.group = outer
	return eval, err
}

func (c *compiler) compile(node ast.Node) (Eval, error) {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		if value, isWord := words[node.Value]; isWord {
			return constant(value), nil
		}
		return c.field(node.Value)
	case *ast.ChainNode:
		return c.compile(node.Node)
	case *ast.NilNode:
		return constant(event.Value{}), nil
	case *ast.BoolNode:
		return constant(event.Bool(node.Value)), nil
	case *ast.IntegerNode:
		return constant(event.Whole(int64(node.Value))), nil
	case *ast.FloatNode:
		return constant(event.Float(node.Value)), nil
	case *ast.StringNode:
		return constant(event.Text(node.Value)), nil
	case *ast.ArrayNode:
		return c.list(node)
	case *ast.MemberNode:
		if _, named := node.Property.(*ast.StringNode); !named {
			return c.item(node)
		}
		if name := flatName(node); name != "" {
			return c.field(name)
		}
	case *ast.UnaryNode:
		return c.unary(node)
	case *ast.BinaryNode:
		return c.binary(node)
	case *ast.ConditionalNode:
		return c.conditional(node)
	case *ast.CallNode:
		if name, ok := node.Callee.(*ast.IdentifierNode); ok {
			return c.call(name.Value, node.Arguments)
		}
	case *ast.SliceNode:
		return c.slice(node)
	}
	return nil, fmt.Errorf("%q is not possible in an expression", node)
}

// words are the constants as JSON, Python and PLCs spell them.
var words = map[string]event.Value{
	"null": {}, "True": event.Bool(true), "TRUE": event.Bool(true), "False": event.Bool(false), "FALSE": event.Bool(false),
}

func each(compile func(ast.Node) (Eval, error), nodes ...ast.Node) ([]Eval, error) {
	evals := make([]Eval, len(nodes))
	for i, node := range nodes {
		var err error
		if evals[i], err = compile(node); err != nil {
			return nil, err
		}
	}
	return evals, nil
}

func constant(value event.Value) Eval { return func(*event.Event) event.Value { return value } }

// flatName returns the flattened name that oven.temperature or axes[1].position stands for, or "".
func flatName(node ast.Node) string {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return node.Value
	case *ast.MemberNode:
		base := flatName(node.Node)
		if property, ok := node.Property.(*ast.StringNode); ok && base != "" {
			return base + "." + property.Value
		}
		if index, ok := node.Property.(*ast.IntegerNode); ok && base != "" {
			return base + "." + strconv.Itoa(index.Value)
		}
	}
	return ""
}

func (c *compiler) field(name string) (Eval, error) {
	if c.Field != nil {
		if eval, err := c.Field(name); eval != nil || err != nil {
			return eval, err
		}
	}
	if name == "time" {
		return eventTime, nil
	}
	slot := event.NewSlot(name)
	if !slices.Contains(c.group, slot.Name) {
		c.group = append(c.group, slot.Name)
	}
	return slot.Get, nil
}

func eventTime(e *event.Event) event.Value { return event.Time(e.Time) }

func (c *compiler) list(node *ast.ArrayNode) (Eval, error) {
	evals, err := each(c.compile, node.Nodes...)
	return func(e *event.Event) event.Value {
		items := make([]event.Value, len(evals))
		for i, eval := range evals {
			items[i] = eval(e)
		}
		return event.List(items)
	}, err
}

// item compiles list[index]. A negative index counts from the end.
func (c *compiler) item(node *ast.MemberNode) (Eval, error) {
	group := c.group
	parts, err := each(c.compile, node.Node, node.Property)
	if err != nil {
		return nil, err
	}
	flattened := constant(event.Value{})
	if name := flatName(node); name != "" {
		// A decoder may have flattened the list. Either spelling will do, so neither is a need.
		slot := event.NewSlot(name)
		flattened, c.group = slot.Get, group
	}
	return func(e *event.Event) event.Value {
		items := parts[0](e).List()
		index, ok := parts[1](e).Integer()
		if index < 0 {
			index += int64(len(items))
		}
		if !ok || index < 0 || index >= int64(len(items)) {
			return flattened(e)
		}
		return items[index]
	}, nil
}

// slice compiles list[from:until], which leaves out until.
func (c *compiler) slice(node *ast.SliceNode) (Eval, error) {
	parts, err := each(c.compile, node.Node, cmp.Or[ast.Node](node.From, &ast.IntegerNode{}), cmp.Or[ast.Node](node.To, &ast.IntegerNode{Value: math.MaxInt32}))
	return func(e *event.Event) event.Value {
		list := parts[0](e)
		items := list.List()
		edge := func(eval Eval) (int64, bool) {
			index, ok := eval(e).Integer()
			if index < 0 {
				index += int64(len(items))
			}
			return min(max(index, 0), int64(len(items))), ok
		}
		from, fromOK := edge(parts[1])
		until, untilOK := edge(parts[2])
		if !fromOK || !untilOK || list.Kind() != event.KindList {
			return event.Value{}
		}
		return event.List(items[from:max(from, until)])
	}, err
}

func (c *compiler) conditional(node *ast.ConditionalNode) (Eval, error) {
	parts, err := each(c.apart, node.Cond, node.Exp1, node.Exp2)
	return func(e *event.Event) event.Value {
		if parts[0](e).True() {
			return parts[1](e)
		}
		return parts[2](e)
	}, err
}

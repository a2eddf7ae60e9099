package aggregate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dop251/goja"

	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing/expr"
)

// script is an aggregate in JavaScript, as Azure Stream Analytics defines them.
type script struct {
	*sandbox
	name string
	plan *Plan
	// members names the parts of the argument, if that is a record.
	members []string
	// onlyNaN says that there has been a NaN, and proven that there has been anything better.
	onlyNaN, proven bool
	failing         bool
}

func (p *Plan) scripted(name string, file spec.File, trees []expr.Tree) (function, []expr.Tree, error) {
	box, err := newSandbox(file)
	if err != nil {
		return function{}, nil, fmt.Errorf("the script of %s(): %w", name, err)
	}
	if len(trees) != 1 {
		return function{}, nil, fmt.Errorf("%[1]s() takes one value, as in %[1]s(x), or a record, as in %[1]s({level: x, weight: y})", name)
	}
	s := &script{sandbox: box, name: name, plan: p}
	if members, values := trees[0].Record(); members != nil {
		s.members, trees = members, values
	}
	return function{arity: len(trees), build: func(p *Plan, args []int) reading {
		stamp := p.argument("time", func(e *event.Event) event.Value { return event.Time(e.Time) })
		columns := append(slices.Clip(args), stamp)
		place := p.store(fmt.Sprint("script ", name, s.members), args, func() store {
			return &scripted{collection: newCollection(columns, len(args)), script: s}
		})
		return func(v *view) event.Value { return v.stores[place].(*scripted).result() }
	}}, trees, nil
}

// scripted is one window of a script: the inputs, and an object that is built from them whenever there is none.
type scripted struct {
	*collection
	script *script
	object *object
	// fed is how many of the oldest inputs the object has accumulated.
	fed int
}

func (s *scripted) remove(row *Row) {
	if s.takes(row) {
		s.leave(1, false)
	}
}

func (s *scripted) absorb(other store) { s.collection.absorb(other.(*scripted).collection) }

func (s *scripted) release(other store) { s.leave(other.items(), true) }

// leave takes the oldest n inputs out, in the best way that the script offers.
func (s *scripted) leave(n int, hop bool) {
	o := s.object
	switch {
	case n == 0:
	case !s.script.owns(o) || s.fed < n:
		s.object = nil
	case hop && o.deaccumulateState != nil:
		s.try(func() {
			leaving := s.script.construct()
			s.feed(leaving, leaving.accumulate, 0, n)
			s.script.call(o.deaccumulateState, o.this, leaving.this)
		})
	case o.deaccumulate != nil:
		s.try(func() { s.feed(o, o.deaccumulate, 0, n) })
	default:
		s.object = nil
	}
	s.fed -= n
	for range n {
		s.pop()
	}
}

func (s *scripted) feed(o *object, method goja.Callable, from, until int) {
	vm := s.script.vm
	for i := from; i < until; i++ {
		args := s.at(i).Args
		value := toScript(vm, args[0])
		if s.script.members != nil {
			record := vm.NewObject()
			for i, name := range s.script.members {
				must(record.Set(name, toScript(vm, args[i])))
			}
			value = record
		}
		s.script.call(method, o.this, value, toScript(vm, args[len(args)-1]))
	}
}

func (s *scripted) result() event.Value {
	if s.n == 0 {
		return event.Value{}
	}
	var result event.Value
	s.try(func() {
		if !s.script.owns(s.object) || s.unsorted {
			s.object, s.fed = s.script.construct(), 0
		}
		s.feed(s.object, s.object.accumulate, s.fed, s.inOrder().n)
		s.fed = s.n
		returned := s.script.call(s.object.computeResult, s.object.this)
		result = fromScript(returned, 0, new(MaxItems))
		s.script.noteResult(result, goja.IsNaN(returned))
	})
	return result
}

// try runs calls of the script. If they fail, the object is dropped, since its state is unknown.
func (s *scripted) try(calls func()) {
	err := s.script.run(calls)
	if err != nil {
		s.object = nil
	}
	s.script.noteError(err)
}

func (s *script) noteError(err error) {
	env := s.plan.env
	switch {
	case err != nil:
		env.Account.SetAside("script failed", fmt.Sprintf("%s(): %v", s.name, err), nil)
		if !s.failing || errors.Is(err, errRunaway) {
			env.Health.Warn("script "+s.name+" fails", "%s() gives no result: %v", s.name, err)
		}
	case s.failing:
		env.Health.Clear("script " + s.name + " fails")
	}
	s.failing = err != nil
}

func (s *script) noteResult(result event.Value, isNaN bool) {
	switch health := s.plan.env.Health; {
	case s.proven:
	case !result.Missing():
		s.proven = true
		health.Clear("script " + s.name + " returns NaN")
	case isNaN && !s.onlyNaN:
		s.onlyNaN = true
		health.Warn("script "+s.name+" returns NaN", "%s() has given no result but NaN so far; look for a value that init() does not set", s.name)
	}
}

// toScript gives a time as a Date.
func toScript(vm *goja.Runtime, value event.Value) goja.Value {
	switch value.Kind() {
	case event.KindMissing:
		return goja.Null()
	case event.KindText:
		return vm.ToValue(value.Text())
	case event.KindTime:
		date, err := vm.New(vm.Get("Date"), vm.ToValue(time.Unix(0, value.Time()).UnixMilli()))
		must(err)
		return date
	case event.KindList:
		items := make([]any, len(value.List()))
		for i, item := range value.List() {
			items[i] = toScript(vm, item)
		}
		return vm.NewArray(items...)
	}
	x, _ := value.Number()
	return vm.ToValue(x)
}

const maxResultDepth = 8

// fromScript converts a result, of which at most room values and characters are left to take.
func fromScript(value goja.Value, depth int, room *int) event.Value {
	if text, ok := value.(goja.String); ok {
		*room -= min(text.Length(), MaxItems) // asked first, since goja joins a long text only when it is read
	}
	if *room--; *room < 0 || depth > maxResultDepth {
		panic(errors.New("the result is too large or too deeply nested"))
	}
	if value == nil || goja.IsNull(value) || goja.IsUndefined(value) {
		return event.Value{}
	}
	if object, ok := value.(*goja.Object); ok {
		switch object.ClassName() {
		case "Array":
			var items []event.Value
			for i := range object.Get("length").ToInteger() {
				items = append(items, fromScript(object.Get(fmt.Sprint(i)), depth+1, room))
			}
			return event.List(items)
		case "Date":
			if milliseconds := value.ToFloat(); math.Abs(milliseconds) < math.MaxInt64/1e6 {
				return event.Time(int64(milliseconds) * 1e6)
			}
			return event.Value{}
		}
		text, err := object.MarshalJSON()
		must(err)
		return event.Text(string(text))
	}
	switch exported := value.Export().(type) {
	case bool:
		return event.Bool(exported)
	case string:
		return event.Text(exported)
	}
	return event.Float(value.ToFloat())
}

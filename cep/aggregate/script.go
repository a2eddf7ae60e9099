package aggregate

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dop251/goja"

	"gateway/internal/event"
	"gateway/internal/spec"
)

// nanPatience is how many results may all be NaN before that is worth a warning.
const nanPatience = 3

// script is an aggregate in JavaScript, as Azure Stream Analytics defines them.
type script struct {
	*sandbox
	name string
	plan *Plan
	// nans counts the results while all of them are NaN, and is -1 afterwards.
	nans    int
	failing bool
}

func (p *Plan) scripted(name string, file spec.File, arity int) (function, error) {
	box, err := newSandbox(file)
	if err != nil {
		return function{}, fmt.Errorf("the script of %s(): %w", name, err)
	}
	s := &script{sandbox: box, name: name, plan: p}
	return function{example: name + "(x)", arity: max(1, arity), build: func(p *Plan, args []int) reading {
		columns := append(args, p.argument("time", func(e *event.Event) event.Value { return event.Time(e.Time) })) //nolint:gocritic // args is ours
		place := p.store("script "+name, args, func() store { return &scripted{collection: newCollection(columns), script: s} })
		return func(v *view) event.Value { return v.stores[place].(*scripted).result() }
	}}, nil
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
		value, stamp := args[0], args[len(args)-1]
		if len(args) > 2 {
			value = event.List(args[:len(args)-1])
		}
		s.script.call(method, o.this, toScript(vm, value), toScript(vm, stamp))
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
		s.script.noteResult(goja.IsNaN(returned))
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

func (s *script) noteResult(isNaN bool) {
	switch {
	case s.nans < 0:
	case !isNaN:
		s.nans = -1
		s.plan.env.Health.Clear("script " + s.name + " returns NaN")
	default:
		if s.nans++; s.nans == nanPatience {
			s.plan.env.Health.Warn("script "+s.name+" returns NaN", "%s() has returned nothing but NaN; look for a value that init() does not set", s.name)
		}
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
		if err != nil {
			panic(err)
		}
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

// fromScript converts a result, of which at most room values are left to take.
func fromScript(value goja.Value, depth int, room *int) event.Value {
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
		if err != nil {
			panic(err)
		}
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

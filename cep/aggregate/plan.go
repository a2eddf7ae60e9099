// Package aggregate is the one implementation of every aggregate, for all windows, `rolling` and `forecast`.
//
// A Plan is a set of aggregates. A Fold calculates it over events that only
// come, and a Slider over events that also leave. Nothing is ever subtracted
// from a running figure, so no error builds up.
package aggregate

import (
	"errors"
	"slices"
	"strings"

	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
	"gateway/processing/expr"
)

// MaxItems is the most events or values that one window of one key keeps.
const MaxItems = 2_000_000

// Row is what a plan needs of one event.
type Row struct {
	// Time orders rows. Of rows with equal times, the one added first is the earlier.
	Time int64
	Args []event.Value
}

// Bounds place a window in time.
type Bounds struct {
	// Start and End are what window_start and window_end show.
	Start, End int64
	// From and Until are the span over which values are weighed, in the time of the rows.
	From, Until int64
}

// view is the window whose aggregates are being read.
type view struct {
	Bounds
	*Fold
	// before summarises what has left the window, if the plan weighs by time.
	before state
}

type reading func(v *view) event.Value

type output struct {
	slot event.Slot
	eval expr.Eval
}

// Plan is a compiled set of aggregates. It belongs to one goroutine.
type Plan struct {
	env     *processing.Env
	outputs []output

	args     []expr.Eval
	argNames []string
	// summaries and stores are shared by the aggregates that need the same one.
	summaries  []summary
	weighers   []weighed
	stores     []func() store
	parts      map[part]any
	nums, vals int

	row     Row
	current view
	scratch Fold
	spare   []Fold
}

// Select compiles the `select` of a window. Outside an aggregate, it may read only the key and earlier results.
func Select(env *processing.Env, fields spec.Map[spec.Expr], by []string) (*Plan, error) {
	known := append([]string{"time"}, by...)
	return compile(env, "select", fields, func(place int, name string) bool {
		return slices.Contains(known, name) || slices.Contains(fields[:place].Names(), name)
	})
}

// Set compiles the `set` of `rolling`, which also sees the event's own fields.
func Set(env *processing.Env, fields spec.Map[spec.Expr]) (*Plan, error) {
	return compile(env, "set", fields, nil)
}

// New compiles aggregates over events that a step makes itself.
func New(fields spec.Map[spec.Expr]) *Plan {
	plan, err := Set(&processing.Env{}, fields)
	if err != nil {
		panic(err)
	}
	return plan
}

func compile(env *processing.Env, setting string, fields spec.Map[spec.Expr], visible func(place int, name string) bool) (*Plan, error) {
	if len(fields) == 0 {
		return nil, spec.Errorf(setting, "%s needs at least one field, such as {average: mean(temperature)}", setting)
	}
	p := &Plan{env: env, parts: map[part]any{}}
	var mistakes []error
	for place, field := range fields {
		path := setting + "." + field.Name
		slot, err := processing.Output(path, field.Name)
		mistakes = append(mistakes, err)
		scope := env.Scope()
		scope.Call = p.call
		scope.Field = func(name string) (expr.Eval, error) {
			if bound := p.bound(name); bound != nil || visible == nil || visible(place, name) {
				return bound, nil
			}
			return nil, errNotAggregated(name)
		}
		program, err := expr.Compile(string(field.Value), scope)
		if err != nil && strings.Contains(string(field.Value), "count(*)") {
			err = errors.New("write count() to count events, without the *")
		}
		if err != nil {
			mistakes = append(mistakes, spec.Errorf(path, "%w", err))
		}
		if visible == nil {
			p.needFromEvent(program.Needs, fields[:place].Names())
		}
		p.outputs = append(p.outputs, output{slot, program.Eval})
	}
	p.row.Args = make([]event.Value, len(p.args))
	p.scratch.state = p.newStates(1)
	return p, errors.Join(mistakes...)
}

// needFromEvent declares the fields that the plan has not calculated itself.
func (p *Plan) needFromEvent(groups [][]event.Name, calculated []string) {
	for _, group := range groups {
		group = slices.DeleteFunc(group, func(name event.Name) bool { return slices.Contains(calculated, name.String()) })
		if len(group) > 0 {
			p.env.Needs = append(p.env.Needs, group)
		}
	}
}

// Weighs reports whether the plan weighs values by time, and so needs its rows in order.
func (p *Plan) Weighs() bool { return len(p.weighers) > 0 }

// Writes reports whether the plan has a result of that name.
func (p *Plan) Writes(name event.Name) bool {
	return slices.ContainsFunc(p.outputs, func(o output) bool { return o.slot.Name == name })
}

// Read calculates the aggregates' arguments. The row is valid until the next call.
func (p *Plan) Read(e *event.Event, time int64) *Row {
	p.row.Time = time
	for i, arg := range p.args {
		p.row.Args[i] = arg(e)
	}
	return &p.row
}

func (p *Plan) write(v view, out *event.Event) {
	p.current = v
	for i := range p.outputs {
		o := &p.outputs[i]
		o.slot.Set(out, o.eval(out))
	}
	p.current = view{}
}

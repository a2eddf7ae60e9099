package aggregate

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gateway/internal/event"
	"gateway/processing/expr"
)

// function is a built-in aggregate.
type function struct {
	example string
	// arity is the number of arguments that are read from each event.
	arity int
	// holds marks an aggregate for which a value lasts until the next.
	holds bool
	build func(p *Plan, args []int) reading
}

var functions = map[string]function{
	"count": {"count() or count(x)", 1, false, func(p *Plan, args []int) reading {
		return share(p, "count", args, p.newCounter).count
	}},
	"sum":      ofTotal("sum(x)", func(_, sum float64) float64 { return sum }),
	"mean":     ofTotal("mean(x)", func(n, sum float64) float64 { return sum / n }),
	"variance": ofSpread("variance(x)", moments.variance),
	"stddev":   ofSpread("stddev(x)", func(m moments) float64 { return math.Sqrt(m.variance()) }),
	"zscore": {"zscore(x)", 1, false, func(p *Plan, args []int) reading {
		spread, latest := share(p, "spread", args, p.newSpread), p.picker("last", args)
		return func(v *view) event.Value {
			x, ok := latest(v).Number()
			if !ok {
				return event.Value{}
			}
			m := spread.moments(v.state)
			return event.Float((x - m.origin - m.mean) / math.Sqrt(m.variance()))
		}
	}},

	"min":   ofPick("min", "min(x)", 1),
	"max":   ofPick("max", "max(x)", 1),
	"first": ofPick("first", "first(x)", 1),
	"last":  ofPick("last", "last(x)", 1),
	"range": ofExtremes("range(x)", func(least, most event.Value) event.Value { return expr.Subtract(most, least) }),
	"midrange": ofExtremes("midrange(x)", func(least, most event.Value) event.Value {
		low, lowOK := least.Number()
		if high, highOK := most.Number(); lowOK && highOK {
			return event.Float(low/2 + high/2)
		}
		return event.Value{}
	}),
	"at_min": ofPick("at_min", "at_min(travel, force)", 2),
	"at_max": ofPick("at_max", "at_max(travel, force)", 2),

	"slope": ofLine("slope(y, x)", func(_, x moments, product float64) float64 { return product / x.squares }),
	"intercept": ofLine("intercept(y, x)", func(y, x moments, product float64) float64 {
		slope := product / x.squares
		return (y.origin - slope*x.origin) + (y.mean - slope*x.mean)
	}),
	"r2": ofLine("r2(y, x)", func(y, x moments, product float64) float64 {
		return min(1, product/x.squares*(product/y.squares))
	}),

	"median":         ofPercentile(50),
	"mean_deviation": ofRanks("mean_deviation(x)", false, (*ranks).meanDeviation),
	"modes":          ofRanks("modes(x)", true, (*ranks).modes),
	"collect": {"collect(x)", 1, false, func(p *Plan, args []int) reading {
		place := p.store("collect", args, func() store { return newCollection(args, 1) })
		return func(v *view) event.Value { return v.stores[place].(*collection).list() }
	}},

	"duration":  ofWeights("duration(condition)", true, func(_, area float64) float64 { return area }),
	"integral":  ofWeights("integral(x)", false, func(_, area float64) float64 { return area }),
	"time_mean": ofWeights("time_mean(x)", false, func(seconds, area float64) float64 { return area / seconds }),
}

func ofTotal(example string, calculate func(n, sum float64) float64) function {
	return function{example, 1, false, func(p *Plan, args []int) reading {
		total := share(p, "total", args, p.newTotal)
		return func(v *view) event.Value {
			if n, sum := total.read(v.state); n > 0 {
				return event.Float(calculate(n, sum))
			}
			return event.Value{}
		}
	}}
}

func ofSpread(example string, calculate func(moments) float64) function {
	return function{example, 1, false, func(p *Plan, args []int) reading {
		spread := share(p, "spread", args, p.newSpread)
		return func(v *view) event.Value { return event.Float(calculate(spread.moments(v.state))) }
	}}
}

func ofLine(example string, calculate func(y, x moments, product float64) float64) function {
	return function{example, 2, false, func(p *Plan, args []int) reading {
		line := share(p, "line", args, p.newLine)
		return func(v *view) event.Value { return event.Float(calculate(line.read(v.state))) }
	}}
}

func ofPick(name, example string, arity int) function {
	return function{example, arity, false, func(p *Plan, args []int) reading { return p.picker(name, args) }}
}

func ofExtremes(example string, calculate func(least, most event.Value) event.Value) function {
	return function{example, 1, false, func(p *Plan, args []int) reading {
		least, most := p.picker("min", args), p.picker("max", args)
		return func(v *view) event.Value { return calculate(least(v), most(v)) }
	}}
}

func ofPercentile(percent float64) function {
	return function{"median(x)", 1, false, func(p *Plan, args []int) reading {
		place := p.store("sorted", args, func() store { return &sorted{arg: args[0]} })
		return func(v *view) event.Value { return v.stores[place].(*sorted).percentile(percent) }
	}}
}

func ofRanks(example string, texts bool, calculate func(*ranks) event.Value) function {
	return function{example, 1, false, func(p *Plan, args []int) reading {
		place := p.store(fmt.Sprint("ranks ", texts), args, func() store { return &ranks{arg: args[0], texts: texts} })
		return func(v *view) event.Value { return calculate(v.stores[place].(*ranks)) }
	}}
}

func ofWeights(example string, truth bool, calculate func(seconds, area float64) float64) function {
	return function{example, 1, true, func(p *Plan, args []int) reading {
		weights := share(p, fmt.Sprint("weights ", truth), args, func(args []int) weighed { return p.newWeighed(args, truth) })
		return func(v *view) event.Value {
			if seconds, area, known := weights.read(v); known {
				return event.Float(calculate(seconds, area))
			}
			return event.Value{}
		}
	}}
}

// part names a summary or store by its kind and arguments.
type part struct{ kind, args string }

func once[T any](p *Plan, kind string, args []int, build func() T) T {
	name := part{kind, fmt.Sprint(args)}
	if p.parts[name] == nil {
		p.parts[name] = build()
	}
	return p.parts[name].(T)
}

func share[S summary](p *Plan, kind string, args []int, build func(args []int) S) S {
	return once(p, kind, args, func() S {
		built := build(args)
		p.summaries = append(p.summaries, built)
		return built
	})
}

// store returns the place of a store among those of a Fold.
func (p *Plan) store(kind string, args []int, build func() store) int {
	return once(p, kind, args, func() int {
		p.stores = append(p.stores, build)
		return len(p.stores) - 1
	})
}

// call compiles a call if it is an aggregate's.
func (p *Plan) call(name string, trees []expr.Tree) (expr.Eval, error) {
	if bound := p.bound(name); bound != nil && len(trees) == 0 {
		return bound, nil
	}
	f, trees, err := p.resolve(name, trees)
	if f.build == nil || err != nil {
		return nil, err
	}
	if len(trees) != f.arity {
		return nil, fmt.Errorf("write %s() as in %s", name, f.example)
	}
	args, err := p.arguments(trees, f.holds)
	if err != nil {
		return nil, err
	}
	read := f.build(p, args)
	return func(*event.Event) event.Value { return read(&p.current) }, nil
}

// resolve finds a function, and which of its arguments are read from each event.
func (p *Plan) resolve(name string, trees []expr.Tree) (function, []expr.Tree, error) {
	if file, ok := p.env.Script(name); ok {
		return p.scripted(name, file, trees)
	}
	switch {
	case (name == "min" || name == "max") && len(trees) > 1:
		return function{}, nil, nil
	case name == "count" && len(trees) == 0:
		return function{build: functions["count"].build}, nil, nil
	case name == "percentile":
		if len(trees) == 2 {
			value, _ := trees[1].Constant()
			if percent, ok := value.Number(); ok && 0 <= percent && percent <= 100 {
				return ofPercentile(percent), trees[:1], nil
			}
		}
		return function{}, nil, errors.New("percentile() takes a value and a fixed number from 0 to 100, as in percentile(x, 90)")
	}
	return functions[name], trees, nil
}

// arguments compiles what an aggregate reads from each event, and returns its places in a Row.
func (p *Plan) arguments(trees []expr.Tree, holds bool) ([]int, error) {
	places := make([]int, len(trees))
	var together []event.Name
	for i, tree := range trees {
		scope := p.env.Scope()
		scope.KeepMissing = holds
		program, err := tree.Compile(scope)
		if err != nil {
			return nil, err
		}
		if len(program.Needs) == 1 {
			together = append(together, program.Needs[0]...)
		} else {
			p.needFromEvent(program.Needs, nil)
		}
		places[i] = p.argument(fmt.Sprint(holds, tree), program.Eval)
	}
	p.needFromEvent([][]event.Name{slices.Compact(together)}, nil)
	return places, nil
}

func (p *Plan) argument(name string, eval expr.Eval) int {
	if !slices.Contains(p.argNames, name) {
		p.argNames, p.args = append(p.argNames, name), append(p.args, eval)
	}
	return slices.Index(p.argNames, name)
}

func (p *Plan) bound(name string) expr.Eval {
	switch name {
	case "window_start":
		return func(*event.Event) event.Value { return event.Time(p.current.Start) }
	case "window_end":
		return func(*event.Event) event.Value { return event.Time(p.current.End) }
	}
	return nil
}

func errNotAggregated(name string) error {
	return fmt.Errorf("a window holds many values of %[1]s; say which with an aggregate, such as last(%[1]s) or mean(%[1]s), or list it under `by`", name)
}

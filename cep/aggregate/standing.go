package aggregate

import (
	"slices"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// Standing is the latest value of each argument that is weighed by time, for
// windows that are Folds and so keep nothing of the one before. Nil has none yet.
type Standing []event.Value

// Stand notes the row's weighed values, and gives it the standing ones for those that it lacks.
func (p *Plan) Stand(s *Standing, row *Row) {
	if *s == nil && p.Weighs() {
		*s = make(Standing, len(p.weighers))
	}
	for i, w := range p.weighers {
		if _, ok := row.Args[w.arg].Number(); ok {
			(*s)[i] = row.Args[w.arg]
		} else {
			row.Args[w.arg] = (*s)[i]
		}
	}
}

// Any reports whether there is a value.
func (s Standing) Any() bool {
	return slices.ContainsFunc(s, func(value event.Value) bool { return !value.Missing() })
}

// Save writes the values.
func (s Standing) Save(w *codec.Writer) {
	w.Bool(s != nil)
	state{vals: s}.save(w)
}

// LoadStanding reads what Save wrote.
func (p *Plan) LoadStanding(r *codec.Reader) Standing {
	if !r.Bool() {
		return nil
	}
	s := make(Standing, len(p.weighers))
	state{vals: s}.load(r)
	return s
}

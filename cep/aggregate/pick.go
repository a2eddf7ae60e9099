package aggregate

import "gateway/internal/event"

func (p *Plan) picker(name string, args []int) reading {
	direction := 1
	if name == "min" || name == "at_min" || name == "first" {
		direction = -1
	}
	switch name {
	case "min", "max":
		at := share(p, name, args, func(args []int) *extreme {
			_, at := p.reserve(0, 1)
			return &extreme{args[0], at, direction}
		}).at
		return func(v *view) event.Value { return asNumber(v.vals[at]) }
	case "first", "last":
		at := share(p, name, args, func(args []int) *edge {
			_, at := p.reserve(0, 2)
			return &edge{args[0], at, name == "last"}
		}).at
		return func(v *view) event.Value { return v.vals[at] }
	}
	at := share(p, name, args, func(args []int) *companion {
		_, at := p.reserve(0, 3)
		return &companion{args[0], args[1], at, direction}
	}).at
	return func(v *view) event.Value { return v.vals[at] }
}

// asNumber makes booleans and integers floats, so that a result keeps one type.
func asNumber(value event.Value) event.Value {
	if kind := value.Kind(); kind == event.KindBool || kind == event.KindInt {
		n, _ := value.Integer()
		return event.Whole(n)
	}
	return value
}

// contest is positive if the challenger lies further in a direction than the
// holder, and zero for a tie. Any number beats a text such as "n/a".
func contest(challenger, holder event.Value, direction int) int {
	if challenger.Kind() == event.KindFloat && holder.Kind() == event.KindFloat {
		x, _ := challenger.Number()
		switch y, _ := holder.Number(); {
		case x > y:
			return direction
		case x < y:
			return -direction
		}
		return 0
	}
	if order, ok := event.Compare(challenger, holder); ok {
		return order * direction
	}
	if challenger.Missing() || challenger.Kind() == event.KindList || challenger.Kind() == event.KindText && !holder.Missing() {
		return -1
	}
	return 1
}

// extreme is the least or greatest value.
type extreme struct{ arg, at, direction int }

func (x *extreme) add(s state, row *Row) { x.offer(s, row.Args[x.arg]) }

func (x *extreme) merge(s, later state) { x.offer(s, later.vals[x.at]) }

func (x *extreme) offer(s state, value event.Value) {
	if contest(value, s.vals[x.at], x.direction) > 0 {
		s.vals[x.at] = value
	}
}

// edge is the first or last value, and its time.
type edge struct {
	arg, at int
	last    bool
}

func (e *edge) add(s state, row *Row) { e.offer(s, row.Args[e.arg], row.Time) }

func (e *edge) merge(s, later state) { e.offer(s, later.vals[e.at], later.vals[e.at+1].Time()) }

func (e *edge) offer(s state, value event.Value, time int64) {
	held := s.vals[e.at : e.at+2]
	if !value.Missing() && (held[0].Missing() || (time >= held[1].Time()) == e.last) {
		held[0], held[1] = value, event.Time(time)
	}
}

// companion is one value at the extreme of another, that extreme, and its time. Of equals the earliest wins.
type companion struct{ value, rank, at, direction int }

func (c *companion) add(s state, row *Row) { c.offer(s, row.Args[c.value], row.Args[c.rank], row.Time) }

func (c *companion) merge(s, later state) {
	c.offer(s, later.vals[c.at], later.vals[c.at+1], later.vals[c.at+2].Time())
}

func (c *companion) offer(s state, value, rank event.Value, time int64) {
	held := s.vals[c.at : c.at+3]
	if lead := contest(rank, held[1], c.direction); !value.Missing() && (lead > 0 || lead == 0 && time < held[2].Time()) {
		held[0], held[1], held[2] = value, rank, event.Time(time)
	}
}

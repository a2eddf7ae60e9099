package aggregate

import (
	"cmp"
	"slices"

	"gateway/internal/codec"
	"gateway/internal/event"
)

// rows is a queue of rows of one width, in a ring.
type rows struct {
	times          []int64
	args           []event.Value
	width, head, n int
}

func (q *rows) at(i int) Row {
	if i += q.head; i >= len(q.times) {
		i -= len(q.times)
	}
	return Row{q.times[i], q.args[i*q.width : (i+1)*q.width]}
}

// extend adds a row, and returns its arguments to be filled in.
func (q *rows) extend(time int64) []event.Value {
	if q.n == len(q.times) {
		q.resize(q.n + q.n/4 + 4)
	}
	i := q.head + q.n
	if q.n++; i >= len(q.times) {
		i -= len(q.times)
	}
	q.times[i] = time
	return q.args[i*q.width : (i+1)*q.width]
}

func (q *rows) push(row Row) { copy(q.extend(row.Time), row.Args) }

func (q *rows) pop() {
	if q.head, q.n = q.head+1, q.n-1; q.head == len(q.times) {
		q.head = 0
	}
	if len(q.times) > 1024 && q.n < len(q.times)/4 {
		q.resize(2 * q.n)
	}
}

func (q *rows) resize(room int) {
	resized := rows{times: make([]int64, room), args: make([]event.Value, room*q.width), width: q.width}
	for i := range q.n {
		resized.push(q.at(i))
	}
	*q = resized
}

func (q *rows) sort() {
	order := make([]int, q.n)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(q.at(a).Time, q.at(b).Time), a-b) })
	sorted := rows{width: q.width}
	sorted.resize(q.n)
	for _, i := range order {
		sorted.push(q.at(i))
	}
	*q = sorted
}

func (q *rows) save(w *codec.Writer) {
	w.Len(q.n)
	var previous int64
	for i := range q.n {
		row := q.at(i)
		w.Int(row.Time - previous)
		previous = row.Time
		for _, value := range row.Args {
			value.Save(w)
		}
	}
}

func (q *rows) load(r *codec.Reader) {
	n := r.Len()
	q.resize(n)
	var time int64
	for range n {
		time += r.Int()
		args := q.extend(time)
		for i := range args {
			args[i] = event.LoadValue(r)
		}
	}
}

// collection keeps some arguments of each row that has all that are required, in the order of time.
type collection struct {
	rows
	columns  []int
	required int
	unsorted bool
}

func newCollection(columns []int, required int) *collection {
	return &collection{rows: rows{width: len(columns)}, columns: columns, required: required}
}

func (c *collection) takes(row *Row) bool {
	return !slices.ContainsFunc(c.columns[:c.required], func(column int) bool { return row.Args[column].Missing() })
}

func (c *collection) add(row *Row) {
	if !c.takes(row) {
		return
	}
	c.unsorted = c.unsorted || c.n > 0 && row.Time < c.at(c.n-1).Time
	args := c.extend(row.Time)
	for i, column := range c.columns {
		args[i] = row.Args[column]
	}
}

func (c *collection) remove(row *Row) {
	if c.takes(row) {
		c.pop()
	}
}

func (c *collection) inOrder() *rows {
	if c.unsorted {
		c.sort()
		c.unsorted = false
	}
	return &c.rows
}

func (c *collection) absorb(other store) {
	later := other.(*collection).inOrder()
	for i := range later.n {
		c.push(later.at(i))
	}
}

func (c *collection) release(other store) {
	for range other.items() {
		c.pop()
	}
}

func (c *collection) items() int { return c.n }

func (c *collection) save(w *codec.Writer) { c.inOrder().save(w) }

func (c *collection) list() event.Value {
	if c.n == 0 {
		return event.Value{}
	}
	sorted, items := c.inOrder(), make([]event.Value, c.n)
	for i := range items {
		items[i] = sorted.at(i).Args[0]
	}
	return event.List(items)
}

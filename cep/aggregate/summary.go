package aggregate

import (
	"math"

	"gateway/internal/event"
)

// state holds all summaries of a plan for one run of rows. All zeros is an empty run.
// Its layout is stored on disk.
type state struct {
	nums []float64
	vals []event.Value
}

func (s state) clear() {
	clear(s.nums)
	clear(s.vals)
}

func (s state) copyFrom(other state) {
	copy(s.nums, other.nums)
	copy(s.vals, other.vals)
}

// summary is a figure of fixed size about a run of rows, which two runs can be combined by.
type summary interface {
	add(s state, row *Row)
	// merge extends s by a later run.
	merge(s, later state)
}

func (p *Plan) reserve(nums, vals int) (num, val int) {
	num, val = p.nums, p.vals
	p.nums, p.vals = num+nums, val+vals
	return num, val
}

// newStates makes room for n states, which stateAt tells apart.
func (p *Plan) newStates(n int) state {
	return state{make([]float64, n*p.nums), make([]event.Value, n*p.vals)}
}

func (p *Plan) stateAt(states state, i int) state {
	return state{states.nums[i*p.nums : (i+1)*p.nums], states.vals[i*p.vals : (i+1)*p.vals]}
}

func (p *Plan) add(s state, row *Row) {
	for _, summary := range p.summaries {
		summary.add(s, row)
	}
}

func (p *Plan) merge(s, later state) {
	for _, summary := range p.summaries {
		summary.merge(s, later)
	}
}

// counter counts the rows that have its argument, or with none all rows.
type counter struct {
	args []int
	at   int
}

func (p *Plan) newCounter(args []int) *counter {
	at, _ := p.reserve(1, 0)
	return &counter{args, at}
}

func (c *counter) add(s state, row *Row) {
	if len(c.args) == 0 || !row.Args[c.args[0]].Missing() {
		s.nums[c.at]++
	}
}

func (c *counter) merge(s, later state) { s.nums[c.at] += later.nums[c.at] }

func (c *counter) count(v *view) event.Value { return event.Float(v.nums[c.at]) }

// total is a count, a sum, and what rounding has taken from the sum.
type total struct{ arg, at int }

func (p *Plan) newTotal(args []int) *total {
	at, _ := p.reserve(3, 0)
	return &total{args[0], at}
}

// addExactly adds x to sum[0], and the rounding error to sum[1] (Knuth's two-sum).
func addExactly(sum []float64, x float64) {
	rounded := sum[0] + x
	part := rounded - sum[0]
	sum[1] += (sum[0] - (rounded - part)) + (x - part)
	sum[0] = rounded
}

func (t *total) add(s state, row *Row) {
	if x, ok := row.Args[t.arg].Number(); ok {
		s.nums[t.at]++
		addExactly(s.nums[t.at+1:], x)
	}
}

func (t *total) merge(s, later state) {
	a, b := s.nums[t.at:t.at+3], later.nums[t.at:t.at+3]
	a[0] += b[0]
	a[2] += b[2]
	addExactly(a[1:], b[1])
}

func (t *total) read(s state) (n, sum float64) { return s.nums[t.at], s.nums[t.at+1] + s.nums[t.at+2] }

// moments describe numbers by their distance from the first, which keeps the digits of 1e9 ± 1.
type moments struct{ n, origin, mean, squares float64 }

func momentsAt(nums []float64) moments { return moments{nums[0], nums[1], nums[2], nums[3]} }

func (m moments) variance() float64 { return m.squares / m.n }

// mergeMoments extends the moments in nums (Chan's formula). It returns the
// distance between the two means, and the weight of its square.
func mergeMoments(nums []float64, later moments) (distance, weight float64) {
	m := momentsAt(nums)
	if m.n == 0 {
		nums[0], nums[1], nums[2], nums[3] = later.n, later.origin, later.mean, later.squares
		return 0, 0
	}
	share := later.n / (m.n + later.n)
	distance, weight = (later.origin-m.origin)+(later.mean-m.mean), m.n*share
	nums[0], nums[2], nums[3] = m.n+later.n, m.mean+distance*share, m.squares+later.squares+distance*distance*weight
	return distance, weight
}

// spread is the moments of one argument.
type spread struct{ arg, at int }

func (p *Plan) newSpread(args []int) *spread {
	at, _ := p.reserve(4, 0)
	return &spread{args[0], at}
}

func (d *spread) moments(s state) moments { return momentsAt(s.nums[d.at:]) }

func (d *spread) add(s state, row *Row) {
	if x, ok := row.Args[d.arg].Number(); ok {
		mergeMoments(s.nums[d.at:], moments{n: 1, origin: x})
	}
}

func (d *spread) merge(s, later state) {
	if m := d.moments(later); m.n > 0 {
		mergeMoments(s.nums[d.at:], m)
	}
}

// line is the moments of y and of x, and the sum of the products of their deviations.
type line struct{ y, x, at int }

func (p *Plan) newLine(args []int) *line {
	at, _ := p.reserve(9, 0)
	return &line{args[0], args[1], at}
}

func (l *line) read(s state) (y, x moments, product float64) {
	nums := s.nums[l.at : l.at+9]
	return momentsAt(nums), momentsAt(nums[4:]), nums[8]
}

func (l *line) add(s state, row *Row) {
	y, yOK := row.Args[l.y].Number()
	if x, xOK := row.Args[l.x].Number(); yOK && xOK {
		l.extend(s, moments{n: 1, origin: y}, moments{n: 1, origin: x}, 0)
	}
}

func (l *line) merge(s, later state) {
	if y, x, product := l.read(later); y.n > 0 {
		l.extend(s, y, x, product)
	}
}

func (l *line) extend(s state, y, x moments, product float64) {
	nums := s.nums[l.at : l.at+9]
	dy, weight := mergeMoments(nums, y)
	dx, _ := mergeMoments(nums[4:], x)
	nums[8] += product + dy*dx*weight
}

// weighed is the area under a value that holds until the next. Its state is the
// area with its rounding error, the first and last times, and the last value.
type weighed struct {
	arg, num, val int
	// truth makes any value 0 or 1.
	truth bool
}

func (p *Plan) newWeighed(args []int, truth bool) weighed {
	num, val := p.reserve(2, 3)
	p.weighers = append(p.weighers, weighed{args[0], num, val, truth})
	return p.weighers[len(p.weighers)-1]
}

func seconds(from, until int64) float64 { return math.Max(0, float64(until-from)/1e9) }

func (w weighed) last(s state) (x float64, known bool) { return s.vals[w.val+2].Number() }

// reach extends the area to a time at which a new value comes.
func (w weighed) reach(s state, time event.Value) {
	if x, known := w.last(s); known {
		addExactly(s.nums[w.num:], x*seconds(s.vals[w.val+1].Time(), time.Time()))
	} else {
		s.vals[w.val] = time
	}
}

func (w weighed) add(s state, row *Row) {
	value := row.Args[w.arg]
	if _, ok := value.Number(); !ok {
		return
	}
	if w.truth {
		value = event.Bool(value.True())
	}
	w.reach(s, event.Time(row.Time))
	s.vals[w.val+1], s.vals[w.val+2] = event.Time(row.Time), value
}

func (w weighed) merge(s, later state) {
	if _, known := w.last(later); known {
		w.reach(s, later.vals[w.val])
		addExactly(s.nums[w.num:], later.nums[w.num])
		s.nums[w.num+1] += later.nums[w.num+1]
		copy(s.vals[w.val+1:w.val+3], later.vals[w.val+1:])
	}
}

// read returns for how long a value was known within the view's bounds, and the area under it.
func (w weighed) read(v *view) (span, area float64, known bool) {
	first := v.Until
	if x, inside := w.last(v.state); inside {
		first, known = v.vals[w.val].Time(), true
		span = seconds(first, v.Until)
		area = v.nums[w.num] + v.nums[w.num+1] + x*seconds(v.vals[w.val+1].Time(), v.Until)
	}
	if v.before.vals == nil {
		return span, area, known
	}
	if x, carried := w.last(v.before); carried {
		return seconds(v.From, v.Until), area + x*seconds(v.From, first), true
	}
	return span, area, known
}

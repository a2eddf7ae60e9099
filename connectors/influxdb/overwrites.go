package influxdb

import (
	"fmt"
	"math"
	"math/bits"
	"time"

	"gateway/connectors"
	"gateway/internal/health"
)

const (
	// remembered is how many of the latest values a new one is compared with.
	remembered = 1 << 14
	// warnFor is how long the warning outlasts the last overwrite.
	warnFor     = time.Hour
	overwriting = "overwriting"
)

// reading is a stored value: a hash of its series, time and field, and its bits or its text's hash.
type reading struct{ place, content uint64 }

type cell struct {
	reading
	column *column
}

// pointID mixes a series' hash with a time. A column's id is added to it, so
// that the fields of one point lie side by side in memory.
func pointID(series uint64, time int64) uint64 {
	high, low := bits.Mul64(series^uint64(time), 0x9e3779b97f4a7c15)
	return high ^ low
}

// overwrites notices a value that replaces another, which InfluxDB does
// without a word when series, time and field are the same.
type overwrites struct {
	health health.Reporter
	recent *[remembered]reading
	last   time.Time
}

// check lists each replaced value of a delivered batch as set aside.
func (o *overwrites) check(b *batch) {
	if o.recent == nil {
		o.recent = new([remembered]reading)
	}
	before, start := len(b.setAside), 0
	for i := range b.lines {
		l := &b.lines[i]
		cells := b.cells[start:l.cellsEnd]
		start = l.cellsEnd
		if l.fault != nil {
			continue
		}
		for _, c := range cells {
			earlier := &o.recent[c.place%remembered]
			if earlier.place == c.place && earlier.content != c.content {
				b.setAside = append(b.setAside, connectors.Refusal{Index: l.event, Fault: overwritten(c.column, earlier.content)})
			}
			*earlier = c.reading
		}
	}
	if len(b.setAside) > before {
		o.last = time.Now()
		o.health.Warn(overwriting, "%s", b.setAside[before].Detail)
	} else if !o.last.IsZero() && time.Since(o.last) > warnFor {
		o.last = time.Time{}
		o.health.Clear(overwriting)
	}
}

func overwritten(c *column, content uint64) connectors.Fault {
	var earlier any = "value"
	switch c.holds {
	case typeFloat:
		earlier = math.Float64frombits(content)
	case typeInteger, typeUnsigned:
		earlier = int64(content)
	case typeBoolean:
		earlier = content != 0
	}
	return connectors.Fault{Reason: "overwritten", Detail: fmt.Sprintf(
		"a reading with the same tags and time replaced the earlier %v in field %q of measurement %q; "+
			"add the field that tells such readings apart to `tags`", earlier, c.name, c.of.name)}
}

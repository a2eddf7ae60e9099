//go:build linux

package survey

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A size is the shape of the input, and of the rules on it.
type size struct {
	name                                    string
	events, keys, fields, length, pipelines int
}

// Each size after the first is ten times the usual in one way.
var sizes = []size{
	{"usual", 100_000, 500, 8, 10, 1},
	{"events", 1_000_000, 500, 8, 10, 1},
	{"keys", 100_000, 5000, 8, 10, 1},
	{"fields", 100_000, 500, 80, 10, 1},
	{"length", 100_000, 500, 8, 100, 1},
	{"pipelines", 100_000, 500, 8, 10, 10},
}

const firstMillis = 1767225600_000

// A reading is one message: each machine sends one a second.
type reading struct {
	machine, signal string
	seq             int
	millis          int64
	values          []float64
}

func (s size) readings(yield func(*reading) bool) {
	random := rand.New(rand.NewPCG(7, 7))
	r := reading{values: make([]float64, s.fields)}
	for r.seq = range s.events {
		r.machine, r.signal = fmt.Sprint("press-", r.seq%s.keys), string(rune('a'+random.IntN(3)))
		r.millis = firstMillis + int64(r.seq/s.keys*1000+r.seq%s.keys*1000/s.keys)
		for i := range r.values {
			r.values[i] = float64(random.IntN(100_000)) / 1000
		}
		if !yield(&r) {
			return
		}
	}
}

func (r *reading) spell(head, each, tail string) []byte {
	text := fmt.Appendf(nil, head, r.millis, r.machine, r.signal, r.seq)
	for i, value := range r.values {
		text = fmt.Appendf(text, each, i, value)
	}
	return append(text, tail...)
}

func asJSON(r *reading) []byte {
	return r.spell(`{"ts":%d,"machine":%q,"signal":%q,"seq":%d`, `,"v%d":%v`, "}")
}

func asCSV(r *reading) []byte { return r.spell("%d,%s,%s,%d", ",%[2]v", "") }

func asLine(r *reading) []byte {
	return r.spell("press,machine=%[2]s signal=%[3]q,seq=%[4]d", ",v%d=%v", fmt.Sprint(" ", r.millis, "000000"))
}

// valueNames lists the first few.
func valueNames(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("v", i)
	}
	return strings.Join(names, ",")
}

func (s size) table() string {
	rows := []string{"machine,hall,rating"}
	for key := range s.keys {
		rows = append(rows, fmt.Sprintf("press-%d,hall %d,%d", key, key%7, key))
	}
	return strings.Join(rows, "\n")
}

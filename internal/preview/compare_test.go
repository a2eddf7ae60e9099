package preview

import (
	"fmt"
	"testing"

	"gateway/internal/event"
)

func TestResultsArePairedByTheirTimes(t *testing.T) {
	of := func(timesAndValues ...[2]int64) *results {
		r := &results{}
		for _, pair := range timesAndValues {
			r.add(&event.Event{Time: pair[0], Fields: []event.Field{{Name: event.NewName("x"), Value: event.Int(pair[1])}}})
		}
		return r
	}
	// At time 1 one of two equal results goes, at 2 nothing changes, at 3 a value does, and at 4 a result comes.
	got := compare("p", of([2]int64{1, 1}, [2]int64{1, 1}, [2]int64{2, 2}, [2]int64{3, 3}), of([2]int64{1, 1}, [2]int64{2, 2}, [2]int64{3, 9}, [2]int64{4, 4}))
	var sides []string
	for _, d := range got.Examples {
		sides = append(sides, fmt.Sprint(d.time, d.Before != nil, d.After != nil))
	}
	if got.Different != 3 || fmt.Sprint(sides) != "[3 true true 4 false true 1 true false]" {
		t.Errorf("%d results differ: %q", got.Different, sides)
	}
}

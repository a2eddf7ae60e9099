package processing

import (
	"slices"
	"strconv"
	"strings"

	"gateway/internal/event"
)

// Arrays makes a list again of an array that a decoder has flattened into
// force.0, force.1 and so on, for a step that asks for force.
type Arrays []array

type array struct {
	whole event.Slot
	// Either of the first two items gives the array away, since one may be missing.
	first, second event.Slot
}

// NewArrays watches the fields that a step needs.
func NewArrays(needs [][]event.Name) Arrays {
	var arrays Arrays
	known := map[event.Name]bool{}
	for _, name := range slices.Concat(needs...) {
		if !known[name] {
			known[name] = true
			arrays = append(arrays, array{event.Slot{Name: name}, event.NewSlot(name.String() + ".0"), event.NewSlot(name.String() + ".1")})
		}
	}
	return arrays
}

// Gather changes e where a needed field is there only as its items.
func (arrays Arrays) Gather(e *event.Event) {
	for i := range arrays {
		if a := &arrays[i]; a.whole.Find(e) == nil && (a.first.Find(e) != nil || a.second.Find(e) != nil) {
			a.gather(e)
		}
	}
}

func (a *array) gather(e *event.Event) {
	var items []event.Value
	for i := range e.Fields {
		field := &e.Fields[i]
		if index, ok := itemOf(a.whole.Name.String(), field.Name.String()); ok {
			items = append(items, make([]event.Value, max(0, index+1-len(items)))...)
			items[index], field.Value = field.Value, event.Value{}
		}
	}
	sweep(e)
	e.Add(a.whole.Name, event.List(items))
}

// itemOf returns 3 for the array force and the name force.3.
func itemOf(array, name string) (index int, ok bool) {
	rest, ok := strings.CutPrefix(name, array)
	if !ok || len(rest) < 2 || rest[0] != '.' {
		return 0, false
	}
	number, err := strconv.ParseUint(rest[1:], 10, 16)
	return int(number), err == nil
}

// newOnLists makes a step that changes whole lists: those that the patterns name, or all.
func newOnLists(patterns []string, env *Env, change func([]event.Value) []event.Value) Step {
	return newEachValue(orAll(patterns), env, func(_ int, field *event.Field, _ *event.Event) event.Value {
		if items := field.Value.List(); len(items) > 0 {
			return event.List(change(items))
		}
		return field.Value
	})
}

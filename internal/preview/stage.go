package preview

import (
	"encoding/json"

	"gateway/internal/event"
	"gateway/internal/ledger"
)

const (
	shownEvents  = 20
	shownRejects = 3
	listedFields = 2000
	shownValue   = 80
)

// Stage is the events at one place: after a source, or before or after a step.
type Stage struct {
	Count int `json:"count"`
	// Fields are those of all the events, and Events the last few.
	Fields []Field           `json:"fields"`
	Events []json.RawMessage `json:"events"`
	// Counts and Rejects are those of the source or step that gave the events.
	Counts  map[string]uint64 `json:"counts"`
	Rejects []ledger.Reject   `json:"rejects"`

	places map[event.Name]int
	latest [shownEvents]event.Event
}

// Field is a name that events have.
type Field struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Example string `json:"example"`
	// Count is how many events have it. Range holds its numbers, and True counts where it is true.
	Count int       `json:"count"`
	Range []float64 `json:"range,omitempty"`
	True  int       `json:"true,omitempty"`
}

func (f *Field) add(value event.Value) {
	f.Count++
	switch n, isNumber := value.Number(); {
	case value.Kind() == event.KindBool:
		f.True += int(n)
	case !isNumber || value.Kind() == event.KindTime:
	case f.Range == nil:
		f.Range = []float64{n, n}
	default:
		f.Range[0], f.Range[1] = min(f.Range[0], n), max(f.Range[1], n)
	}
}

func (s *Stage) add(e *event.Event) {
	if s.places == nil {
		s.places = map[event.Name]int{}
	}
	for _, field := range e.Fields {
		place, listed := s.places[field.Name]
		if !listed {
			if place = len(s.Fields); place == listedFields {
				continue
			}
			s.places[field.Name] = place
			s.Fields = append(s.Fields, Field{Name: field.Name.String(), Type: field.Value.Kind().String(), Example: abridged(field.Value.String())})
		}
		s.Fields[place].add(field.Value)
	}
	s.latest[s.Count%shownEvents].CopyFrom(e)
	s.Count++
}

// settle completes the stage, with the account of a part.
func (s *Stage) settle(book *ledger.Ledger, part string) {
	s.Fields, s.Events, s.Rejects = append([]Field{}, s.Fields...), []json.RawMessage{}, []ledger.Reject{}
	for i := max(0, s.Count-shownEvents); i < s.Count; i++ {
		s.Events = append(s.Events, s.latest[i%shownEvents].AppendJSON(nil))
	}
	s.Counts = book.Account(part).Counts()
	for _, reject := range book.Rejects() {
		if reject.Part == part && len(s.Rejects) < shownRejects {
			s.Rejects = append(s.Rejects, reject)
		}
	}
}

func abridged(text string) string {
	if letters := []rune(text[:min(len(text), 4*shownValue+1)]); len(letters) > shownValue {
		return string(letters[:shownValue]) + "…"
	}
	return text
}

package cep

import (
	"slices"

	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/processing"
)

// countWindows is the latest so many events, at every so-manyth. Windows that
// overlap are a trail of that many events, and the others one that is emptied each time.
type countWindows struct {
	trails
	results       *results
	by            []string
	length, every int64
	between       *ledger.Counter
}

func newCountWindows(s *windowSettings, results *results) processing.Step {
	env := results.env
	w := &countWindows{
		trails:  trails{env: env, plan: results.plan, keys: processing.NewKeyed[trail](env, s.By.By)},
		results: results, by: s.By.By, length: int64(s.Events), every: int64(s.Events), between: env.Dropped("between windows"),
	}
	if s.Every != nil {
		w.every = int64(s.Every.events)
	}
	if w.every < w.length {
		w.events = s.Events
	}
	return w
}

// Event takes one event.
func (w *countWindows) Event(e *event.Event) {
	k, isNew := w.keys.Of(e)
	if k == nil {
		return
	}
	s := &k.State
	if isNew {
		w.empty(s)
	}
	w.step(s, e)
	row := w.read(s, e)
	w.plan.Stand(&s.standing, row)
	switch place := s.added%w.every - (w.every - w.length); {
	case place < 0:
		s.added++
		w.between.N++
		return
	case place == 0:
		s.first = w.now(s)
	}
	w.results.folded.N++
	if w.add(s, row); s.added%w.every != 0 || s.added < w.length {
		return
	}
	out := w.results.begin(e.Time, w.keys.Fields(k))
	out.AtEnd, out.Source = e.AtEnd, e.Source
	if w.write(s, out); s.slider == nil {
		w.plan.Reset(&s.fold)
		if !w.plan.Weighs() {
			w.keys.Rest(k)
		}
	}
	w.results.send()
}

// Rewrites reports that only the key's fields are left as they were.
func (w *countWindows) Rewrites(name event.Name) bool {
	return !slices.Contains(w.by, name.String()) || w.plan.Writes(name)
}

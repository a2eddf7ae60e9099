package processing

import (
	"errors"
	"reflect"
	"slices"
	"sort"
	"time"

	"gateway/internal/codec"
	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Lookup describes the `lookup` step.
var Lookup = spec.Describe(spec.About{
	Name:    "lookup",
	Doc:     "Adds the columns of a table's matching row, or the fields of another stream's latest event. It never waits, and an event's own values win.",
	Example: "lookup: {from: twin, max_age: 1m}",
}, newLookup)

type lookupSettings struct {
	File   *spec.File    `setting:"file" doc:"A table, in any format that a file source reads. It needs by."`
	From   string        `setting:"from" doc:"A source or pipeline, in place of a file."`
	MaxAge time.Duration `setting:"max_age" doc:"How long a stream's event stays good after its arrival. By default, for as long as its source is connected."`
	As     string        `setting:"as" doc:"A prefix for the added fields: twin makes twin.mass_flow."`
	By
	decode.TableSettings
}

func newLookup(s *lookupSettings, env *Env) (Step, error) {
	defaults := decode.TableSettings{Decimal: "auto", Encoding: "utf-8"}
	switch {
	case (s.File == nil) == (s.From == ""):
		return nil, errors.New("lookup needs either a file or from")
	case s.File != nil:
		return newTableLookup(s, env)
	case !reflect.DeepEqual(s.TableSettings, defaults):
		return nil, errors.New("types, separator, decimal, columns and encoding go with a file; a stream's source has its own")
	}
	l := &streamLookup{env: env, from: s.From, maxAge: s.MaxAge, adder: newAdder(s), keys: newRecent[[]arrived](env, s.By.By)}
	l.keys.Reject = env.SetAside
	return l, nil
}

// adder adds looked-up fields to events.
type adder struct {
	// names gives each field its prefix, and no name to those of the key.
	names   *byName[event.Name]
	present presence
}

func newAdder(s *lookupSettings) adder {
	return adder{names: newByName(func(name event.Name) event.Name {
		switch {
		case slices.Contains(s.By.By, name.String()):
			return event.Name{}
		case s.As != "":
			return event.NewName(s.As + "." + name.String())
		}
		return name
	})}
}

// prepare appends the fields that e has to offer.
func (a *adder) prepare(fields []event.Field, e *event.Event) []event.Field {
	for i, field := range e.Fields {
		if field.Name = a.names.at(i, field.Name); field.Name != (event.Name{}) {
			fields = append(fields, field)
		}
	}
	return fields
}

func (a *adder) add(e *event.Event, fields []event.Field) {
	a.present.of(e.Fields, len(fields))
	for _, field := range fields {
		if !a.present.has(field.Name) {
			e.Fields = append(e.Fields, field)
		}
	}
}

// In a replay, events that were held up look back in time. So many of the other
// stream's events are kept for them, and for each key at least so many.
const (
	replayHistory   = 20_000
	replayKeyEvents = 8
)

type streamLookup struct {
	env    *Env
	from   string
	maxAge time.Duration
	adder
	keys *recent[[]arrived]
}

// arrived is an event of the other stream.
type arrived struct {
	event.Event
	at time.Duration
}

func (l *streamLookup) Sides() []Side {
	return []Side{{Setting: "from", Stream: l.from, Step: StepFunc(l.remember), Needs: l.env.Needs}}
}

func (l *streamLookup) remember(e *event.Event) {
	history, _ := l.keys.of(e)
	if history == nil {
		return
	}
	most := 1
	if l.env.Clock.Replay {
		most = max(replayKeyEvents, replayHistory/l.keys.Len())
	}
	var memory []event.Field
	if most == 1 && len(*history) == 1 {
		memory, *history = (*history)[0].Fields, (*history)[:0]
	} else if excess := len(*history) - most; excess >= 0 {
		memory, *history = (*history)[0].Fields, (*history)[excess+1:]
	}
	latest := arrived{event.Event{Time: e.Time, Source: e.Source, Fields: l.prepare(memory[:0], e)}, l.env.Clock.Elapsed}
	*history = slices.Insert(*history, upTo(*history, e.Time), latest)
}

// upTo counts the events at or before a time.
func upTo(history []arrived, time int64) int {
	if n := len(history); n == 0 || history[n-1].Time <= time {
		return n
	}
	return sort.Search(len(history), func(i int) bool { return history[i].Time > time })
}

func (l *streamLookup) Event(e *event.Event) {
	l.keys.Tag(e)
	if key := l.keys.Find(e); key != nil {
		history := key.State.state
		if l.env.Clock.Replay {
			history = history[:upTo(history, e.Time)]
		}
		if len(history) > 0 {
			latest := &history[len(history)-1]
			age := l.env.Clock.Elapsed - latest.at
			if l.env.Clock.Replay {
				age = time.Duration(e.Time - latest.Time)
			}
			if !l.env.stale(latest.Source, age, l.maxAge) {
				l.add(e, latest.Fields)
			}
		}
	}
	l.env.Next.Event(e)
}

func (l *streamLookup) Save(w *codec.Writer) {
	var encoder event.Encoder
	l.keys.save(w, func(history *[]arrived) {
		w.Len(len(*history))
		for i := range *history {
			encoder.Encode(w, &(*history)[i].Event)
			w.Int(int64((*history)[i].at))
		}
	})
}

func (l *streamLookup) Load(r *codec.Reader) {
	var decoder event.Decoder
	l.keys.load(r, func(history *[]arrived) {
		*history = make([]arrived, r.Len())
		for i := range *history {
			decoder.Decode(r, &(*history)[i].Event)
			(*history)[i].at = time.Duration(r.Int())
		}
	})
}

func (l *streamLookup) Held() Held {
	held := Held{Keys: l.keys.Len()}
	for key := range l.keys.All() {
		held.Items += max(0, len(key.State.state)-1)
	}
	return held
}

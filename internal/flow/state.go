package flow

import (
	"fmt"
	"slices"
	"time"

	"gateway/internal/codec"
	"gateway/processing"
)

// Save writes a snapshot of all state. The flow must be drained.
func (f *Flow) Save(w *codec.Writer) {
	w.Len(len(f.Sources))
	for _, source := range f.Sources {
		w.Text(source.id)
		w.Bool(source.Down)
		w.Bool(source.Live)
		w.Bool(source.ended)
		w.Int(source.lastStamp)
		w.Section(func(w *codec.Writer) {
			if source.keepsState() {
				source.decoder.Save(w)
			}
		})
	}
	w.Len(len(f.timelines))
	for _, line := range f.timelines {
		w.Text(line.name)
		w.Int(line.clock.Now)
		w.Int(int64(line.clock.Elapsed))
		w.Int(int64(line.clock.Live))
	}
	for _, s := range f.stages {
		if s.stateful == nil {
			continue
		}
		w.Text(s.env.ID)
		w.Text(s.part)
		w.Section(s.save)
	}
}

// save writes nothing for a step that panics, which then starts afresh after a restart.
func (s *stage) save(w *codec.Writer) {
	start := len(w.Data)
	defer func() {
		if cause := recover(); cause != nil {
			blame(cause, s.env.Health)
			w.Data = w.Data[:start]
		}
	}()
	s.stateful.Save(w)
}

func (s *stage) load(state []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	r := codec.NewReader(state)
	s.stateful.Load(r)
	return r.Err()
}

// StateError says that a step cannot read what it stored. It leaves the flow unusable.
type StateError struct {
	// ID is the step's, for the next Load to leave out.
	ID string
	error
}

// Load restores a newly built flow from a snapshot, perhaps of another
// configuration, and starts a rerun: until Resume, what is fed changes only the
// restored steps, and reaches no output. It returns the steps whose state was
// left behind, because their settings or inputs are no longer the same.
// The steps whose IDs are given start afresh.
func (f *Flow) Load(r *codec.Reader, except ...string) (abandoned []string, err error) {
	f.rerunning = true
	for range r.Len() {
		id, down, live, ended, lastStamp, decoder := r.Text(), r.Bool(), r.Bool(), r.Bool(), r.Int(), codec.NewReader(r.Bytes())
		i := slices.IndexFunc(f.Sources, func(s *Source) bool { return s.id == id })
		if i < 0 {
			continue
		}
		source := f.Sources[i]
		source.Down, source.Live, source.ended, source.lastStamp = down, live, ended, lastStamp
		if source.keepsState() && decoder.More() {
			if source.decoder.Load(decoder); decoder.Err() != nil {
				return nil, fmt.Errorf("%s%s: %w", SourcePart, source.Name, decoder.Err())
			}
		}
	}
	for range r.Len() {
		name, now, elapsed, live := r.Text(), r.Int(), time.Duration(r.Int()), time.Duration(r.Int())
		if i := slices.IndexFunc(f.timelines, func(t *timeline) bool { return t.name == name }); i >= 0 {
			clock := &f.timelines[i].clock
			clock.Now, clock.Elapsed, clock.Live = now, elapsed, live
		}
	}
	return f.loadSteps(r, except)
}

func (f *Flow) loadSteps(r *codec.Reader, except []string) (abandoned []string, err error) {
	byID := map[string][]*stage{}
	for _, s := range f.stages {
		s.muted = s.stateful != nil
		byID[s.env.ID] = append(byID[s.env.ID], s)
	}
	for r.More() {
		id, part, state := r.Text(), r.Text(), r.Bytes()
		if byID[id] == nil {
			abandoned = append(abandoned, part)
		}
		for _, s := range byID[id] {
			if !s.muted || slices.Contains(except, id) {
				continue
			}
			s.muted = false
			if err := s.load(state); err != nil {
				return nil, &StateError{id, fmt.Errorf("%s: %w", s.part, err)}
			}
		}
	}
	return abandoned, r.Err()
}

// Resume ends a rerun.
func (f *Flow) Resume() {
	f.Drain()
	f.rerunning = false
	for _, s := range f.stages {
		s.muted, s.ended = false, false
	}
	for _, source := range f.Sources {
		source.ended = false
	}
	for _, s := range f.stages {
		if leader, ok := s.step.(processing.Leader); ok {
			leader.Announce()
		}
	}
}

package cep

import (
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
)

// Silence describes the `silence` step.
var Silence = spec.Describe(spec.About{
	Name:    "silence",
	Doc:     "Gives one event, holding only the key, when nothing has arrived from a key for too long.",
	Example: "silence: {for: 1m, by: machine}",
}, newSilence)

type silenceSettings struct {
	For time.Duration `setting:"for,required" max:"3660d" doc:"How long a key may be quiet. The event's time is the key's last time plus this."`
	processing.By
}

// silence keeps its keys in the order of their last arrival, so that only the first can be due.
type silence struct {
	*results
	keys   *processing.Keyed[lastHeard]
	length time.Duration
}

type lastHeard struct {
	// other is the time that the key would have if time proved wild.
	time, other int64
	arrived     time.Duration
}

// note moves the last time on. It goes back only when two events agree that it was wild, or that a clock was set back.
func (h *lastHeard) note(at int64) {
	if at > h.time || timeline.Distance(at, h.other) < timeline.Distance(h.time, h.other)/2 && h.time-at > timeline.SmallJump {
		h.time, at = at, h.time
	}
	h.other = at
}

func newSilence(s *silenceSettings, env *processing.Env) (processing.Step, error) {
	return &silence{newResults(env, nil, true), processing.NewKeyed[lastHeard](env, s.By.By), s.For}, nil
}

// Event takes one event.
func (s *silence) Event(e *event.Event) {
	k, isNew := s.keys.Of(e)
	if k == nil {
		return
	}
	if isNew {
		k.State = lastHeard{time: e.Time, other: e.Time}
	}
	k.State.note(e.Time)
	k.State.arrived = s.env.Clock.Elapsed
	s.keys.Requeue(k)
	s.folded.N++
}

// Tick reports the keys that have been quiet for too long.
func (s *silence) Tick() {
	for k := range s.keys.All() {
		if s.env.Clock.Elapsed-k.State.arrived <= s.length {
			break
		}
		s.keys.Delete(k)
		s.begin(k.State.time+int64(s.length), s.keys.Fields(k))
		s.send()
	}
}

// Progress stops here: what earlier steps promise says nothing of when a silence is noticed.
func (s *silence) Progress(processing.Progress) {}

// Held tells how much the step holds.
func (s *silence) Held() processing.Held { return processing.Held{Keys: s.keys.Len()} }

// Save writes the state.
func (s *silence) Save(w *codec.Writer) {
	s.keys.Save(w, func(k *processing.Key[lastHeard]) {
		w.Int(k.State.time)
		w.Int(k.State.other)
		w.Int(int64(k.State.arrived))
	})
}

// Load restores what Save wrote.
func (s *silence) Load(r *codec.Reader) {
	s.keys.Load(r, func(k *processing.Key[lastHeard]) { k.State = lastHeard{r.Int(), r.Int(), time.Duration(r.Int())} })
}

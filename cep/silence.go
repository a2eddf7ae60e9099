package cep

import (
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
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
	results
	keys   *processing.Keyed[lastHeard]
	length time.Duration
	heard  *ledger.Counter
}

type lastHeard struct {
	time    int64
	arrived time.Duration
}

func newSilence(s *silenceSettings, env *processing.Env) (processing.Step, error) {
	return &silence{results{env: env, tagged: true}, processing.NewKeyed[lastHeard](env, s.By.By), s.For, env.Dropped("sign of life")}, nil
}

// Event takes one event.
func (s *silence) Event(e *event.Event) {
	k, isNew := s.keys.Of(e)
	if k == nil {
		return
	}
	// An event a little out of order leaves the key's last time alone; one far back means that the time before was wild.
	if behind := k.State.time - e.Time; isNew || behind < 0 || behind > int64(s.length) {
		k.State.time = e.Time
	}
	k.State.arrived = s.env.Clock.Elapsed
	s.keys.Requeue(k)
	s.heard.N++
}

// Tick reports the keys that have been quiet for too long.
func (s *silence) Tick() {
	for k := range s.keys.All() {
		if s.env.Clock.Elapsed-k.State.arrived <= s.length {
			break
		}
		s.keys.Delete(k)
		s.env.Next.Event(s.begin(k.State.time+int64(s.length), k.Fields))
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
		w.Int(int64(k.State.arrived))
	})
}

// Load restores what Save wrote.
func (s *silence) Load(r *codec.Reader) {
	s.keys.Load(r, func(k *processing.Key[lastHeard]) { k.State = lastHeard{r.Int(), time.Duration(r.Int())} })
}

package engine

import (
	"time"

	"gateway/internal/codec"
)

// keptGaps is how many gaps are remembered.
const keptGaps = 20

// Gap is a time for which the intake was paused. Polled sources have no readings for it, and brokers only what they kept.
type Gap struct {
	From time.Time `json:"from"`
	// Until is zero while the gap lasts.
	Until time.Time `json:"until,omitzero"`
	Cause string    `json:"cause"`
}

type gaps []Gap

func (g gaps) open() bool { return len(g) > 0 && g[len(g)-1].Until.IsZero() }

// noteGap records that the intake is paused. A pause soon after another continues it.
func (e *Engine) noteGap(cause string) {
	if e.gaps.open() {
		return
	}
	e.committer.dirty = true
	if last := len(e.gaps) - 1; last >= 0 && e.gaps[last].Cause == cause && time.Since(e.gaps[last].Until).Abs() < 5*commitEvery {
		e.gaps[last].Until = time.Time{}
		return
	}
	e.gaps = append(e.gaps[max(0, len(e.gaps)+1-keptGaps):], Gap{From: time.Now(), Cause: cause})
}

func (e *Engine) endGap() {
	if e.gaps.open() {
		e.gaps[len(e.gaps)-1].Until, e.committer.dirty = time.Now(), true
	}
}

func (g gaps) save(w *codec.Writer) {
	w.Len(len(g))
	for _, gap := range g {
		w.Int(gap.From.Unix())
		w.Int(gap.Until.Unix())
		w.Text(gap.Cause)
	}
}

func (g *gaps) load(r *codec.Reader) {
	*g = make(gaps, r.Len())
	for i := range *g {
		(*g)[i] = Gap{From: time.Unix(r.Int(), 0), Until: time.Unix(r.Int(), 0), Cause: r.Text()}
	}
}

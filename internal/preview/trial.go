package preview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/flow"
	"gateway/internal/health"
	"gateway/internal/ledger"
)

// trial is a configuration's steps, built for one run.
type trial struct {
	*flow.Flow
	cfg    *config.Config
	book   *ledger.Ledger
	health *health.Board
}

// newTrial builds what feeds the outputs, or everything if there are none.
func (p *Previewer) newTrial(cfg *config.Config, outputs map[string]func(*event.Event)) (trial, error) {
	recorded := map[string]bool{}
	for _, source := range cfg.Sources {
		built, _ := source.Build(p.env(cfg, source.Name))
		recorded[source.Name] = connectors.IsRecorded(built)
	}
	t := trial{cfg: cfg, book: ledger.New(), health: quietBoard(cfg)}
	t.Flow = flow.Build(cfg, flow.Options{
		Ledger: t.book, Health: t.health, Recorded: func(name string) bool { return recorded[name] }, Outputs: outputs, Prune: outputs != nil,
	})
	return t, cfg.Err()
}

// arrival is an event at its place in a trial.
type arrival struct {
	source *flow.Source
	event  *event.Event
	at     int64
}

// arrivals merges the sources' events. Samples are taken at different times, so one that does not
// overlap the first source's events is moved to their start, and so is a looked-up source's first event.
func (t trial) arrivals(all inputs) (merged []arrival) {
	var start, end int64
	for _, source := range slices.Backward(t.Sources) { // those that are looked up last
		events := all[t.StreamID(source.Name)]
		if len(events) == 0 {
			continue
		}
		first, last, shift := events[0].Arrived, events[len(events)-1].Arrived, int64(0)
		if merged == nil {
			start, end = first, last
		} else if first > end || last < start {
			shift = start - first
		}
		for i := range events {
			merged = append(merged, arrival{source, &events[i].Event, events[i].Arrived + shift})
		}
		if earliest := &merged[len(merged)-len(events)]; source.LookedUp() {
			earliest.at = min(earliest.at, start-1)
		}
	}
	slices.SortStableFunc(merged, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	return merged
}

// play feeds events as the gateway would have, and then ends the inputs.
func (t trial) play(ctx context.Context, all inputs) error {
	for _, source := range t.Sources {
		source.Live = true
	}
	arrivals := t.arrivals(all)
	var fed event.Event
	for i, a := range arrivals {
		if err := ctx.Err(); err != nil {
			return err
		}
		t.SetClock(a.at, time.Duration(a.at-arrivals[0].at))
		if i > 0 && a.at > arrivals[i-1].at {
			t.Tick(time.Duration(a.at - arrivals[i-1].at))
		}
		fed.CopyFrom(a.event)
		a.source.Take(&connectors.Message{Event: &fed})
	}
	for _, source := range t.Sources {
		source.End()
	}
	t.Drain()
	return nil
}

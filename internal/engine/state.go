package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gateway/internal/codec"
	"gateway/internal/flow"
)

// A state record is whole (a snapshot) or holds the changes since the record before. It has, in order:
// that flag, the clock, the calendar, the gaps, the flow's snapshot or the journal, the ledger, and what each connector remembers.
func (e *Engine) saveState(w *codec.Writer, whole bool) {
	w.Bool(whole)
	e.clock.save(w)
	e.calendar.save(w)
	e.gaps.save(w)
	if whole {
		w.Len(len(e.flow.Sources))
		for _, source := range e.flow.Sources {
			w.Text(source.Name)
		}
		w.Section(e.flow.Save)
	} else {
		w.Bytes(e.journal.Data)
	}
	w.Section(func(w *codec.Writer) { e.ledger.Save(w, whole) })
	e.saveConnectors(w, whole)
}

func (p *plant) saveConnectors(w *codec.Writer, whole bool) {
	for _, c := range p.connectors() {
		w.Text(c.part)
		w.Text(c.kind)
		w.Section(func(w *codec.Writer) {
			if c.notes.Save(w, whole); c.memory != nil {
				c.memory.Save(w, whole)
			}
		})
	}
}

// loadConnectors restores those of the given connectors that have a record under their name and type.
func loadConnectors(r *codec.Reader, connectors []*connector) error {
	for r.More() {
		part, kind, section := r.Text(), r.Text(), codec.NewReader(r.Bytes())
		for _, c := range connectors {
			if c.part != part || c.kind != kind {
				continue
			}
			if c.notes.Load(section); c.memory != nil {
				c.memory.Load(section)
			}
			if section.Err() != nil {
				return fmt.Errorf("%s: %w", part, section.Err())
			}
		}
	}
	return r.Err()
}

// recovery is the way from the last snapshot to the last commit.
type recovery struct {
	*Engine
	// inlets are the snapshot's sources, in its order. They are nil until a snapshot is found.
	inlets   []*flow.Source
	ledgers  [][]byte
	journals int
}

func (e *Engine) restore() error {
	r := recovery{Engine: e}
	reader, _ := e.buffer.Reader(stateStream)
	for reader.Ready() == nil {
		records, err := reader.Next(1, 1)
		if err != nil {
			return err
		}
		for _, record := range records {
			if record.Items == 0 {
				continue
			}
			if err := r.load(codec.NewReader(record.Data)); err != nil {
				return fmt.Errorf("cannot restore the stored state: %w", err)
			}
		}
	}
	if r.inlets != nil {
		e.log.Info("restored the last snapshot", "journals", r.journals)
	}
	e.flow.Resume()
	e.calendar.stored = slices.Clone(e.calendar.spans)
	// The rerun has counted everything a second time.
	e.ledger.Clear()
	for _, saved := range r.ledgers {
		e.ledger.Load(codec.NewReader(saved))
	}
	e.reconcileSteps()
	e.reconcileSinks()
	e.closeAccounts()
	for _, source := range e.flow.Sources {
		source.Down, source.Live = true, false
	}
	return nil
}

func (r *recovery) load(record *codec.Reader) error {
	whole := record.Bool()
	r.clock.load(record)
	r.calendar.load(record)
	r.gaps.load(record)
	if whole {
		names := make([]string, record.Len())
		for i := range names {
			names[i] = record.Text()
		}
		snapshot := record.Bytes()
		if err := r.loadFlow(snapshot); err != nil {
			return err
		}
		r.committer.snapshot = len(snapshot)
		r.inlets = make([]*flow.Source, len(names))
		for i, name := range names {
			r.inlets[i] = r.flow.Source(name)
		}
	} else if entries := codec.NewReader(record.Bytes()); r.inlets != nil {
		r.journals++
		if err := rerun(entries, r.flow, r.inlets); err != nil {
			return err
		}
	}
	r.ledgers = append(r.ledgers, bytes.Clone(record.Bytes()))
	return loadConnectors(record, r.connectors())
}

// loadFlow restores the newly built flow. If a step cannot read its state, the flow is built again without that.
func (e *Engine) loadFlow(snapshot []byte) error {
	for unreadable := []string(nil); ; e.plant = e.assemble(e.cfg) {
		abandoned, err := e.flow.Load(codec.NewReader(snapshot), unreadable...)
		if state, ok := errors.AsType[*flow.StateError](err); ok {
			unreadable = append(unreadable, state.ID)
			e.health.Part(ownPart).Warn("state lost", "a step starts afresh because of an internal error, which is worth reporting: %v", err)
			continue
		}
		if len(abandoned) > 0 {
			e.log.Warn("these steps were removed, or their settings or inputs changed, so what they held is gone: " + strings.Join(abandoned, "; "))
		}
		return err
	}
}

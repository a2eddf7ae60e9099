package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
)

// What the operator says of a box that has not had its say.
const (
	silent     remote.Outcome = "no answer"
	offline    remote.Outcome = "offline"
	overtaken  remote.Outcome = "overtaken"
	unfinished remote.Outcome = "unfinished"
)

// wait follows one stage of a delivery.
type wait struct {
	*delivery
	entry Entry
	// orders are the messages that carried it.
	orders []mqtt.Message
	// shown holds the last outcome of each box that is waited for.
	shown  map[string]remote.Outcome
	resent bool
}

func (w *wait) run(ctx context.Context) error {
	// A large fleet's results are looked at in batches.
	const breath = 20 * time.Millisecond
	deadline := time.After(w.Timeout + w.Trial)
	for {
		if err := w.look(); err != nil {
			return err
		}
		if !w.waiting() {
			return w.summary()
		}
		select {
		case <-w.heard:
			time.Sleep(breath)
		case <-w.conn.Alive().Done():
			if ctx.Err() != nil {
				return errors.New("interrupted; the order stays on the broker, and `gateway remote status` shows what becomes of it")
			}
			// The results are retained, so a new connection misses none.
			if w.redial(ctx) != nil {
				time.Sleep(time.Second)
			}
		case <-deadline:
			return w.summary()
		}
	}
}

func (w *wait) waiting() bool {
	return w.count(silent, remote.Incomplete, remote.Installing, remote.OnTrial) > 0 || w.All && len(w.shown) == 0
}

func (w *wait) count(outcomes ...remote.Outcome) (n int) {
	for _, outcome := range w.shown {
		if slices.Contains(outcomes, outcome) {
			n++
		}
	}
	return n
}

// condemned reports whether the fault is the bundle's. In a large fleet a few boxes fail for reasons of their own.
func (w *wait) condemned() bool {
	failures := w.count(remote.Failed, remote.RolledBack, remote.Refused)
	return failures > 0 && (w.entry.Only != nil || failures >= w.count(remote.Applied))
}

// look shows what is new, and sends all chunks once more if a box lacks one.
func (w *wait) look() error {
	id := w.entry.ID()
	for _, box := range w.Boxes() {
		shown := w.shown[box.Name]
		if shown.Final() || w.entry.Only != nil && !slices.Contains(w.entry.Only, box.Name) {
			continue
		}
		outcome, reason := shown, ""
		switch answer := box.Answer(id); {
		case answer != nil:
			outcome, reason = answer.Outcome, answer.Reason
		case w.entry.Kind() == remote.Desired && box.Sequence > w.entry.Sequence && w.Sequence == 0:
			outcome, reason = overtaken, fmt.Sprint("it has had the later bundle ", box.Sequence)
		// One that goes offline later is waited for, since the order may be why.
		case shown == "" && !box.Online && !w.All && w.entry.Only == nil:
			outcome = offline
		case shown == "" || shown == offline && box.Online:
			outcome = silent
		}
		if w.shown[box.Name] = outcome; outcome != shown && outcome != silent && outcome != offline {
			w.show(box.Name, outcome, reason)
		}
	}
	if w.resent || w.count(remote.Incomplete) == 0 {
		return nil
	}
	w.resent = true
	if err := w.upload(w.lacking(nil), 0); err != nil {
		return err
	}
	return w.conn.Publish(w.orders...)
}

func (w *wait) show(box string, outcome remote.Outcome, reason string) {
	if reason != "" {
		reason = ": " + strings.ReplaceAll(reason, "\n", "\n    ")
	}
	w.Say("  %s: %s%s", box, outcome, reason)
}

func (w *wait) summary() error {
	for _, box := range w.Boxes() {
		switch outcome := w.shown[box.Name]; outcome {
		case offline:
			w.show(box.Name, outcome, "it will get this when it returns")
		case silent:
			w.show(box.Name, outcome, "")
		case remote.Incomplete, remote.Installing, remote.OnTrial:
			w.shown[box.Name] = unfinished
			w.show(box.Name, unfinished, "still "+string(outcome))
		}
	}
	var counts []string
	for _, outcome := range []remote.Outcome{remote.Applied, remote.RolledBack, remote.Failed, remote.Refused, overtaken, unfinished, silent, offline} {
		if n := w.count(outcome); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", outcome))
		}
	}
	text := cmp.Or(strings.Join(counts, ", "), "no box of that name or group has ever reported")
	switch applied, off := w.count(remote.Applied), w.count(offline); {
	case off == len(w.shown):
		return fmt.Errorf("not confirmed: %s; the order stays on the broker", text)
	case applied+off < len(w.shown):
		return fmt.Errorf("failed: %s", text)
	}
	w.Say("Done: %s.", text)
	return nil
}

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
)

// order is one that has arrived.
type order struct {
	remote.Order
	message mqtt.Message
	// result is its answer, but for the outcome.
	result remote.Result
	// fault is why it is refused.
	fault error

	// These are for an order whose chunks did not all arrive. The Agent's mutex guards notBefore.
	downloads map[string]*remote.Download
	patience  time.Duration
	notBefore time.Time
}

// receive keeps only the last few messages of each topic, so that no flood fills the memory or crowds out another topic.
func (a *Agent) receive(m mqtt.Message) {
	const perTopic = 4
	if len(m.Payload) > remote.MaxOrderSize {
		m.Payload = slices.Clone(m.Payload[:remote.MaxOrderSize+1])
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	kept := 1
	for i, earlier := range slices.Backward(a.inbox) {
		if earlier.Topic != m.Topic {
			continue
		}
		if kept++; kept > perTopic || len(m.Payload) == 0 {
			a.inbox = slices.Delete(a.inbox, i, i+1)
		}
	}
	if len(m.Payload) == 0 {
		maps.DeleteFunc(a.pending, func(_ string, o *order) bool { return o.message.Topic == m.Topic })
		return
	}
	a.inbox = append(a.inbox, m)
	remote.Nudge(a.news)
}

// judge takes the newest orders first, so that a box which was off goes straight to the last.
func (a *Agent) judge(s *setup) {
	a.mu.Lock()
	messages := a.inbox
	a.inbox = nil
	a.mu.Unlock()
	orders := make([]*order, len(messages))
	for i, m := range messages {
		orders[i] = &order{message: m}
		orders[i].fault = s.open(orders[i])
	}
	slices.SortStableFunc(orders, func(x, y *order) int { return cmp.Compare(y.Sequence, x.Sequence) })
	for _, o := range orders {
		if o.fault == nil {
			o.fault = a.admit(s, o)
		}
		if o.fault != nil && !errors.Is(o.fault, errNotAddressed) {
			a.report(a.stamp(o.result, remote.Refused, o.fault.Error(), a.recall().Bundle))
		}
	}
}

// errNotAddressed is an order that the box has no reason to answer.
var errNotAddressed = errors.New("it is for other boxes of the group")

// open reads an order, and checks all but its sequence.
func (s *setup) open(o *order) error {
	via, kind := remote.SplitTopic(o.message.Topic)
	o.result.Kind = kind
	envelope, err := remote.ParseEnvelope(o.message.Payload)
	if err != nil {
		return err
	}
	o.result.ID = envelope.ID()
	signer, err := envelope.Verify(s.keys)
	if err != nil {
		return err
	}
	o.result.Signer = signer.String()
	if o.Order, err = envelope.Order(); err != nil {
		return err
	}
	o.result.Sequence = o.Sequence
	leftOut := o.Only != nil && !slices.Contains(o.Only, string(s.Name))
	switch {
	case !slices.Contains(s.targets(), o.To):
		return fmt.Errorf("it is meant for %q, not for this box or one of its groups", o.To)
	case leftOut && via != s.box():
		return errNotAddressed
	case leftOut:
		return fmt.Errorf("it is meant for %s, not for this box", strings.Join(o.Only, ", "))
	case o.Kind() != kind:
		return fmt.Errorf("it belongs on the topic %s", o.To.Topic(o.Kind()))
	}
	return o.Check(int64(s.MaxBundle))
}

// admit makes an order the next of its kind, if it is newer than any before.
func (a *Agent) admit(judgedBy *setup, o *order) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if judgedBy != a.setup {
		return nil // the next connection brings it again
	}
	kind := o.Kind()
	newest, answer := a.memory.newest(kind)
	if waiting := a.pending[kind]; waiting != nil {
		if waiting.result.ID == o.result.ID {
			waiting.notBefore = time.Time{}
			remote.Nudge(a.work)
			return nil
		}
		newest = max(newest, waiting.Sequence)
	}
	switch {
	case o.Sequence > newest:
		a.pending[kind] = o
		remote.Nudge(a.work)
	case o.message.Retained: // it comes again with every connection
	case answer != nil && answer.ID == o.result.ID:
		a.outbox = append(a.outbox, *answer)
	default:
		return fmt.Errorf("it is too old: its sequence is %d, and the box has already had %d", o.Sequence, newest)
	}
	return nil
}

// newest returns the highest sequence that was taken on, and the last result, of one kind of order.
func (m memory) newest(kind string) (int64, *remote.Result) {
	if kind == remote.Desired {
		return m.Sequence, m.Change
	}
	if m.Update == nil {
		return 0, nil
	}
	return m.Update.Sequence, m.Update
}

// due returns the order of a kind that can be carried out now, or nil.
func (a *Agent) due(kind string) *order {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.pending[kind]
	if newest, _ := a.memory.newest(kind); o != nil && o.Sequence <= newest {
		delete(a.pending, kind)
		return nil
	}
	if o == nil || a.session == nil || time.Now().Before(o.notBefore) {
		return nil
	}
	return o
}

// stillDue reports whether nothing has replaced or withdrawn an order, or changed the settings and keys by which it was judged.
func (a *Agent) stillDue(o *order) bool {
	a.changing.Lock()
	a.reread()
	a.changing.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pending[o.Kind()] == o
}

func (a *Agent) awaitsBundle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pending[remote.Desired] != nil
}

// postpone tries an order again later, or as soon as it is published again.
func (a *Agent) postpone(o *order) {
	const longest = 5 * time.Minute
	a.mu.Lock()
	defer a.mu.Unlock()
	o.patience = min(max(2*o.patience, time.Second), longest)
	o.notBefore = time.Now().Add(o.patience)
}

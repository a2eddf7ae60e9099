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
	"gateway/internal/signature"
)

// Rollout says how an order goes out.
type Rollout struct {
	Signer signature.Signer
	// Trusted are the signer's and colleagues' keys.
	Trusted signature.Keys
	Note    string
	Trial   time.Duration
	// First names the boxes of a group that go first; without it, Canary of them are picked.
	First  []string
	Canary int
	// All makes a box that is off a failure, unless it returns in time.
	All bool
	// Timeout is how long each stage may take beside the trial.
	Timeout time.Duration
	// Sequence and ChunkSize are chosen if they are 0.
	Sequence  int64
	ChunkSize int
	// Say is given each line of progress.
	Say func(format string, args ...any)
}

// delivery is one order on its way.
type delivery struct {
	*Operator
	Rollout
	order  remote.Order
	bundle Bundle
	// chunks are the bundle's own, and known those with the lists of earlier bundles.
	chunks, known remote.Chunks
}

// Push sends a bundle, and waits for the boxes' results. It returns an error unless all that answer have applied it.
func (o *Operator) Push(ctx context.Context, bundle Bundle, rollout Rollout) error {
	d := delivery{Operator: o, Rollout: rollout, bundle: bundle}
	return d.run(ctx, remote.Order{Trial: d.Trial.String(), Files: d.cut(remote.MaxBundleSize)})
}

// Update orders the boxes to install the system update at a URL, and waits until they have restarted.
func (o *Operator) Update(ctx context.Context, url string, rollout Rollout) error {
	d := delivery{Operator: o, Rollout: rollout}
	return d.run(ctx, remote.Order{URL: url})
}

func (d *delivery) run(ctx context.Context, order remote.Order) error {
	d.order = order
	d.order.To, d.order.Note, d.order.Time = d.target, d.Note, time.Now().UTC().Truncate(time.Second)
	d.order.Sequence = cmp.Or(d.Sequence, d.nextSequence(d.Trusted))
	if err := d.order.Check(remote.MaxBundleSize); err != nil {
		return fmt.Errorf("no box would take this: %w", err)
	}
	first, err := d.firstBoxes()
	if err != nil {
		return err
	}
	if d.order.Kind() == remote.Desired {
		if err := d.sendFiles(ctx); err != nil {
			return err
		}
	}
	if first != nil {
		if err := d.stage(ctx, first); err != nil {
			return fmt.Errorf("%w\nstopped: the rest of %s has not been sent it", err, d.target)
		}
		d.order.Sequence++
	}
	return errors.Join(d.stage(ctx, nil), d.prune(d.known))
}

// firstBoxes prefers healthy ones, since only what worked before can be seen to break.
func (d *delivery) firstBoxes() ([]string, error) {
	if d.First == nil && d.Canary <= 0 {
		return nil, nil
	}
	if _, isGroup := d.target.Group(); !isGroup {
		return nil, errors.New("only a group can go in stages")
	}
	var healthy, others []string
	for _, box := range d.Boxes() {
		if box.Online && box.Healthy {
			healthy = append(healthy, box.Name)
		} else if box.Online {
			others = append(others, box.Name)
		}
	}
	online := slices.Concat(healthy, others)
	for _, name := range d.First {
		if !slices.Contains(online, name) {
			return nil, fmt.Errorf("%s cannot go first, since it is not online in %s", name, d.target)
		}
	}
	switch {
	case d.First != nil:
		return d.First, nil
	case len(online) == 0:
		return nil, fmt.Errorf("no box of %s is online to go first", d.target)
	}
	return online[:min(d.Canary, len(online))], nil
}

// stage sends the order to some boxes, each on its own topic, or with nil to the whole target.
// The former is signed for those alone, so that nobody can pass on a bundle that failed there.
func (d *delivery) stage(ctx context.Context, only []string) error {
	entry := Entry{Order: d.order}
	entry.Only = only
	var err error
	if entry.Envelope, err = remote.Seal(entry.Order, d.Signer); err != nil {
		return err
	}
	var orders, withdrawals []mqtt.Message
	for _, name := range only {
		topic := remote.Target(name).Topic(entry.Kind())
		orders, withdrawals = append(orders, entry.message(topic)), append(withdrawals, deletion(topic))
	}
	whom := strings.Join(only, ", ") + " first"
	if only == nil {
		orders, whom = append(orders, entry.message(d.target.Topic(entry.Kind()))), string(d.target)
	}
	if err := d.conn.Publish(slices.Concat(d.records(entry), orders)...); err != nil {
		return fmt.Errorf("the order cannot be published: %w", err)
	}
	if entry.Kind() == remote.Update {
		d.Say("Update %d goes to %s.", entry.Sequence, whom)
	} else {
		d.Say("Bundle %d goes to %s, with a trial of %v.", entry.Sequence, whom, d.Trial)
	}
	w := wait{delivery: d, entry: entry, orders: orders, shown: map[string]remote.Outcome{}}
	failure := w.run(ctx)
	switch {
	case entry.Kind() == remote.Update:
	case w.condemned():
		entry.Failed = true
		withdrawals = append(withdrawals, entry.message(entry.topic()))
	case only != nil && failure == nil: // the next stage's record takes its place
		withdrawals = append(withdrawals, deletion(entry.topic()))
	}
	if ctx.Err() != nil {
		return failure
	}
	return errors.Join(failure, d.conn.Publish(withdrawals...))
}

// records enter a bundle in the history, along with the one that it replaces, in case that was published by hand.
func (d *delivery) records(entry Entry) []mqtt.Message {
	if entry.Kind() == remote.Update {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	messages := []mqtt.Message{entry.message(entry.topic())}
	if desired, exists := d.orders[d.target.Topic(remote.Desired)]; exists {
		if _, recorded := d.orders[desired.topic()]; !recorded {
			messages = append(messages, desired.message(desired.topic()))
		}
	}
	return messages
}

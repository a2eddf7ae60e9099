// Package operator is the end of remote control that gives the orders.
// It keeps nothing itself: what it needs to know is retained on the broker.
package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
)

// Operator is a connection to a fleet, about one box or group, or about all if that is empty.
type Operator struct {
	broker mqtt.Broker
	target remote.Target
	conn   *remote.Conn
	// heard says that a message has come.
	heard chan struct{}

	mu    sync.Mutex
	boxes map[string]*Box
	// orders holds the retained orders and the history, by topic.
	orders map[string]Entry
}

// Box is what is known of one.
type Box struct {
	remote.Status
	// Result is its latest, which may be a refusal.
	Result *remote.Result `json:"result,omitempty"`
}

// Connect returns once it knows the fleet.
func Connect(ctx context.Context, broker mqtt.Broker, target remote.Target) (*Operator, error) {
	o := &Operator{broker: broker, target: target, heard: make(chan struct{}, 1), boxes: map[string]*Box{}, orders: map[string]Entry{}}
	return o, o.dial(ctx)
}

func (o *Operator) dial(ctx context.Context) error {
	conn, err := remote.Dial(ctx, o.broker, mqtt.LinkOptions{ClientID: "operator-" + rand.Text()[:12], Receive: o.receive})
	if err != nil {
		return err
	}
	boxes := remote.Target("+")
	if _, isGroup := o.target.Group(); !isGroup {
		boxes = cmp.Or(o.target, boxes)
	}
	filters := []string{boxes.Topic(remote.StatusTopic), boxes.Topic(remote.ResultTopic)}
	if o.target != "" {
		filters = append(filters, orderFilters(o.target)...)
	}
	if err := conn.Follow(filters...); err != nil {
		conn.Close()
		return err
	}
	o.conn = conn
	return nil
}

func (o *Operator) redial(ctx context.Context) error {
	o.conn.Close()
	return o.dial(ctx)
}

func orderFilters(target remote.Target) []string {
	return []string{target.Topic(remote.Desired), target.Topic(remote.Update), target.Topic(remote.HistoryTopic, "+")}
}

// Close disconnects.
func (o *Operator) Close() { o.conn.Close() }

// receive takes a box's name from the topic, which the broker's access rules vouch for.
func (o *Operator) receive(m mqtt.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer remote.Nudge(o.heard)
	target, level := remote.SplitTopic(m.Topic)
	if level != remote.StatusTopic && level != remote.ResultTopic {
		if entry, err := parseEntry(m.Payload); err == nil && entry.To == target {
			o.orders[m.Topic] = entry
		} else {
			delete(o.orders, m.Topic)
		}
		return
	}
	name := string(target)
	box := cmp.Or(o.boxes[name], &Box{})
	var status remote.Status
	var result remote.Result
	switch {
	case target.Check() != nil:
		return
	case level == remote.StatusTopic && json.Unmarshal(m.Payload, &status) == nil:
		box.Status, box.Name = status, name
	case level == remote.ResultTopic && json.Unmarshal(m.Payload, &result) == nil:
		box.Result = &result
	}
	o.boxes[name] = box
}

// Boxes lists the target's boxes that have ever reported, by name.
func (o *Operator) Boxes() []Box {
	o.mu.Lock()
	defer o.mu.Unlock()
	group, isGroup := o.target.Group()
	boxes := []Box{}
	for _, name := range slices.Sorted(maps.Keys(o.boxes)) {
		box := *o.boxes[name]
		if box.Name == "" || isGroup && !slices.Contains(box.Groups, group) {
			continue
		}
		// A last will says nothing of what the box ran.
		if box.Keys == nil && box.Result != nil {
			box.Running = box.Result.Running
		}
		boxes = append(boxes, box)
	}
	return boxes
}

// Answer returns the box's result for an order, or nil.
func (b Box) Answer(id string) *remote.Result {
	var answer *remote.Result
	for _, result := range []*remote.Result{b.Change, b.Update, b.Result} {
		if result != nil && result.ID == id && (answer == nil || result.Outcome.Final() && !answer.Outcome.Final()) {
			answer = result
		}
	}
	return answer
}

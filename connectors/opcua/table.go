package opcua

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/internal/event"
)

// findEvery is how often nodes that could not be found are sought again. A PLC may still be starting.
const findEvery = 30 * time.Second

// node is one field's node, and its current value.
type node struct {
	field, statusField event.Name
	name               nodeName
	// id is nil until the node is found.
	id *ua.NodeID
	// handle is its number in a subscription, and item the server's while that watches it.
	handle, item uint32
	value        event.Value
	status       ua.StatusCode
	stamp        int64
	// fault is why the value is missing. A subscription counts it only once, and then it is told.
	fault *connectors.Fault
	told  bool
	// suspect says that an audit has seen a change which is not reported yet.
	suspect bool
}

// update takes a reading, and reports whether it is a new one.
func (n *node) update(data *ua.DataValue) (changed bool) {
	value, fault := valueOf(data)
	stamp := stampOf(data)
	changed = stamp != n.stamp || data.Status != n.status || !event.Equal(value, n.value)
	n.value, n.status, n.stamp, n.fault, n.told, n.suspect = value, data.Status, stamp, nil, false, false
	if fault == nil && data.Status&overflowBits == overflowBits {
		fault = &connectors.Fault{Reason: "queue overflow", Detail: "the server has discarded changes; raise `queue`"}
	}
	if fault != nil {
		n.fail(fault.Reason, fault.Detail)
	}
	return changed
}

func (n *node) fail(reason, detail string) {
	if isUnknown(n.status) {
		reason = "unknown node"
	}
	n.fault = &connectors.Fault{Reason: reason, Detail: fmt.Sprintf("%s at %s: %s", n.field, n.name, detail)}
}

func isUnknown(status ua.StatusCode) bool {
	return status == ua.StatusBadNodeIDUnknown || status == ua.StatusBadNodeIDInvalid || status == ua.StatusBadAttributeIDInvalid
}

func stampOf(data *ua.DataValue) int64 {
	for _, stamp := range []time.Time{data.SourceTimestamp, data.ServerTimestamp} {
		if isInstant(stamp) {
			return stamp.UnixNano()
		}
	}
	return event.NoTime
}

// table is the nodes of a source during one session.
type table struct {
	source  *source
	session *session
	all     []node
	sought  time.Time
}

func newTable(s *source, session *session) *table {
	t := &table{source: s, session: session, all: make([]node, len(s.Fields))}
	for i, field := range s.Fields {
		t.all[i] = node{field: event.NewName(field.Name), name: field.Value, stamp: event.NoTime, status: ua.StatusBadWaitingForInitialData}
		if s.Status {
			t.all[i].statusField = event.NewName(field.Name + ".status")
		}
	}
	return t
}

// findMore seeks the nodes that are unknown, also those that have become so with a new program in the PLC. It returns those that have an id now.
func (t *table) findMore(ctx context.Context) (found []*node, err error) {
	if time.Since(t.sought) < findEvery {
		return nil, nil
	}
	t.sought = time.Now()
	finder := t.session.finder()
	for i := range t.all {
		if n := &t.all[i]; n.id == nil || isUnknown(n.status) {
			if n.id, err = finder.find(ctx, n.name); err == nil {
				found = append(found, n)
			} else {
				n.status = ua.StatusBadNodeIDUnknown
				n.fail("unknown node", err.Error())
			}
		}
	}
	return found, finder.failure
}

// readable returns the nodes that have an id, and what asks for their values.
func (t *table) readable() (nodes []*node, reads []*ua.ReadValueID) {
	for i := range t.all {
		if n := &t.all[i]; n.id != nil {
			nodes, reads = append(nodes, n), append(reads, attribute(n.id, ua.AttributeIDValue))
		}
	}
	return nodes, reads
}

// review warns of unknown nodes, and fails if there are no others.
func (t *table) review() error {
	var first *node
	unknown := 0
	for i := range t.all {
		if n := &t.all[i]; isUnknown(n.status) {
			first, unknown = cmp.Or(first, n), unknown+1
		}
	}
	switch health := t.source.server.env.Health; unknown {
	case 0:
		health.Clear("unknown node")
	case len(t.all):
		return fmt.Errorf("%s; `gateway browse` lists the nodes", first.fault.Detail)
	default:
		health.Warn("unknown node", "%d of %d nodes are unknown, such as %s", unknown, len(t.all), first.fault.Detail)
	}
	return nil
}

// message makes an event of all current values. No two events share a source timestamp, so that none replaces another.
func (t *table) message(stamp int64) connectors.Message {
	if s := t.source; stamp != event.NoTime {
		// A clock that was set back by more than this is followed.
		if stamp <= s.newest && s.newest-stamp < int64(time.Minute) {
			stamp = s.newest + 1
		}
		s.newest = stamp
	}
	m := connectors.Message{Event: &event.Event{Time: stamp, Fields: make([]event.Field, 0, len(t.all))}}
	for i := range t.all {
		n := &t.all[i]
		m.Event.Add(n.field, n.value)
		if t.source.Status {
			m.Event.Add(n.statusField, event.Text(statusName(n.status)))
		}
		if n.fault != nil && !n.told {
			m.Faults, n.told = append(m.Faults, *n.fault), t.source.Subscribe
		}
	}
	return m
}

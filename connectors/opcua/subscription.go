package opcua

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gopcua/opcua/ua"

	"gateway/connectors"
	"gateway/internal/event"
)

const (
	// largestReport is the most changes in one report, and mostGathered in those that are taken together.
	largestReport = 20_000
	mostGathered  = 200_000
	// subscriptionLifetime is the least time for which the server keeps a subscription that is not asked.
	subscriptionLifetime = time.Minute
)

type subscription struct {
	*table
	id       uint32
	sampling time.Duration
	// pulse is the longest time between two reports, since the server sends an empty one when nothing changes.
	pulse time.Duration
	// received is the sequence number of the last report with data.
	received uint32
	// handles are the nodes by their handle, less one.
	handles []*node
	// changes are those of reports that more are to follow.
	changes []*ua.MonitoredItemNotification
	audit   audit
}

func newSubscription(ctx context.Context, t *table) (*subscription, error) {
	every := t.source.Every
	quiet := uint32(max(1, time.Second/every))
	created, err := call[*ua.CreateSubscriptionResponse](ctx, t.session.channel, &ua.CreateSubscriptionRequest{
		RequestedPublishingInterval: milliseconds(every), PublishingEnabled: true, MaxNotificationsPerPublish: largestReport,
		RequestedMaxKeepAliveCount: quiet, RequestedLifetimeCount: max(3*quiet, uint32(subscriptionLifetime/every)),
	})
	if err != nil {
		return nil, fmt.Errorf("no subscription: %w", err)
	}
	s := &subscription{
		table: t, id: created.SubscriptionID, sampling: cmp.Or(t.source.Sampling, every),
		pulse: duration(created.RevisedPublishingInterval * (float64(created.RevisedMaxKeepAliveCount) + 1)),
	}
	s.audit = audit{every: max(t.source.Timeout, 3*s.pulse), read: time.Now()}
	return s, s.watchMore(ctx)
}

func (s *subscription) run(ctx context.Context, intake connectors.Intake) error {
	intake.Connected()
	var done []*ua.SubscriptionAcknowledgement
	for {
		patience := 2*s.pulse + s.source.Timeout
		report, err := await[*ua.PublishResponse](ctx, s.session.channel, &ua.PublishRequest{SubscriptionAcknowledgements: done}, patience)
		if errors.Is(err, errSilent) {
			return fmt.Errorf("the subscription has gone silent: %w", err)
		}
		if err != nil {
			return fmt.Errorf("the subscription has ended: %w", err)
		}
		if done = nil; len(report.NotificationMessage.NotificationData) > 0 {
			done = append(done, &ua.SubscriptionAcknowledgement{SubscriptionID: s.id, SequenceNumber: report.NotificationMessage.SequenceNumber})
		}
		if err := s.take(report.NotificationMessage); err != nil {
			return err
		}
		// What the server has split over several reports was sampled together.
		if report.MoreNotifications && len(s.changes) < mostGathered {
			continue
		}
		if len(s.changes) > 0 {
			s.deliver(s.changes, intake)
			s.changes, s.audit.reported = nil, time.Now()
		}
		if !report.MoreNotifications {
			intake.CaughtUp(s.pulse)
		}
		if err := cmp.Or(s.watchMore(ctx), s.checkNodes(ctx)); err != nil {
			return err
		}
	}
}

func (s *subscription) monitor(ctx context.Context, items []*ua.MonitoredItemCreateRequest) ([]*ua.MonitoredItemCreateResult, error) {
	return inParts(&s.session.perMonitor, items, func(part []*ua.MonitoredItemCreateRequest) ([]*ua.MonitoredItemCreateResult, error) {
		response, err := call[*ua.CreateMonitoredItemsResponse](ctx, s.session.channel, &ua.CreateMonitoredItemsRequest{
			SubscriptionID: s.id, TimestampsToReturn: ua.TimestampsToReturnBoth, ItemsToCreate: part,
		})
		if err != nil {
			return nil, err
		}
		return response.Results, nil
	})
}

// watchMore subscribes to the nodes that have been found since the last call.
func (s *subscription) watchMore(ctx context.Context) error {
	sought := s.sought
	found, err := s.findMore(ctx)
	if err != nil || s.sought.Equal(sought) {
		return err
	}
	if err := s.unwatch(ctx, found); err != nil {
		return err
	}
	if s.source.Deadband > 0 {
		numbers, others, err := s.splitNumbers(ctx, found)
		if err == nil {
			// A server may refuse the deadband, and then the node goes without.
			numbers, err = s.watch(ctx, numbers, ua.NewExtensionObject(&ua.DataChangeFilter{
				Trigger: ua.DataChangeTriggerStatusValue, DeadbandType: uint32(ua.DeadbandTypeAbsolute), DeadbandValue: s.source.Deadband,
			}))
		}
		if found = slices.Concat(others, numbers); err != nil {
			return err
		}
	}
	refused, err := s.watch(ctx, found, nil)
	if err != nil {
		return err
	}
	s.source.server.env.Health.Clear("not subscribed")
	for _, n := range refused {
		n.id = nil
		if !isUnknown(n.status) {
			s.source.server.env.Health.Warn("not subscribed", "the server refuses to watch %s", n.fault.Detail)
		}
	}
	return s.review()
}

// unwatch deletes what watches the nodes in their old places, which could otherwise report each change a second time.
func (s *subscription) unwatch(ctx context.Context, nodes []*node) error {
	var items []uint32
	for _, n := range nodes {
		if n.item != 0 {
			items, n.item = append(items, n.item), 0
		}
	}
	_, err := inParts(&s.session.perMonitor, items, func(part []uint32) ([]ua.StatusCode, error) {
		response, err := call[*ua.DeleteMonitoredItemsResponse](ctx, s.session.channel, &ua.DeleteMonitoredItemsRequest{SubscriptionID: s.id, MonitoredItemIDs: part})
		if err != nil {
			return nil, err
		}
		return response.Results, nil
	})
	return err
}

// splitNumbers tells the nodes to which a deadband applies from the others. Not every server checks that.
func (s *subscription) splitNumbers(ctx context.Context, nodes []*node) (numbers, others []*node, err error) {
	ids := make([]*ua.NodeID, len(nodes))
	for i, n := range nodes {
		ids[i] = n.id
	}
	types, err := s.session.typesOf(ctx, ids)
	for i, t := range types {
		if ua.TypeIDSByte <= t.id && t.id <= ua.TypeIDDouble && !t.array {
			numbers = append(numbers, nodes[i])
		} else {
			others = append(others, nodes[i])
		}
	}
	return numbers, others, err
}

// watch returns the nodes that the server has refused.
func (s *subscription) watch(ctx context.Context, nodes []*node, filter *ua.ExtensionObject) (refused []*node, err error) {
	queue := cmp.Or(s.source.Queue, int(min(max(2*s.source.Every/s.sampling, 10), 100_000)))
	items := make([]*ua.MonitoredItemCreateRequest, len(nodes))
	for i, n := range nodes {
		if n.handle == 0 {
			s.handles = append(s.handles, n)
			n.handle = uint32(len(s.handles))
		}
		items[i] = &ua.MonitoredItemCreateRequest{
			ItemToMonitor: attribute(n.id, ua.AttributeIDValue), MonitoringMode: ua.MonitoringModeReporting,
			RequestedParameters: &ua.MonitoringParameters{
				ClientHandle: n.handle, SamplingInterval: milliseconds(s.sampling), Filter: filter, QueueSize: uint32(queue), DiscardOldest: true,
			},
		}
	}
	results, err := s.monitor(ctx, items)
	for i, result := range results {
		s.audit.every = max(s.audit.every, 3*duration(result.RevisedSamplingInterval))
		if nodes[i].status, nodes[i].fault = ua.StatusBadWaitingForInitialData, nil; isBad(result.StatusCode) {
			nodes[i].update(&ua.DataValue{Status: result.StatusCode})
			refused = append(refused, nodes[i])
		} else {
			nodes[i].item = result.MonitoredItemID
		}
	}
	return refused, err
}

// take fails after a lost report, since the values held would be stale. A new subscription sends them all.
func (s *subscription) take(report *ua.NotificationMessage) error {
	if len(report.NotificationData) == 0 {
		return nil
	}
	if s.received != 0 && s.received != math.MaxUint32 && report.SequenceNumber > s.received+1 {
		return fmt.Errorf("%d reports of the subscription were lost", report.SequenceNumber-s.received-1)
	}
	s.received = report.SequenceNumber
	for _, data := range report.NotificationData {
		switch content := data.Value.(type) {
		case *ua.DataChangeNotification:
			s.changes = append(s.changes, content.MonitoredItems...)
		case *ua.StatusChangeNotification:
			return errors.New("the server has ended the subscription: " + describe(content.Status))
		}
	}
	return nil
}

// change is a node's new reading.
type change struct {
	node *node
	data *ua.DataValue
	// stamp is the source timestamp, but never before the node's earlier changes.
	stamp int64
}

// deliver makes one event of the changes that were sampled together. A node's
// first value may be days old, so those all join the first event.
func (s *subscription) deliver(items []*ua.MonitoredItemNotification, intake connectors.Intake) {
	changes, latest := make([]change, 0, len(items)), map[*node]int64{}
	for _, item := range items {
		if item.ClientHandle-1 < uint32(len(s.handles)) && item.Value != nil {
			c := change{s.handles[item.ClientHandle-1], item.Value, stampOf(item.Value)}
			if earlier, again := latest[c.node]; again {
				c.stamp = max(c.stamp, earlier)
			}
			changes, latest[c.node] = append(changes, c), c.stamp
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.stamp, b.stamp) })
	for len(changes) > 0 {
		count := s.together(changes)
		for _, c := range changes[:count] {
			c.node.update(c.data)
		}
		stamp := changes[count-1].stamp
		if s.source.Time == "arrival" {
			stamp = event.NoTime
		}
		intake.Deliver(s.message(stamp))
		changes = changes[count:]
	}
}

// together returns how many changes, from the first on, belong in one event.
func (s *subscription) together(changes []change) int {
	changed := map[*node]bool{}
	first := int64(event.NoTime)
	for i, c := range changes {
		if first == event.NoTime && c.node.status != ua.StatusBadWaitingForInitialData {
			first = c.stamp
		}
		if changed[c.node] || first != event.NoTime && c.stamp-first >= int64(s.sampling/2) && c.stamp != first {
			return i
		}
		changed[c.node] = true
	}
	return len(changes)
}

package mqtt

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"gateway/connectors"
)

// Sample listens on a clean session under an id of its own, and outside any shared subscription,
// so that it takes nothing from a running source and leaves nothing on the broker.
func (s *source) Sample(ctx context.Context, intake connectors.Intake) error {
	// Nothing is acknowledged, and so the broker's window bounds what a busy one sends.
	receive := func(m inbound) { intake.Deliver(connectors.Message{Topic: m.topic, Payload: m.payload}) }
	c, err := s.connect(ctx, login{clientID: s.clientID("") + "-" + rand.Text()[:4], receive: receive, passing: true}, keepAlive*time.Second)
	if err != nil {
		return err
	}
	defer c.close()
	filters := make([]string, len(s.filters))
	for i, filter := range s.filters {
		filters[i] = strings.Join(levels(filter), "/")
	}
	answers, err := c.subscribe(c.ctx, filters, s.retained)
	if err != nil {
		return c.explain(err)
	}
	for i, answer := range answers {
		if answer >= firstRefusal {
			return fmt.Errorf("the broker refuses to let this gateway read %s; check its access rules", filters[i])
		}
	}
	intake.Connected()
	<-c.ctx.Done()
	return context.Cause(c.ctx)
}

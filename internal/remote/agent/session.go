package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
)

const (
	// repeatEvery is how often a status is published whose gist is the same.
	repeatEvery = 30 * time.Second
	// returnAfter is how soon a box that has fallen back on its own broker tries the bundle's again.
	returnAfter = 10 * time.Minute
	// mostBrief is how many connections in a row may break within repeatEvery before the bundle's broker counts as lost.
	mostBrief = 3
	// farewell is how long a stopping gateway tries to say so.
	farewell = 2 * time.Second
)

// session is one connection.
type session struct {
	*remote.Conn
	setup  *setup
	broker mqtt.Broker
	began  time.Time
	// told is the status that the broker has, since toldAt.
	told   remote.Status
	toldAt time.Time
}

func (s *session) isFallback() bool { return !reflect.DeepEqual(s.broker, s.setup.brokers[0]) }

func (a *Agent) keepConnected(ctx context.Context) {
	// The spread keeps a fleet from returning to a restarted broker all at once.
	pauses := &backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, MaxInterval: 3 * time.Second, Multiplier: 1.5, RandomizationFactor: 0.5}
	broken := 0
	for ctx.Err() == nil {
		s := a.review()
		if s == nil {
			a.warn("down", nil)
			pause(ctx, lookEvery, nil)
			continue
		}
		began := time.Now()
		err := a.connect(ctx, s, broken == mostBrief)
		if err == nil || time.Since(began) > repeatEvery {
			pauses.Reset()
			broken = 0
		} else {
			broken = (broken + 1) % (mostBrief + 1)
		}
		if err != nil && ctx.Err() == nil {
			a.warn("down", fmt.Errorf("the broker cannot be reached, trying again: %w", err))
			pause(ctx, pauses.NextBackOff(), nil)
		}
	}
}

// review reads the box's files again, unless a bundle is on trial: the connection that
// is known to work stays until then. Settings with a mistake leave the earlier ones in force.
func (a *Agent) review() *setup {
	s, _ := a.current()
	if !a.changing.TryLock() {
		return s
	}
	defer a.changing.Unlock()
	if a.recall().Trial != nil {
		return s
	}
	return a.reread()
}

// reread is review for the holder of a.changing. New settings drop the orders that wait.
func (a *Agent) reread() *setup {
	s, _ := a.current()
	var known []mqtt.Broker
	var drift []string
	if s != nil {
		known, drift = s.brokers, a.drift()
	}
	a.warn("drift", driftWarning(drift))
	fresh, err := loadSetup(a.folder.dir, known...)
	a.warn("settings", err)
	if fresh == nil && s != nil && err != nil {
		fresh = s.withKeysOf(a.folder.dir)
	}
	if !fresh.equal(s) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.setup, s = fresh, fresh
		clear(a.pending)
	}
	return s
}

// connect serves the first broker that lets the box in, or with ownOnly its own. It returns nil when it has left on purpose.
func (a *Agent) connect(ctx context.Context, s *setup, ownOnly bool) (failures error) {
	// The connection outlasts ctx by the time that it takes to say goodbye.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if _, connected := a.current(); connected == nil {
			cancel()
		}
		time.AfterFunc(farewell, cancel)
	})()
	will := remote.Retained(s.box().Topic(remote.StatusTopic), a.presence(s, false))
	brokers := s.brokers
	if ownOnly && len(brokers) > 1 {
		brokers, failures = brokers[1:], errors.New("no connection to it lasts")
	}
	for _, broker := range brokers {
		conn, err := remote.Dial(lasting, broker, mqtt.LinkOptions{ClientID: string(s.Name) + "-remote", Will: &will, Receive: a.receive})
		if err == nil {
			defer conn.Close()
			return a.serve(ctx, &session{Conn: conn, setup: s, broker: broker, began: time.Now()}, failures)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// serve is told why any preferred broker was passed over.
func (a *Agent) serve(ctx context.Context, s *session, passedOver error) error {
	if err := s.Follow(s.setup.orderTopics()...); err != nil {
		return err
	}
	a.attach(s)
	defer a.attach(nil)
	if passedOver != nil {
		passedOver = fmt.Errorf("back on the box's own broker, since that of %s cannot be reached: %w", remote.BrokerFile, passedOver)
	}
	a.Log.Info("remote: connected", "name", s.setup.Name)
	for {
		a.warn("down", passedOver)
		leaving := ctx.Err() != nil || a.review() != s.setup || s.isFallback() && time.Since(s.began) > returnAfter
		if !leaving {
			a.judge(s.setup)
		}
		if err := a.tell(s, !leaving); err != nil || leaving {
			return err
		}
		select {
		case <-time.After(lookEvery):
		case <-a.news:
		case <-ctx.Done():
		case <-s.Alive().Done():
			return context.Cause(s.Alive())
		}
	}
}

// attach notes the connection. A new one brings the retained orders again, and may be to a broker that has lost the last result.
func (a *Agent) attach(s *session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.session = s; s != nil && len(a.outbox) == 0 && a.last != nil {
		a.outbox = append(a.outbox, *a.last)
	}
}

// tell publishes the results that wait, after the status if that is news.
func (a *Agent) tell(s *session, online bool) error {
	a.mu.Lock()
	results := a.outbox
	a.outbox = nil
	a.mu.Unlock()

	var messages []mqtt.Message
	status, box := a.status(s, online), s.setup.box()
	if !reflect.DeepEqual(gist(status), gist(s.told)) || time.Since(s.toldAt) > repeatEvery && !reflect.DeepEqual(status, s.told) {
		messages, s.told, s.toldAt = append(messages, statusMessage(status, s.MaxPacket())), status, time.Now()
	}
	for _, result := range results {
		messages = append(messages, remote.Retained(box.Topic(remote.ResultTopic), result))
	}
	return s.Publish(messages...)
}

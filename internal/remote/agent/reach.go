package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
)

const (
	// settledAfter is how long a connection must have lasted that follows a lost one.
	settledAfter = 5 * time.Second
	// promptly is how soon a broker that is well answers.
	promptly = 2 * time.Second
)

// line is the box's way to its broker during a trial.
type line struct {
	*Agent
	// first is the connection that the trial began with.
	first *session
}

func unreachable(cause error) error { return fmt.Errorf("the broker cannot be reached: %w", cause) }

// trouble is an outage, if the box has no connection that lasts.
func (l *line) trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.first = cmp.Or(l.first, l.session)
	switch {
	case l.session == nil:
		return outage{errors.New(cmp.Or(l.warnings["down"], "the broker cannot be reached"))}
	case l.session != l.first && time.Since(l.session.began) < settledAfter:
		return outage{unreachable(errors.New("no connection to it lasts"))}
	}
	return nil
}

// answers tells a stalled broker or network, which takes a connection long to notice, from one that is well.
func (l *line) answers() bool {
	_, s := l.current()
	asked := time.Now()
	return s != nil && s.Ping() == nil && time.Since(asked) < promptly
}

// reach makes sure that the box could take a further order, with the files as they are now.
func (l *line) reach(ctx context.Context, result remote.Result) error {
	fresh, err := loadSetup(l.folder.dir)
	if fresh == nil {
		return unreachable(errors.Join(errors.New("remote control would be off"), err))
	}
	greeting := remote.Retained(fresh.box().Topic(remote.ResultTopic), l.stamp(result, remote.OnTrial, "", l.recall().Bundle))
	greeting.Retained = false
	if _, s := l.current(); s != nil && reflect.DeepEqual(s.broker, fresh.brokers[0]) {
		if err := s.Publish(greeting); err != nil {
			return outage{unreachable(err)}
		}
		return nil
	}
	probe, err := remote.Dial(ctx, fresh.brokers[0], mqtt.LinkOptions{ClientID: string(fresh.Name) + "-trial", Receive: func(mqtt.Message) {}})
	if err == nil {
		defer probe.Close()
		err = errors.Join(probe.Follow(fresh.orderTopics()...), probe.Publish(greeting))
	}
	if err != nil {
		return unreachable(errors.New(fresh.redact(err.Error())))
	}
	return nil
}

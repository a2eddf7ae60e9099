//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"gateway/test/servers"
	"gateway/test/servers/process"
)

const (
	pollInterval = 50 * time.Millisecond
	startTimeout = time.Minute
	// settleTime keeps the rest of a subject's start-up out of the figures.
	settleTime = 500 * time.Millisecond
	// stallTimeout without a new point ends a run, and what is missing by then is lost.
	stallTimeout = 20 * time.Second
)

var brokerVersion = regexp.MustCompile(`mosquitto version (\S+)`)

// A rig is what all runs have in common.
type rig struct {
	dir     string
	core    int
	mqtt311 bool
}

// A trial is one run: a new broker, endpoint and subject.
type trial struct {
	load       *workload
	brokerAddr string
	broker     *process.Process
	subject    *process.Process
	endpoint   endpoint
	verifier   verifier
}

func (r rig) measure(ctx context.Context, s subject, load workload) (result, error) {
	dir, err := os.MkdirTemp(r.dir, s.name)
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(dir)
	port, err := process.ReservePort()
	if err != nil {
		return result{}, err
	}
	defer port.Release()

	t := &trial{load: &load, brokerAddr: port.Addr(), verifier: newVerifier(&load, !s.isPeer())}
	if t.broker, err = startBroker(dir, port, s.isPeer()); err != nil {
		return result{}, err
	}
	defer t.broker.Kill()
	server := httptest.NewServer(t.endpoint.handler())
	defer server.Close()

	values := &settings{
		Job: load.job, Broker: "tcp://" + port.Addr(), Endpoint: server.URL,
		MQTT311: r.mqtt311, OnDisk: s.onDisk, HotAbove: hotAbove, HotEvents: hotEvents,
	}
	defer values.releasePorts()
	cmd := pinned(r.core, s.binary, s.args)
	cmd.Dir = filepath.Join(dir, "subject")
	// The caller's GOGC, proxies and the like must not tune one subject or another.
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH")}
	if err := s.install(cmd.Dir, values); err != nil {
		return result{}, err
	}
	if t.subject, err = process.Start(cmd, filepath.Join(dir, "subject.log")); err != nil {
		return result{}, err
	}
	defer t.subject.Kill()

	res, err := t.run(ctx)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\nthe end of its log:\n%s", err, t.subject.LogTail())
	}
	return res, err
}

func startBroker(dir string, port process.Port, unlimitedWindow bool) (*process.Process, error) {
	// No subject may lose a message because the publisher is ahead of it.
	config := []string{"max_queued_messages 0", "log_type information", "log_type subscribe", "log_type error"}
	if unlimitedWindow {
		config = append(config, "max_inflight_messages 0")
	}
	cmd, err := servers.MosquittoCommand(dir, port, config...)
	if err != nil {
		return nil, err
	}
	broker, err := process.Start(cmd, filepath.Join(dir, "mosquitto.log"))
	if err != nil {
		return nil, err
	}
	return broker, broker.AwaitListening(port.Addr())
}

func (t *trial) run(ctx context.Context) (result, error) {
	if err := t.awaitSubscription(ctx); err != nil {
		return result{}, err
	}
	before, err := usageOf(t.subject.PID())
	if err != nil {
		return result{}, err
	}
	t.load.start = time.Now()
	if err := t.load.publish(ctx, t.brokerAddr); err != nil {
		return result{}, fmt.Errorf("publish: %w", err)
	}
	after, err := t.awaitDelivery(ctx)
	if err != nil {
		return result{}, err
	}
	_, last := t.endpoint.progress()
	res := result{
		tally:     t.verifier.tally(),
		published: t.load.messages,
		elapsed:   last.Sub(t.load.start),
		usage:     usage{after.cpu - before.cpu, after.diskBytes - before.diskBytes, after.peakRSS},
		broker:    brokerVersion.FindString(t.broker.Log()),
	}
	if res.delivered == 0 {
		return res, fmt.Errorf("nothing right was delivered, and %d events were wrong. %s", res.wrong, res.firstWrong)
	}
	return res, nil
}

func (t *trial) awaitSubscription(ctx context.Context) error {
	deadline := time.Now().Add(startTimeout)
	for !strings.Contains(t.broker.Log(), " 1 bench/+\n") {
		if time.Now().After(deadline) {
			return errors.New("the subject did not subscribe to bench/+ at QoS 1")
		}
		if err := t.pause(ctx, pollInterval); err != nil {
			return err
		}
	}
	return t.pause(ctx, settleTime)
}

// awaitDelivery verifies points until every event is accounted for, or no more come.
// It returns the subject's usage just after the last of them.
func (t *trial) awaitDelivery(ctx context.Context) (usage, error) {
	var used usage
	seen, lastNews := -1, time.Now()
	for {
		if err := t.pause(ctx, pollInterval); err != nil {
			return used, err
		}
		lines, _ := t.endpoint.progress()
		if lines == seen {
			if time.Since(lastNews) > stallTimeout {
				return used, t.verify()
			}
			continue
		}
		var err error
		if used, err = usageOf(t.subject.PID()); err != nil {
			return used, err
		}
		// Parsing takes the broker's core, so it waits until the run may be over.
		if t.load.job == window || lines >= t.load.messages {
			if err := t.verify(); err != nil {
				return used, err
			}
			if total := t.verifier.tally(); total.delivered+total.wrong >= t.load.messages {
				return used, nil
			}
		}
		seen, lastNews = lines, time.Now()
	}
}

func (t *trial) verify() error {
	for _, w := range t.endpoint.take() {
		if err := w.each(t.verifier.add); err != nil {
			return err
		}
	}
	return nil
}

// pause sleeps, and fails if the run cannot go on.
func (t *trial) pause(ctx context.Context, d time.Duration) error {
	time.Sleep(d)
	switch {
	case !t.subject.Running():
		return errors.New("the subject exited")
	case !t.broker.Running():
		return fmt.Errorf("the broker exited:\n%s", t.broker.LogTail())
	}
	return ctx.Err()
}

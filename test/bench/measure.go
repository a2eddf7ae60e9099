//go:build linux

package main

import (
	"cmp"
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
	stallTimeout             = 20 * time.Second
	idleSettleTime, idleTime = 2 * time.Second, 10 * time.Second
	// slowMessages keeps the run of a peer with its disk buffer short.
	slowMessages = 30_000
)

var brokerVersion = regexp.MustCompile(`mosquitto version (\S+)`)

// A rig is what all runs have in common.
type rig struct {
	dir  string
	core int
}

// A trial is one run: a new broker, endpoint and subject.
type trial struct {
	dir        string
	load       *workload
	settings   settings
	brokerAddr string
	broker     *process.Process
	subject    *process.Process
	endpoint   endpoint
	verifier   verifier
}

func (r rig) measure(ctx context.Context, s subject, j job) (res result, err error) {
	if s.onDisk {
		j.messages = min(j.messages, slowMessages)
	}
	t := &trial{load: newWorkload(j), settings: settings{
		Task: j.task, MQTT311: j.mqtt311, OnDisk: s.onDisk, HotAbove: hotAbove, HotEvents: hotEvents, HighAbove: highAbove, Rules: ruleCount,
	}}
	defer t.settings.releasePorts()
	t.verifier = newVerifier(t.load, !s.isPeer())
	if t.dir, err = os.MkdirTemp(r.dir, s.name); err != nil {
		return res, err
	}
	defer os.RemoveAll(t.dir)
	if err := t.startBroker(s.isPeer()); err != nil {
		return res, err
	}
	defer t.broker.Kill()
	server := httptest.NewServer(t.endpoint.handler())
	defer server.Close()
	if t.settings.Endpoint = server.URL; j.task == alarm {
		stop, err := t.endpoint.subscribe(t.settings.Broker)
		if err != nil {
			return res, err
		}
		defer stop()
	}
	if err := t.startSubject(ctx, s, r.core); err != nil {
		return res, err
	}
	defer t.subject.Kill()
	if res, err = t.run(ctx); err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\nthe end of its log:\n%s", err, t.subject.LogTail())
	}
	return res, err
}

func (t *trial) startBroker(unlimitedWindow bool) error {
	port, err := t.settings.reserve()
	if err != nil {
		return err
	}
	t.brokerAddr, t.settings.Broker = port.Addr(), "tcp://"+port.Addr()
	// No subject may lose a message because the publisher is ahead of it.
	config := []string{"max_queued_messages 0", "log_type information", "log_type subscribe", "log_type error"}
	if unlimitedWindow {
		config = append(config, "max_inflight_messages 0")
	}
	if t.load.tls {
		secure, err := t.settings.reserve()
		if err := errors.Join(err, servers.WriteCertificate(t.dir)); err != nil {
			return err
		}
		t.settings.Broker, t.settings.Authority = "ssl://"+secure.Addr(), filepath.Join(t.dir, "cert.pem")
		config = append(config, fmt.Sprintf("listener %d 127.0.0.1", secure.Number), "certfile "+t.settings.Authority, "keyfile "+filepath.Join(t.dir, "key.pem"))
	}
	cmd, err := servers.MosquittoCommand(t.dir, port, config...)
	if err != nil {
		return err
	}
	if t.broker, err = process.Start(cmd, filepath.Join(t.dir, "mosquitto.log")); err != nil {
		return err
	}
	return t.broker.AwaitListening(t.brokerAddr)
}

func (t *trial) startSubject(ctx context.Context, s subject, core int) (err error) {
	cmd := pinned(core, s.binary, s.args)
	cmd.Dir = filepath.Join(t.dir, "subject")
	// The caller's GOGC, proxies and the like must not tune one subject or another.
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH")}
	if err := s.install(cmd.Dir, &t.settings); err != nil {
		return err
	}
	if t.load.waiting {
		if err := t.load.publish(ctx, t.brokerAddr); err != nil {
			return err
		}
	}
	t.subject, err = process.Start(cmd, filepath.Join(t.dir, "subject.log"))
	return err
}

func (t *trial) run(ctx context.Context) (res result, err error) {
	var before process.Usage
	if !t.load.waiting {
		if err := t.awaitSubscription(ctx); err != nil {
			return res, err
		}
		if before, err = t.subject.Usage(); err != nil {
			return res, err
		}
		if err := t.load.publish(ctx, t.brokerAddr); err != nil {
			return res, fmt.Errorf("publish: %w", err)
		}
	}
	after, err := t.awaitDelivery(ctx)
	if err != nil {
		return res, err
	}
	_, last := t.endpoint.progress()
	res = result{
		tally: t.verifier.tally(), Usage: after.Since(before), published: t.load.messages,
		elapsed: last.Sub(t.load.start), broker: brokerVersion.FindString(t.broker.Log()),
	}
	if res.delivered == 0 {
		return res, fmt.Errorf("nothing right was delivered, and %d events were wrong. %s", res.wrong, res.firstWrong)
	}
	if t.load.waiting {
		res.idleShare, err = t.watchIdle(ctx)
	}
	return res, err
}

// watchIdle returns the share of a core that the subject takes while nothing is published.
func (t *trial) watchIdle(ctx context.Context) (float64, error) {
	settleErr := t.pause(ctx, idleSettleTime)
	before, beforeErr := t.subject.Usage()
	pauseErr := t.pause(ctx, idleTime)
	after, afterErr := t.subject.Usage()
	return after.Since(before).CPU.Seconds() / idleTime.Seconds(), cmp.Or(settleErr, beforeErr, pauseErr, afterErr)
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
func (t *trial) awaitDelivery(ctx context.Context) (process.Usage, error) {
	var used process.Usage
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
		if used, err = t.subject.Usage(); err != nil {
			return used, err
		}
		// Parsing takes the broker's core, so it waits until the run may be over.
		if t.load.task != forward && t.load.task != trend || lines >= t.load.messages {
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

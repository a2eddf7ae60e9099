package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gateway/connectors/mqtt"
	"gateway/internal/engine"
	"gateway/internal/health"
	"gateway/internal/remote"
)

// These keep a status small.
const (
	mostListed     = 10
	longestWarning = 300
)

func (a *Agent) presence(s *setup, online bool) remote.Presence {
	presence := remote.Presence{Name: string(s.Name), Online: online, Version: a.Version, Groups: []string{}}
	for _, group := range s.Groups {
		presence.Groups = append(presence.Groups, string(group))
	}
	return presence
}

func (a *Agent) status(session *session, online bool) remote.Status {
	m, s := a.recall(), session.setup
	status := remote.Status{
		Presence: a.presence(s, online), Running: a.running(m.Bundle), Sequence: m.Sequence, Change: m.Change, Update: m.Update,
		Drift: append([]string{}, session.told.Drift...), Warnings: []health.Warning{},
	}
	for _, key := range s.keys {
		status.Keys = append(status.Keys, key.String())
	}
	// Files that are just being replaced have not drifted.
	if a.changing.TryLock() {
		drift := a.drift()
		a.changing.Unlock()
		status.Drift = append([]string{}, drift[:min(len(drift), mostListed)]...)
	}
	now, err := a.engineStatus(session.Alive())
	if errors.Is(err, engine.ErrStopped) {
		status.Backlog, now.Warnings = session.told.Backlog, session.told.Warnings
	} else if err != nil {
		now.Warnings = []health.Warning{{Part: "gateway", Code: "not running", Text: "nothing is being collected: " + err.Error()}}
	}
	for _, warning := range now.Warnings {
		if warning.Code != "drift" && len(status.Warnings) < mostListed {
			warning.Text, warning.Since = shorten(a.redact(warning.Text), longestWarning), warning.Since.UTC()
			status.Warnings = append(status.Warnings, warning)
		}
	}
	for _, sink := range now.Sinks {
		status.Backlog += sink.Backlog
	}
	status.Healthy = len(status.Warnings) == 0
	return status
}

// gist leaves out what changes all the time, since a box's line may be metered.
func gist(status remote.Status) remote.Status {
	status.Backlog, status.Warnings = 0, slices.Clone(status.Warnings)
	for i := range status.Warnings {
		status.Warnings[i].Text = ""
	}
	return status
}

// statusMessage gives up warnings until the message fits a broker's limit, if that is above 0.
func statusMessage(status remote.Status, limit int) mqtt.Message {
	const header = 16
	for {
		m := remote.Retained(remote.Target(status.Name).Topic(remote.StatusTopic), status)
		if limit == 0 || len(m.Topic)+len(m.Payload)+header <= limit || len(status.Warnings) == 0 {
			return m
		}
		status.Warnings = status.Warnings[:len(status.Warnings)-1]
	}
}

func (a *Agent) engineStatus(ctx context.Context) (engine.Status, error) {
	e, err := a.Engine()
	if e == nil {
		return engine.Status{}, err
	}
	return e.Status(ctx)
}

// drift lists the files of the box's bundle that differ from it, on disk or as they run.
func (a *Agent) drift() []string {
	m := a.recall()
	installed := m.Bundle
	if m.Trial != nil {
		installed = m.Trial.Bundle
	}
	drift := a.folder.differing(installed.Files)
	if a.runsOtherThan(installed) && !slices.Contains(drift, remote.ConfigFile) {
		drift = append(drift, remote.ConfigFile)
	}
	return drift
}

func (a *Agent) runsOtherThan(b bundle) bool {
	running := a.Store.Running().Hash
	return b.Files != nil && running != "" && running != b.Files[remote.ConfigFile]
}

func driftWarning(drift []string) error {
	if len(drift) == 0 {
		return nil
	}
	return fmt.Errorf("changed on this box since the last bundle, and the next one will replace it: %s", shorten(strings.Join(drift, ", "), longestWarning))
}

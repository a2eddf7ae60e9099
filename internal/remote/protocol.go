// Package remote is the protocol by which an operator changes boxes through their broker,
// as docs/remote-protocol.md gives it. Its two ends are the packages agent and operator.
package remote

import (
	"fmt"
	"strings"
	"time"

	"gateway/config"
	"gateway/internal/health"
)

// Target is a box's name, or "group/" and a group's.
type Target string

const groupPrefix = "group/"

// Group returns the target of a group.
func Group(name string) Target { return Target(groupPrefix + name) }

// Group returns the group's name, if the target is one.
func (t Target) Group() (name string, is bool) { return strings.CutPrefix(string(t), groupPrefix) }

// Check refuses what cannot stand in a topic.
func (t Target) Check() error {
	name, isGroup := t.Group()
	if !isGroup && name+"/" == groupPrefix {
		return fmt.Errorf("a box cannot be called %q, since groups have those topics", name)
	}
	return new(config.Name).UnmarshalText([]byte(name))
}

// Topic returns one of the target's topics.
func (t Target) Topic(levels ...string) string {
	return "gateway/" + string(t) + "/" + strings.Join(levels, "/")
}

// A target's topics. The first two are the kinds of order.
const (
	Desired      = "desired"
	Update       = "update"
	ChunksTopic  = "chunks"
	HistoryTopic = "history"
	ResultTopic  = "result"
	StatusTopic  = "status"
)

// SplitTopic undoes Target.Topic, and returns the first level after the target.
func SplitTopic(topic string) (target Target, level string) {
	rest, isGroup := strings.CutPrefix(strings.TrimPrefix(topic, "gateway/"), groupPrefix)
	name, rest, _ := strings.Cut(rest, "/")
	level, _, _ = strings.Cut(rest, "/")
	if isGroup {
		return Group(name), level
	}
	return Target(name), level
}

// Outcome is what has become of an order.
type Outcome string

// The outcomes. More follows the first three.
const (
	Incomplete Outcome = "incomplete"
	Installing Outcome = "installing"
	OnTrial    Outcome = "on trial"
	Applied    Outcome = "applied"
	Refused    Outcome = "refused"
	Failed     Outcome = "failed"
	RolledBack Outcome = "rolled back"
)

// Final reports whether the box is done with the order.
func (o Outcome) Final() bool { return o == Applied || o == Refused || o == Failed || o == RolledBack }

// Result is a box's answer to an order.
type Result struct {
	// ID is the order's, and Kind is Desired or Update.
	ID       string    `json:"id"`
	Kind     string    `json:"kind"`
	Sequence int64     `json:"sequence"`
	Outcome  Outcome   `json:"outcome"`
	Reason   string    `json:"reason,omitempty"`
	Signer   string    `json:"signer,omitempty"`
	Time     time.Time `json:"time"`
	// Running is what the box ran when it said so.
	Running Running `json:"running"`
}

// Running says which configuration a box runs.
type Running struct {
	// Bundle is the sequence of the last bundle that passed its trial, and From is whom that was for.
	Bundle     int64  `json:"bundle,omitempty"`
	From       Target `json:"from,omitempty"`
	ConfigHash string `json:"config_hash,omitempty"`
}

// Presence is the part of a Status that is also the box's last will.
type Presence struct {
	Name    string   `json:"name"`
	Online  bool     `json:"online"`
	Version string   `json:"version"`
	Groups  []string `json:"groups"`
}

// Status is how a box is doing.
type Status struct {
	Presence
	Running
	// Sequence is the highest of any bundle that the box has tried.
	Sequence int64 `json:"sequence"`
	// Drift lists the bundle's files that were changed on the box since.
	Drift    []string         `json:"drift"`
	Healthy  bool             `json:"healthy"`
	Warnings []health.Warning `json:"warnings"`
	Backlog  uint64           `json:"backlog"`
	Keys     []string         `json:"keys"`
	// Change and Update are the results of the last orders that the box took on.
	Change *Result `json:"change,omitempty"`
	Update *Result `json:"update,omitempty"`
}

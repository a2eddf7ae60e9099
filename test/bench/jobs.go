//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A task is what a subject is set up to do with the messages.
type task string

const (
	forward task = "forward"
	trend   task = "trend"
	window  task = "window"
	rules   task = "rules"
	alarm   task = "alarm"
)

// The tasks' settings.
const (
	hotAbove  = 70
	hotEvents = 10
	// One temperature in ten is above highAbove.
	highAbove = 87.5
	ruleCount = 300
)

// A job is a task under a load.
type job struct {
	name     string
	task     task
	messages int
	rate     int // a second; 0 is unpaced
	machines int
	fields   int
	shuffle  bool
	// mqtt311 and tls are how the gateway connects.
	mqtt311, tls bool
	// waiting publishes before the subject starts, and then watches it idle.
	waiting bool
}

var usual = job{messages: 300_000, machines: 100, fields: basicFields}

var knownJobs = []job{
	{name: "forward", task: forward},
	{name: "trend", task: trend},
	{name: "forward-wide", task: forward, messages: 100_000, fields: 30, shuffle: true},
	{name: "trend-wide", task: trend, messages: 100_000, fields: 30, shuffle: true},
	{name: "forward-keys", task: forward, machines: 10_000},
	{name: "trend-keys", task: trend, machines: 10_000},
	{name: "window", task: window, messages: 100_000, rate: 10_000},
	{name: "paced", task: forward, messages: 100_000, rate: 10_000},
	{name: "tls", task: forward, tls: true},
	{name: "mqtt311", task: forward, messages: 50_000, mqtt311: true},
	{name: "rules", task: rules, messages: 5000, rate: 500},
	{name: "alarm", task: alarm, messages: 10_000, rate: 1000},
	{name: "start", task: forward, messages: 1, waiting: true},
}

// or takes from another job the load that this one leaves open.
func (j job) or(other job) job {
	j.name, j.task = cmp.Or(j.name, other.name), cmp.Or(j.task, other.task)
	j.messages, j.rate = cmp.Or(j.messages, other.messages), cmp.Or(j.rate, other.rate)
	j.machines, j.fields = cmp.Or(j.machines, other.machines), cmp.Or(j.fields, other.fields)
	j.shuffle, j.mqtt311 = j.shuffle || other.shuffle, j.mqtt311 || other.mqtt311
	j.tls, j.waiting = j.tls || other.tls, j.waiting || other.waiting
	return j
}

// isFor reports whether there are settings for a subject. One that takes its
// time for each message is spared all but the first job.
func (j job) isFor(s subject) bool {
	if s.onDisk {
		return j.name == knownJobs[0].name
	}
	return !s.isPeer() || j.task != rules && j.task != alarm && !j.tls && !j.mqtt311
}

func jobNames() string {
	var names []string
	for _, j := range knownJobs {
		names = append(names, j.name)
	}
	return strings.Join(names, ",")
}

func chooseJobs(list string, changes job) ([]job, error) {
	var chosen []job
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(knownJobs, func(j job) bool { return j.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown job %q: choose from %s", name, jobNames())
		}
		chosen = append(chosen, changes.or(knownJobs[i]).or(usual))
	}
	return chosen, nil
}

package mqtt

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"gateway/internal/codec"
)

// What needs a broker is tested in test/daemon.

func TestFiltersNeverOverlap(t *testing.T) {
	for patterns, want := range map[string]string{
		"a/{x}/t b/#":         "[a/+/t b/#]",
		"a/1 a/+ a/# a":       "[a/#]",
		"a/{x} a/{y}":         "[a/+]",
		"a/+ a/+/b":           "[a/+ a/+/b]",
		"# $SYS/load":         "[# $SYS/load]",
		"+/status line/#":     `add "+/#"`,
		"a/+/c a/b/+":         `add "a/+/+"`,
		"a/+/c a/b/+ a/+/+":   "[a/+/+]",
		"$share/g/a/+ b/{id}": "[$share/g/a/+ b/+]",
	} {
		if got := fmt.Sprint(filtersOf(strings.Fields(patterns))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", patterns, got, want)
		}
	}
}

func TestReceiptsLastUntilTheBrokerHasTheAcknowledgement(t *testing.T) {
	r := receipts{earlier: map[uint16]receipt{}, present: []receipt{{1, 65535, 7}, {2, 1, 7}, {3, 2, 7}, {4, 3, 7}}}
	if ids := fmt.Sprint(r.acknowledge(2), r.acknowledge(2)); ids != "[65535 1] []" {
		t.Errorf("acknowledged %s", ids)
	}
	r.confirm(1)
	var stored codec.Writer
	r.save(&stored, 3)
	restarted := receipts{earlier: map[uint16]receipt{}}
	restarted.load(codec.NewReader(stored.Data))
	got := fmt.Sprint(restarted.isRedelivery(65535, 7), restarted.isRedelivery(1, 7), restarted.isRedelivery(2, 7), restarted.isRedelivery(2, 8), restarted.isRedelivery(3, 7))
	if got != "false true true false false" {
		t.Errorf("confirmed, acknowledged, committed, other content, not committed: %s", got)
	}
}

// fill lets count messages arrive on an empty window, and returns what the last one asked for.
func fill(w *window, count int) (patience string, commit bool) {
	w.open = 0
	for range count {
		wait, asked := w.arrived()
		patience, commit = wait.String(), asked
	}
	return patience, commit
}

func TestASmallWindowIsLearnedAndNotWaitedOn(t *testing.T) {
	var w window
	for range sureAfter {
		if patience, commit := fill(&w, 20); !commit || patience == "0s" {
			t.Fatalf("while unsure: %s, %v", patience, commit)
		}
		w.learn(true)
	}
	if _, commit := fill(&w, 19); commit {
		t.Error("a commit below the window")
	}
	if patience, commit := fill(&w, 20); !commit || patience != "0s" {
		t.Errorf("once sure: %s, %v", patience, commit)
	}
	if patience, _ := fill(&w, 21); patience == "0s" {
		t.Error("still sure, though the window is larger")
	}
}

func TestBurstsAreNotTakenForAWindow(t *testing.T) {
	var w window
	for range 12 {
		fill(&w, 100)
		w.learn(false)
	}
	if patience, _ := fill(&w, 100); patience != mostPatience.String() {
		t.Errorf("patience is %s", patience)
	}
}

func TestAPanicOnTheLibrarysGoroutineEndsOnlyTheConnection(t *testing.T) {
	ours, brokers := net.Pipe()
	defer ours.Close()
	go func() { _, _ = brokers.Write([]byte{publishType, 3, 0, 1, 'a'}) }()
	ctx, fail := context.WithCancelCause(t.Context())
	w := newWire(ours, nil, login{receive: func(inbound) { panic("a fault") }}, time.Minute, fail)
	w.level.Store(level311)
	if _, err := w.Read(make([]byte, 1)); err == nil || !strings.Contains(fmt.Sprint(context.Cause(ctx)), "a fault, in gateway/connectors/mqtt.TestAPanic") {
		t.Errorf("reading gives %v, and the connection has ended for %v", err, context.Cause(ctx))
	}
}

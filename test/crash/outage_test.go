//go:build linux

package crash

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gateway/internal/ledger"
	"gateway/test/servers"
)

func TestSinkThatIsDownAtTheStart(t *testing.T) {
	t.Parallel()
	db := servers.NewInfluxDB(t)
	r := newRigBefore(t, nil, edit(forwarding, "SINK", db.URL))
	r.db = db
	r.startSubscribed()
	r.send(1000, 0)
	r.awaitReceived()
	contains(t, r.awaitWarning("down"), "connection refused")
	r.Kill()
	r.Start()
	db.Start()
	r.expectAllStored()
}

func TestBrokerSettingsOfTheManualKeepALongQueue(t *testing.T) {
	t.Parallel()
	var sink collector
	_, settings, _ := strings.Cut(manualPage(t, "guarantees.md"), "```text\n")
	settings, _, _ = strings.Cut(settings, "```")
	r := &rig{t: t, broker: servers.StartMosquitto(t, settings, "log_type subscribe"), front: servers.StartFront(t, &sink)}
	r.Gateway = servers.NewGateway(t, r.expand(forwarding))
	r.startSubscribed()
	r.Stop()
	r.send(3000, 0)
	r.broker.Stop()
	r.broker.Start()
	r.Start()
	r.expectAllCollected(&sink)
}

// The readings are those of half an hour at ten a second.
func TestSinkThatNeverAnswers(t *testing.T) {
	t.Parallel()
	r := newRig(t, edit(forwarding, "database: plant", "database: plant, timeout: 2s"))
	var requests atomic.Int32
	r.front.Fail(func(w http.ResponseWriter, request *http.Request, body []byte, pass func(http.ResponseWriter)) {
		if len(body) == 0 {
			pass(w)
			return
		}
		requests.Add(1)
		servers.NeverAnswer(w, request, body, pass)
	})
	r.startSubscribed()
	for round := range int32(3) {
		r.send(6000, 0)
		r.awaitReceived()
		servers.Eventually(t, func() error { return expect(requests.Load() > round, "no request has timed out") })
	}
	contains(t, r.awaitWarning("down"), "did not answer in time")
	r.sinkUp()
	r.expectAllStored()
}

func TestMissingDatabaseAndWrongTokenKeepTheData(t *testing.T) {
	t.Parallel()
	r := newRig(t, edit(forwarding, "database: plant", "database: plnat"))
	r.startSubscribed()
	r.send(100, 0)
	r.awaitReceived()
	contains(t, r.awaitWarning("down"), "database not found")
	r.front.Fail(servers.Answer(http.StatusUnauthorized))
	r.reload(forwarding)
	r.await(func(s status) error {
		return expect(strings.Contains(s.warning("down"), "401"), "the token is not blamed")
	})
	r.sinkUp()
	r.expectAllStored()
}

func TestRetryAfterIsHeeded(t *testing.T) {
	t.Parallel()
	r := newRigBefore(t, &collector{}, forwarding)
	r.startSubscribed()
	asked := make(chan time.Time, 100)
	r.front.Fail(func(w http.ResponseWriter, _ *http.Request, body []byte, pass func(http.ResponseWriter)) {
		if len(body) == 0 {
			pass(w)
			return
		}
		asked <- time.Now()
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r.send(1, 0)
	servers.Eventually(t, func() error { return expect(len(asked) > 1, "it has not tried again") })
	if first, second := <-asked, <-asked; second.Sub(first) < 2*time.Second {
		t.Errorf("it tried again after %v", second.Sub(first))
	}
}

func TestRefusedPointIsKeptAndCanBeSentAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, forwarding)
	r.db.Query(`ALTER RETENTION POLICY autogen ON plant DURATION 2600w`)
	r.startSubscribed()
	r.send(50, 0)
	r.publish("plant/press", `{"ts":"1972-01-01T00:00:00Z","old":1}`)
	r.send(50, 0)
	r.sent++
	if s := r.awaitDrained(); len(r.stored()) != 100 || s.sink(ledger.Rejected) != 1 {
		t.Fatalf("%d are stored: %+v", len(r.stored()), s)
	}
	r.Stop()
	r.Start()
	r.status()
	contains(t, r.ask("rejects"), `"old":1`)

	r.db.Query(`ALTER RETENTION POLICY autogen ON plant DURATION INF`)
	r.ask("resend", "history")
	r.awaitNoBacklog()
	if rows := r.db.Query("SELECT old FROM readings"); len(rows) != 1 || rows[0]["time"] != "1972-01-01T00:00:00Z" || len(r.Rejects()) > 0 {
		t.Errorf("stored: %v; rejects: %v", rows, r.Rejects())
	}
}

func TestReadingsThatOverwriteEachOtherAreNoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t, forwarding)
	r.startSubscribed()
	r.publish("plant/press", `{"ts":1772323200000,"force":1}`)
	r.publish("plant/press", `{"ts":1772323200000,"force":2}`)
	contains(t, r.awaitWarning("overwriting"), "replaced the earlier 1")
	contains(t, r.ask("status"), "1 set aside: overwritten")
}

func TestDeadSinkDelaysNoOther(t *testing.T) {
	t.Parallel()
	var sink collector
	r := newRigBefore(t, &sink, edit(forwarding, "to: [history]", "to: [history, dead]")+
		"  dead: {type: influxdb, url: \"http://"+servers.FreeAddr(t)+"\", database: plant}\n")
	r.startSubscribed()
	r.send(2000, 0)
	r.await(func(s status) error {
		return expect(s.sink(ledger.Delivered) == r.sent && int(s.Sinks[1].Backlog) == r.sent, "not all are delivered to one, and kept for the other")
	})
}

func TestRemovedSinkKeepsItsBacklogUntilItIsDiscarded(t *testing.T) {
	t.Parallel()
	var sink collector
	renamed := edit(forwarding, "history", "archive")
	r := newRigBefore(t, &sink, forwarding)
	orphan := func(count int) {
		r.sinkDown()
		r.send(count, 0)
		r.awaitReceived()
		r.reload(renamed)
		r.sinkUp()
	}
	r.startSubscribed()
	orphan(100)
	r.Kill()
	r.Start()
	contains(t, r.awaitWarning("sink removed"), "100 for history")
	r.reload(forwarding)
	r.awaitDrained()

	orphan(30)
	contains(t, r.ask("discard", "history"), "30")
	r.reload(forwarding)
	if s, got := r.awaitDrained(), numbersIn(sink.take()...); s.Sinks[0].Counts["lost: discarded"] != 30 || !slices.Equal(got, span(0, 100)) || s.warning("sink removed") != "" {
		t.Errorf("delivered %v: %+v", got, s)
	}
}

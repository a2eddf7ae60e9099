//go:build linux

package crash

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"gateway/test/servers"
)

// Go asks the kernel for the time, past any library. Under QEMU that question goes through one.
func TestBoxThatBootsIn1970(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("this test knows only the name of the emulator for x86-64")
	}
	r := newRig(t, edit(forwarding, ", time: ts", "", "to: [history]}", `to: [history]}
  pairs: {from: line, steps: [{window: {events: 2, select: {sum: sum(seq)}}}], to: [history]}`))
	offset := r.WriteFile("offset", fmt.Sprint(-time.Now().Unix()+60))
	r.Env = []string{"FAKETIME_TIMESTAMP_FILE=" + offset, "FAKETIME_NO_CACHE=1"}
	r.Under = []string{"env", "LD_PRELOAD=" + servers.Library(t, "faketime/libfaketimeMT.so.1", "faketime"), "FAKETIME_DONT_FAKE_MONOTONIC=1", servers.Tool(t, "qemu-x86_64", "qemu-user")}
	r.startSubscribed()
	r.awaitWarning("clock not set")
	before := time.Now()
	r.send(4, 0)
	if s := r.awaitReceived(); s.Pipelines[1].Emitted != 2 {
		t.Errorf("the rule has not run: %+v", s)
	}
	after := time.Now()
	if rows := r.db.Query("SELECT * FROM readings, pairs"); len(rows) > 0 {
		t.Errorf("stored before the time was known: %v", rows)
	}

	r.WriteFile("offset", "+0")
	if s := r.awaitDrained(); s.warning("clock not set") != "" {
		t.Errorf("the warning stays: %+v", s)
	}
	rows := r.db.Query("SELECT * FROM readings, pairs")
	for _, row := range rows {
		if at, _ := time.Parse(time.RFC3339Nano, row["time"].(string)); at.Before(before.Add(-time.Second)) || at.After(after.Add(time.Second)) || row["time_estimated"] != nil {
			t.Errorf("%v was read between %v and %v", row, before, after)
		}
	}
	if len(rows) != 6 {
		t.Errorf("stored: %v", rows)
	}
}

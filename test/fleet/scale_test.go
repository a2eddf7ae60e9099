package fleet

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/remote"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

var boxCount = flag.Int("boxes", 0, "measure pushes to this many gateways")

func TestPushToManyGateways(t *testing.T) {
	if *boxCount == 0 {
		t.Skip("give -boxes 200 to measure")
	}
	f := atDesk(t, servers.StartMosquitto(t))
	boxes := make([]*box, *boxCount)
	for i := range boxes {
		boxes[i] = f.newBox(fmt.Sprint("press-", i), fmt.Sprintf("variables: {LINE: %d}", i))
		boxes[i].Start()
	}
	// The kernel counts a process's user and system time in hundredths of a second.
	cpu := func() (total time.Duration) {
		for _, b := range boxes {
			for _, field := range strings.Fields(read(t, fmt.Sprintf("/proc/%d/stat", b.PID())))[13:15] {
				ticks, err := strconv.Atoi(field)
				check(t, err)
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
		return total
	}
	servers.Eventually(t, func() error {
		if online := strings.Count(f.succeeds("status"), "healthy"); online < *boxCount {
			return fmt.Errorf("%d boxes are online", online)
		}
		return nil
	})
	large := make([]byte, 1e6)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	measure := func(what, mark string, withLarge bool) {
		bundle := f.relay(mark)
		if withLarge {
			bundle["large.bin"] = string(large)
		}
		args, spent, began := f.push(bundle, "--trial", "1s"), cpu(), time.Now()
		contains(t, f.succeeds(args...), fmt.Sprintf("Done: %d applied.", *boxCount))
		t.Logf("%s: %.1fs until all %d had confirmed, with a trial of 1s; %v of CPU for each",
			what, time.Since(began).Seconds(), len(boxes), ((cpu() - spent) / time.Duration(len(boxes))).Round(time.Millisecond))
	}
	measure("a first configuration", "${LINE}", false)
	measure("a changed rule and a new file of 1 MB", "${LINE} + 1", true)
	measure("a changed rule beside that file", "${LINE} + 2", true)
}

// Mosquitto queues only 1,000 messages for a client by default.
func TestStatusListsThousandsOfBoxes(t *testing.T) {
	t.Parallel()
	const count = 3000
	f := atDesk(t, servers.StartMosquitto(t))
	p, err := publisher.Dial(f.broker.Addr)
	check(t, err)
	for i := range count {
		box := remote.Target(fmt.Sprint("press-", i))
		status := remote.Retained(box.Topic(remote.StatusTopic), remote.Status{Presence: remote.Presence{Online: true}, Healthy: true})
		result := remote.Retained(box.Topic(remote.ResultTopic), remote.Result{Outcome: remote.Applied})
		check(t, errors.Join(p.SendRetained(status.Topic, status.Payload), p.SendRetained(result.Topic, result.Payload)))
	}
	check(t, p.Close())
	output := f.succeeds("status")
	expect(t, "statuses and results", []int{strings.Count(output, "healthy"), strings.Count(output, "applied")}, []int{count, count})
}

package browser

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

func TestWhatALiveViewCosts(t *testing.T) {
	if !*measure {
		t.Skip("run it with -measure")
	}
	const perSecond, rounds, windows, length = 20_000, 4, 4, 2 * time.Second
	broker := servers.StartMosquitto(t, "max_queued_messages 0")
	g := startBox(t, anyPort+fmt.Sprintf(`sources: {line: {type: mqtt, url: %q, topics: ["plant/{machine}"]}}
pipelines: {hot: {from: line, steps: [{trend: {when: temperature > 75, events: 10, by: machine}}]}}
`, broker.URL))
	keepSending(t, broker, 10*time.Millisecond, func(p *publisher.Publisher, round int) (err error) {
		for i := 0; i < perSecond/100 && err == nil; i++ {
			err = p.Send(fmt.Sprint("plant/press-", i%5), fmt.Appendf(nil, `{"temperature": %d.5, "pressure": %d, "mass_flow": 0.55}`, 60+round%40, 150+i))
		}
		return err
	})
	b := g.open()
	stall := func() (end func()) {
		// It asks for more than the socket's buffers hold, and reads nothing.
		conn, err := net.Dial("tcp", g.client.Address)
		check(t, err)
		_, err = fmt.Fprint(conn, strings.Repeat(fmt.Sprintf("GET /api/events/hot HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", g.client.Token), 100))
		check(t, err)
		return func() { conn.Close() }
	}
	states := []string{"closed", "open", "stalled"}
	// Each cost is microseconds for an event, in a window in which the load came evenly.
	costs := map[string][]float64{}
	for range rounds {
		for _, state := range states {
			end := func() {}
			if b.goTo(g.url + "/healthz"); state == "open" {
				b.goTo(g.url + "/#/live/hot")
				b.see(".trace", "")
			} else if state == "stalled" {
				end = stall()
			}
			time.Sleep(2 * time.Second)
			for range windows {
				usedBefore, takenBefore := g.work()
				time.Sleep(length)
				used, taken := g.work()
				if events := float64(taken - takenBefore); math.Abs(events/length.Seconds()/perSecond-1) < 0.1 {
					costs[state] = append(costs[state], float64((used-usedBefore).Microseconds())/events)
				}
			}
			end()
		}
	}
	median := func(state string) float64 {
		if len(costs[state]) < windows {
			t.Fatalf("with the page %s, only %d windows had %d events a second", state, len(costs[state]), perSecond)
		}
		return slices.Sorted(slices.Values(costs[state]))[len(costs[state])/2]
	}
	for _, state := range states {
		added := median(state)/median("closed") - 1
		t.Logf("%-7s %.2f µs of CPU an event, %+.1f%%, in %d of %d windows", state, median(state), 100*added, len(costs[state]), rounds*windows)
		if added > 0.1 {
			t.Errorf("a page that is %s adds more than a tenth", state)
		}
	}
}

// work returns the gateway's CPU time, and how many events it has taken in.
func (g *box) work() (time.Duration, uint64) {
	status, err := g.client.Status(g.t.Context())
	check(g.t, err)
	return g.Usage().CPU, status.Sources[0].Counts["emitted"]
}

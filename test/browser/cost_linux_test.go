package browser

import (
	"flag"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

var measure = flag.Bool("measure", false, "measure what a live view costs, which takes two minutes")

func TestWhatALiveViewCosts(t *testing.T) {
	if !*measure {
		t.Skip("run it with -measure")
	}
	const perSecond, rounds, length = 20_000, 4, 8 * time.Second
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
	cpu, events := map[string]time.Duration{}, map[string]uint64{}
	for range rounds {
		for _, state := range []string{"closed", "open", "stalled"} {
			end := func() {}
			if b.goTo(g.url + "/healthz"); state == "open" {
				b.goTo(g.url + "/#/live/hot")
				b.see(".trace", "")
			} else if state == "stalled" {
				end = stall()
			}
			time.Sleep(2 * time.Second)
			usedBefore, takenBefore := g.work()
			time.Sleep(length)
			used, taken := g.work()
			cpu[state], events[state] = cpu[state]+used-usedBefore, events[state]+taken-takenBefore
			end()
		}
	}
	each := func(state string) float64 { return float64(cpu[state].Microseconds()) / float64(events[state]) }
	for state := range cpu {
		t.Logf("%-7s %.0f events a second, %.2f µs of CPU each, %+.1f%%", state, float64(events[state])/(rounds*length.Seconds()), each(state), 100*(each(state)/each("closed")-1))
	}
	if each("open") > 1.1*each("closed") {
		t.Error("a live view adds more than a tenth")
	}
}

// work returns the gateway's CPU time, and how many events it has taken in.
func (g *box) work() (time.Duration, uint64) {
	status, err := g.client.Status(g.t.Context())
	check(g.t, err)
	return g.Usage().CPU, status.Sources[0].Counts["emitted"]
}

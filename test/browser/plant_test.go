package browser

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"gateway/aas"
	"gateway/internal/daemon"
	"gateway/internal/web"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

const (
	anyPort  = "web: {listen: \"127.0.0.1:0\"}\n"
	password = "correct horse"
)

// box is a running gateway.
type box struct {
	*servers.Gateway
	t      testing.TB
	client web.Client
	url    string
}

func startBox(t testing.TB, config string, env ...string) *box {
	t.Helper()
	g := &box{Gateway: servers.NewGateway(t, config), t: t}
	g.Env = env
	g.Start()
	servers.Eventually(t, func() (err error) {
		g.client, err = daemon.ClientOf(g.DataDir)
		return err
	})
	g.url = "http://" + g.client.Address
	return g
}

// printed waits for the first group of a pattern in what a program has printed.
func printed(t testing.TB, output func() string, pattern string) (found string) {
	t.Helper()
	servers.Eventually(t, func() error {
		match := regexp.MustCompile(pattern).FindStringSubmatch(output())
		if match == nil {
			return errors.New("nothing like " + pattern + " was printed")
		}
		found = match[1]
		return nil
	})
	return found
}

// open returns a tab that is logged in.
func (g *box) open() *tab {
	g.t.Helper()
	check(g.t, g.client.SetPassword(context.Background(), password))
	b := newTab(g.t, g.url)
	b.until(`return document.readyState === "complete"`)
	b.fill("form", "Password", password)
	b.press("Log in")
	b.see("h1", "Overview")
	return b
}

func (g *box) file() string {
	text, err := os.ReadFile(g.ConfigPath)
	check(g.t, err)
	return string(text)
}

// keepSending calls send again and again, until the test ends.
func keepSending(t testing.TB, broker *servers.Mosquitto, every time.Duration, send func(p *publisher.Publisher, round int) error) {
	t.Helper()
	p, err := publisher.Dial(broker.Addr)
	check(t, err)
	var sending sync.WaitGroup
	t.Cleanup(sending.Wait)
	sending.Go(func() {
		defer p.Close()
		start := time.Now()
		for round := 0; t.Context().Err() == nil; round++ {
			if err := errors.Join(send(p, round), p.Push()); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(time.Until(start.Add(time.Duration(round+1) * every)))
		}
	})
}

// startPresses makes two presses report, of which the second is too hot.
func startPresses(t testing.TB) *servers.Mosquitto {
	broker := servers.StartMosquitto(t)
	keepSending(t, broker, 100*time.Millisecond, func(p *publisher.Publisher, round int) error {
		report := func(machine string, temperature float64) error {
			swing := math.Sin(float64(round) / 10)
			return p.Send("plant/"+machine+"/telemetry", fmt.Appendf(nil, `{"ts": %d, "temperature": %.1f, "pressure": %.1f, "debug": "x"}`,
				time.Now().UnixMilli(), temperature+3*swing, 2*temperature+9*math.Cos(float64(round)/7)))
		}
		return errors.Join(report("press-1", 60), report("press-2", 95))
	})
	return broker
}

func startTwins(t testing.TB, submodels ...*aas.Submodel) (server *aas.Server, url string) {
	server = aas.NewServer(&aas.Shell{ID: "urn:press", IDShort: "Press", Submodels: submodels}, &aas.Shell{ID: "urn:oven", IDShort: "Oven"})
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	return server, listener.URL
}

func submodel(name string, elements ...aas.Element) *aas.Submodel {
	return &aas.Submodel{ID: "urn:press:" + name, IDShort: name, Elements: elements}
}

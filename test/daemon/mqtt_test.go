package daemon

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/listeners"
	"github.com/mochi-mqtt/server/v2/packets"

	"gateway/internal/engine"
	"gateway/test/servers"
)

// relay passes what a source with further settings gets on to the topic "out".
func relay(url, settings string) string { return relayBetween(url, settings, url, "topic: out") }

func relayBetween(from, source, to, sink string) string {
	return fmt.Sprintf(anyPort+`
sources:
  in: {type: mqtt, url: %q, %s}
pipelines:
  all: {from: in, to: out}
sinks:
  out: {type: mqtt, url: %q, %s}
`, from, source, to, sink)
}

// valuesOf returns each message's JSON after its time.
func valuesOf(messages []servers.Message) (values []string) {
	for _, m := range messages {
		_, after, _ := strings.Cut(m.Payload, `Z",`)
		values = append(values, after)
	}
	return values
}

func inBothVersions(t *testing.T, test func(t *testing.T, version string)) {
	t.Parallel()
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, "version: "+version)
		})
	}
}

func TestChangedTopicsTakeEffect(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version string) {
		broker := servers.StartMosquitto(t, logSubscriptions)
		results := broker.Subscribe("out")
		g := servers.StartGateway(t, relay(broker.URL, `topics: ["a/#"], `+version))
		awaitSubscribed(t, broker, "a/#", 1)
		broker.Publish("a/1", `{"v":"first"}`)
		results.Await(1)
		g.Stop()
		broker.Publish("a/1", `{"v":"queued"}`)

		g.WriteFile("gateway.yaml", relay(broker.URL, `topics: ["b/#", b/1], `+version))
		g.Start()
		awaitSubscribed(t, broker, "b/#", 1)
		broker.Publish("a/1", `{"v":"unwanted"}`)
		broker.Publish("b/1", `{"v":"wanted"}`, `{"v":"last"}`)
		expect(t, "results", valuesOf(results.Await(4)), `["v":"first"} "v":"queued"} "v":"wanted"} "v":"last"}]`)
	})
}

func TestBrokerThatForgetsIsSubscribedToAgain(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version string) {
		broker, target := servers.StartMosquitto(t, logSubscriptions, "persistence false"), servers.StartMosquitto(t)
		results := target.Subscribe("out")
		broker.PublishRetained("in/state", `{"v":"retained"}`)
		g := servers.StartGateway(t, relayBetween(broker.URL, `topics: ["in/#"], `+version, target.URL, "topic: out, "+version))
		results.Await(1)
		broker.Kill()
		g.Await(warned("source in", "down"))
		// The gateway is held back, so that subscribing is what brings the retained message again.
		g.Signal(syscall.SIGSTOP)
		broker.Start()
		broker.PublishRetained("in/state", `{"v":"retained"}`)
		broker.PublishRetained("in/other", `{"v":"news"}`)
		g.Signal(syscall.SIGCONT)
		awaitSubscribed(t, broker, "in/#", 2)
		broker.Publish("in/state", `{"v":"retained"}`, `{"v":"last"}`)

		expect(t, "results", valuesOf(results.Await(4)), `["v":"retained"} "v":"news"} "v":"retained"} "v":"last"}]`)
		source := g.Await(warned("source in", "forgotten")).Sources[0]
		expect(t, "outages and repeats", fmt.Sprint(source.Outages, source.Counts["repeated"]), "1 1")
	})
}

func TestRetainedMessagesCanBeLeftOut(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version string) {
		broker := servers.StartMosquitto(t, logSubscriptions)
		results := broker.Subscribe("out")
		broker.PublishRetained("in", `{"v":"old"}`)
		servers.StartGateway(t, relay(broker.URL, "topics: [in], retained: never, "+version))
		awaitSubscribed(t, broker, "in", 1)
		broker.PublishRetained("in", `{"v":"new"}`)
		expect(t, "results", valuesOf(results.Await(1)), `["v":"new"}]`)
	})
}

// between stands before a broker, and hands each connection's first bytes and the rest to a fault.
func between(t *testing.T, broker string, fault func(client net.Conn, fromClient *bufio.Reader) io.Reader) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		fromClient := fault(client, bufio.NewReader(client))
		server, err := net.Dial("tcp", broker)
		if err != nil || fromClient == nil {
			return
		}
		defer server.Close()
		go io.Copy(client, server) //nolint:errcheck // either side ends the connection
		_, _ = io.Copy(server, fromClient)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "tcp://" + listener.Addr().String()
}

// No broker from before MQTT 5 can be installed, so its two ways of refusing are faked before a real one.
func TestFallsBackTo311(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string][]byte{"answer": {0x20, 2, 0, 1}, "hanging up": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := servers.StartMosquitto(t, logSubscriptions)
			results := broker.Subscribe("out")
			old := between(t, broker.Addr, func(client net.Conn, fromClient *bufio.Reader) io.Reader {
				if start, _ := fromClient.Peek(12); strings.Contains(string(start), "MQTT\x05") {
					_, _ = client.Write(refusal)
					return nil
				}
				return fromClient
			})
			servers.StartGateway(t, relay(old, "topics: [in]"))
			awaitSubscribed(t, broker, "in", 1)
			broker.Publish("in", `{"v":1}`)
			expect(t, "results", valuesOf(results.Await(1)), `["v":1}]`)
		})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestRedeliveriesAreNotCountedButEqualMessagesAre(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version string) {
		broker := servers.StartMosquitto(t, logSubscriptions)
		var deaf atomic.Bool
		var swallowed atomic.Uint64
		lossy := between(t, broker.Addr, func(_ net.Conn, fromClient *bufio.Reader) io.Reader {
			return readerFunc(func(p []byte) (int, error) {
				n, err := fromClient.Read(p)
				if n > 0 && deaf.Load() {
					const puback = "\x40\x02"
					swallowed.Add(uint64(strings.Count(string(p[:n]), puback)))
					return 0, err
				}
				return n, err
			})
		})
		g := servers.StartGateway(t, relayBetween(lossy, "topics: [pulse], "+version, broker.URL, "topic: out"))
		awaitSubscribed(t, broker, "pulse", 1)
		deaf.Store(true)
		broker.Publish("pulse", "1")
		servers.Eventually(t, func() error { return atLeast("acknowledgements", swallowed.Load(), 1) })
		g.Kill()
		deaf.Store(false)
		broker.Publish("pulse", "1", "1")
		g.Start()
		expect(t, "counts", g.Await(received(3)).Sources[0].Counts, "map[emitted:3 received:3 repeated:1]")
	})
}

func TestLoginAndCertificates(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version string) {
		dir, secure := t.TempDir(), servers.FreeAddr(t)
		check(t, servers.WriteCertificate(dir))
		_, port, _ := net.SplitHostPort(secure)
		check(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("open sesame\n"), 0o600))
		check(t, os.WriteFile(filepath.Join(dir, "passwords"), []byte(passwordLine("edge", "open sesame")), 0o600))
		broker := servers.StartMosquitto(t, logSubscriptions, "password_file "+dir+"/passwords", "listener "+port+" 127.0.0.1",
			"cafile "+dir+"/cert.pem", "certfile "+dir+"/cert.pem", "keyfile "+dir+"/key.pem", "require_certificate true")
		results := broker.Subscribe("out")
		own := fmt.Sprintf("cert: %[1]s/cert.pem, key: %[1]s/key.pem", dir)
		with := func(settings string) string {
			return relayBetween("ssl://"+secure, "topics: [in], username: edge, "+version+", "+settings, broker.URL, "topic: out")
		}

		g := servers.StartGateway(t, with("tls: {"+own+"}"))
		g.Await(warned("source in", "unknown authority"))
		g.WriteFile("gateway.yaml", with(fmt.Sprintf("password: wrong-secret, tls: {ca: %s/cert.pem, %s}", dir, own)))
		g.Signal(syscall.SIGHUP)
		g.Await(warned("source in", "check username and password"))
		g.WriteFile("gateway.yaml", with(fmt.Sprintf("password: ${file:%[1]s/secret}, tls: {ca: %[1]s/cert.pem, %s}", dir, own)))
		g.Signal(syscall.SIGHUP)
		awaitSubscribed(t, broker, "in", 1)
		broker.Publish("in", `{"v":1}`)
		expect(t, "results", valuesOf(results.Await(1)), `["v":1}]`)
		if log := g.Log(); strings.Contains(log, "sesame") || strings.Contains(log, "wrong-secret") {
			t.Error("the log holds a password")
		}
	})
}

// The packaged Mosquitto may lack WebSockets, so this is against the demo's broker.
func TestWebSockets(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version string) {
		addr, broker := servers.FreeAddr(t), mochi.New(&mochi.Options{InlineClient: true, Logger: slog.New(slog.DiscardHandler)})
		check(t, broker.AddHook(new(auth.AllowHook), nil))
		check(t, broker.AddListener(listeners.NewWebsocket(listeners.Config{ID: "ws", Address: addr})))
		check(t, broker.Serve())
		defer broker.Close()
		var results atomic.Uint64
		check(t, broker.Subscribe("out", 1, func(*mochi.Client, packets.Subscription, packets.Packet) { results.Add(1) }))
		check(t, broker.Publish("in", []byte(`{"v":1}`), true, 1))
		g := servers.StartGateway(t, relayBetween("ws://"+addr, "topics: [in], "+version, "ws://"+addr, "topic: out, "+version))
		servers.Eventually(t, func() error { return atLeast("results", results.Load(), 1) })
		g.Stop()
	})
}

func TestGatewaysShareASubscription(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t, logSubscriptions)
	results := broker.Subscribe("out")
	configuration := relay(broker.URL, `topics: ["$share/edge/in/{machine}"]`)
	gateways := []*servers.Gateway{servers.StartGateway(t, configuration), servers.StartGateway(t, configuration)}
	awaitSubscribed(t, broker, "$share/edge/in/+", 2)
	broker.Publish("in/m1", strings.Fields(strings.Repeat(`{"v":1} `, 100))...)
	expect(t, "result", valuesOf(results.Await(100))[0], `"machine":"m1","v":1}`)
	var total uint64
	for _, g := range gateways {
		total += g.Await(received(1)).Sources[0].Counts["received"]
	}
	expect(t, "messages", total, 100)

	stateful := gateways[0].WriteFile("stateful.yaml", strings.Replace(configuration, "to: out", "steps: [{trend: {when: v > 0, events: 2, as: up}}]", 1))
	if output, err := exec.Command(servers.GatewayBinary(t), "check", stateful).CombinedOutput(); err == nil || !strings.Contains(string(output), "shared subscription") {
		t.Errorf("check says %v: %s", err, output)
	}
}

func TestSinkTopicsKeepValuesAsText(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t, logSubscriptions, "max_packet_size 2000")
	source := servers.StartMosquitto(t, logSubscriptions)
	results := broker.Subscribe("#")
	g := servers.StartGateway(t, relayBetween(source.URL, "topics: [in]", broker.URL, `topic: "{machine}/{pipeline}"`))
	awaitSubscribed(t, source, "in", 1)
	source.Publish("in", `{"machine":"$a/+/#\u0000"}`, `{"v":1}`, `{"machine":"`+strings.Repeat("m", 2000)+`"}`, `{"machine":"Ofen ü","pipeline":"oil"}`)
	messages := results.Await(2)
	expect(t, "topics", []string{messages[0].Topic, messages[1].Topic}, "[%24a%2F%2B%2F%23%00/all Ofen ü/all]")
	status := g.Await(func(s engine.Status) error { return atLeast("delivered", s.Sinks[0].Counts["delivered"], 2) })
	expect(t, "counts", status.Sinks[0].Counts, "map[delivered:2 queued:4 rejected: no topic:1 rejected: too large:1]")
}

func TestAMessageThatTheBrokerRefusesHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules")
	if err := os.WriteFile(rules, []byte("topic readwrite out/open\ntopic read out/#\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	broker := servers.StartMosquitto(t, "acl_file "+rules, "message_size_limit 400")
	g := servers.NewGateway(t, anyPort+fmt.Sprintf(`
sources: {in: {type: file, path: in.csv}}
pipelines: {all: {from: in, to: out}}
sinks: {out: {type: mqtt, url: %q, topic: "out/{machine}"}}`, broker.URL))
	g.WriteFile("in.csv", "machine,note\nclosed,a\nopen,"+strings.Repeat("b", 400)+"\nopen,c\n")
	g.Start()
	status := g.Await(func(s engine.Status) error { return atLeast("delivered", s.Sinks[0].Counts["delivered"], 1) })
	expect(t, "counts", status.Sinks[0].Counts, "map[delivered:1 queued:3 rejected: refused:1 rejected: too large:1]")
	if warnings := fmt.Sprint(status.Warnings); !strings.Contains(warnings, "forbid publishing on out/closed") {
		t.Errorf("the warnings are %s", warnings)
	}
}

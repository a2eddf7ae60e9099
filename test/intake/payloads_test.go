package intake

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gateway/internal/engine"
	"gateway/internal/wildcard"
	"gateway/test/servers"
)

func fromBase64(t *testing.T, text string) string {
	payload, err := base64.StdEncoding.DecodeString(text)
	check(t, err)
	return string(payload)
}

func TestPayloadsOfTheManual(t *testing.T) {
	t.Parallel()
	_, blocks := readPage(t, "payloads.md")
	if len(blocks) < 12 {
		t.Fatalf("only %d blocks", len(blocks))
	}
	for pair := range slices.Chunk(blocks, 2) {
		t.Run(sourceName.FindStringSubmatch(pair[0].code)[1], func(t *testing.T) {
			t.Parallel()
			broker := startBroker(t)
			results, count := broker.Subscribe("out"), 0
			startRelay(t, broker, pair[0].code, toTopic(broker))
			for line := range strings.Lines(pair[1].code) {
				switch topic, rest, _ := strings.Cut(strings.TrimSpace(line), " "); {
				case topic == "→":
					count++
					if got := results.Await(count)[count-1].Payload; !wildcard.Match(strings.ReplaceAll(rest, "…", "20*Z"), got) {
						t.Errorf("got %s, want %s", got, rest)
					}
				case strings.HasPrefix(topic, "spBv1.0/"):
					broker.Publish(topic, fromBase64(t, rest))
				default:
					broker.Publish(topic, rest)
				}
			}
		})
	}
}

// The payloads were made by Eclipse Tahu's encoder.
func TestSparkplugAliasesOutlastRestartsButNotAMissedBirth(t *testing.T) {
	t.Parallel()
	const data = "spBv1.0/hall/DDATA/edge/pump"
	birth, known, unknown := fromBase64(t, "CIDQ6ra3MxITCgRGbG93EAQgCmkAAAAAAADwPxgB"), fromBase64(t, "COjX6ra3MxINEAQgCmkAAAAAAAAEQBgC"), fromBase64(t, "CNDf6ra3MxINEAkgCmkAAAAAAAAcQBgD")
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			broker := startBroker(t)
			results, commands := broker.Subscribe("out"), broker.Subscribe("spBv1.0/+/NCMD/+")
			g := startRelay(t, broker, `sources:
  plant: {type: mqtt, url: "tcp://broker:1883", topics: ["spBv1.0/#"], version: `+version+`}`, toTopic(broker))
			broker.Publish("spBv1.0/hall/DBIRTH/edge/pump", birth)
			g.Await(counted(func(s engine.Status) uint64 { return s.Sinks[0].Counts["delivered"] }, 1))
			// After a kill the aliases come from the log of inputs, and after a stop from the snapshot.
			for i, end := range []func(){g.Kill, g.Stop} {
				end()
				g.Start()
				awaitConnected(g)
				broker.Publish(data, known)
				g.Await(counted(func(s engine.Status) uint64 { return s.Sinks[0].Counts["delivered"] }, uint64(2+i)))
				servers.Eventually(t, func() error {
					flows := strings.Count(fmt.Sprint(results.Messages()), `"group":"hall","node":"edge","device":"pump","Flow":2.5}`)
					if flows <= i {
						return fmt.Errorf("got %v", results.Messages())
					}
					return nil
				})
			}
			// The numbers have no gap, but they wrap, so the node is asked after each restart.
			request := commands.Await(2)[0]
			expect(t, request.Topic, "spBv1.0/hall/NCMD/edge")
			if !strings.Contains(request.Payload, "Node Control/Rebirth") || request.Retained {
				t.Errorf("the request is %+v", request)
			}
			rejected := func(s engine.Status) uint64 { return s.Sources[0].Counts["rejected: unknown alias"] }
			broker.Publish(data, unknown)
			g.Await(counted(rejected, 1))
			expect(t, strings.Contains(g.Rejects()[0].Detail, "alias 9"), true)

			// The node is born again unseen, and its numbers start anew.
			g.Stop()
			g.Start()
			awaitConnected(g)
			broker.Publish(data, known)
			g.Await(counted(rejected, 2))
			commands.Await(3)
		})
	}
}

func counted(count func(engine.Status) uint64, want uint64) func(engine.Status) error {
	return func(s engine.Status) error {
		if count(s) < want {
			return fmt.Errorf("counted %d, want %d: %+v", count(s), want, s)
		}
		return nil
	}
}

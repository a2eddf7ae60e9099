// Package intake tests the way of payloads and files into the built binary, and the manual's pages on that.
package intake

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gateway/internal/engine"
	"gateway/test/servers"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// block is a piece of code in the manual. The text just before it may name its file.
type block struct{ file, language, code string }

var codeBlock = regexp.MustCompile("(?s)(?:`([\\w./]+)`:\n\n)?```(\\w+)\n(.*?)```")

func readPage(t *testing.T, name string) (page string, blocks []block) {
	text, err := os.ReadFile(filepath.Join(servers.Root(t), "docs", name))
	check(t, err)
	for _, found := range codeBlock.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block{found[1], found[2], found[3]})
	}
	return string(text), blocks
}

var (
	sourceName = regexp.MustCompile(`sources:\s+(\w+):`)
	topicList  = regexp.MustCompile(`topics: \[(.*?)\]`)
	// subscription is a line of the broker's log, and its client.
	subscription = regexp.MustCompile(`(?m): (\S+) 1 \S+$`)
)

func startBroker(t *testing.T) *servers.Mosquitto {
	return servers.StartMosquitto(t, "log_type subscribe", "max_queued_messages 0")
}

// startRelay runs the daemon with one source on the broker, and all its events going to the sink.
func startRelay(t *testing.T, broker *servers.Mosquitto, sources, sink string) *servers.Gateway {
	g := servers.StartGateway(t, strings.ReplaceAll(sources, "tcp://broker:1883", broker.URL)+
		fmt.Sprintf("\nweb: {listen: \"127.0.0.1:0\"}\npipelines: {all: {from: %s, to: out}}\nsinks: {out: %s}", sourceName.FindStringSubmatch(sources)[1], sink))
	awaitConnected(g)
	servers.Eventually(t, func() error {
		own := slices.DeleteFunc(subscription.FindAllStringSubmatch(broker.Log(), -1), func(line []string) bool { return strings.HasPrefix(line[1], "collector-") })
		if len(own) <= strings.Count(topicList.FindString(sources), ",") {
			return fmt.Errorf("the subscriptions are %q", own)
		}
		return nil
	})
	return g
}

func awaitConnected(g *servers.Gateway) {
	g.Await(func(s engine.Status) error {
		if !s.Sources[0].Connected || !s.Sinks[0].Connected {
			return fmt.Errorf("not connected: %v", s.Warnings)
		}
		return nil
	})
}

func toTopic(broker *servers.Mosquitto) string {
	return fmt.Sprintf("{type: mqtt, url: %q, topic: out}", broker.URL)
}

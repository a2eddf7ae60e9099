package daemon

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/internal/ruletest"
	"gateway/test/servers"
)

// playTime is how long a case takes in the daemon.
const playTime = 1500 * time.Millisecond

var (
	fileSource = regexp.MustCompile(`(?m)^  (\w+): \{type: file,`)
	pipelineAt = regexp.MustCompile(`(?m)^    from: .*$`)
)

func TestCasesPassThroughTheDaemonWithAKill(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t)
	configurations, _ := filepath.Glob(filepath.Join(servers.Root(t), "test/cases/*", ruletest.ConfigFile))
	if len(configurations) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range configurations {
		name := filepath.Base(filepath.Dir(path))
		if name == "heartbeat" {
			continue // its times are those of today, so it has a test of its own
		}
		results := broker.Subscribe(name + "/+")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runCase(t, filepath.Dir(path), broker.URL, results)
		})
	}
}

func runCase(t *testing.T, dir, broker string, results *servers.Subscriber) {
	name := filepath.Base(dir)
	g := servers.NewGateway(t, "")
	expected := map[string][]ruletest.Line{}
	files, err := os.ReadDir(dir)
	check(t, err)
	var configuration string
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		check(t, err)
		g.WriteFile(file.Name(), string(content))
		if pipeline, ok := strings.CutSuffix(file.Name(), ruletest.ExpectedSuffix); ok {
			expected[pipeline], err = ruletest.ReadExpected(dir, pipeline)
			check(t, err)
		} else if file.Name() == ruletest.ConfigFile {
			configuration = string(content)
		}
	}
	events, span := extentOf(t, g.ConfigPath, fileSource.FindStringSubmatch(configuration)[1])
	configuration = fileSource.ReplaceAllString(configuration, fmt.Sprintf("$0 follow: false, speed: %f,", span.Seconds()/playTime.Seconds()))
	g.WriteFile(ruletest.ConfigFile, withSink(configuration, broker, name+"/{pipeline}"))

	seed := fnv.New64()
	seed.Write([]byte(name))
	g.Start()
	g.Await(received(1 + rand.New(rand.NewPCG(seed.Sum64(), 0)).Uint64N(events-1)))
	g.Kill()
	g.Start()
	g.Await(received(events))
	servers.Eventually(t, func() error { return compare(expected, results.Messages()) })
	status := g.Await(func(s engine.Status) error {
		return atLeast("delivered", s.Sinks[0].Counts["delivered"], s.Sinks[0].Counts["queued"])
	})
	for _, pipeline := range status.Pipelines {
		expect(t, "results of "+pipeline.Name, pipeline.Emitted, len(expected[pipeline.Name]))
	}
}

// extentOf returns how many events a source has, and over how long.
func extentOf(t *testing.T, configuration, source string) (uint64, time.Duration) {
	output, err := exec.Command(servers.GatewayBinary(t), "replay", "-c", configuration, "--show", source).Output()
	check(t, err)
	var times []time.Time
	for line := range strings.Lines(string(output)) {
		at, err := time.Parse(time.RFC3339Nano, strings.Split(line, `"`)[3])
		check(t, err)
		times = append(times, at)
	}
	return uint64(len(times)), slices.MaxFunc(times, time.Time.Compare).Sub(times[0])
}

// compare allows for the identical repeats of delivery at least once.
func compare(expected map[string][]ruletest.Line, messages []servers.Message) error {
	for pipeline, want := range expected {
		distinct := map[string]bool{}
		for _, m := range messages {
			if filepath.Base(m.Topic) == pipeline {
				distinct[m.Payload] = true
			}
		}
		got, err := ruletest.ParseLines([]byte(strings.Join(slices.Collect(maps.Keys(distinct)), "\n")))
		if missing, surplus := ruletest.Compare(want, got); err != nil || len(missing)+len(surplus) > 0 {
			return fmt.Errorf("%s: missing %v, surplus %v (%w)", pipeline, missing, surplus, err)
		}
	}
	return nil
}

func TestHeartbeatGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	broker := servers.StartMosquitto(t)
	results := broker.Subscribe("five")
	dir := filepath.Join(servers.Root(t), "test/cases/heartbeat")
	configuration, err := os.ReadFile(filepath.Join(dir, ruletest.ConfigFile))
	check(t, err)
	expected, err := ruletest.ReadExpected(dir, "five")
	check(t, err)
	g := servers.StartGateway(t, withSink(string(configuration), broker.URL, "{pipeline}"))
	results.Await(2)
	g.Kill()
	g.Start()
	status := g.Await(received(10))
	expect(t, "results", status.Pipelines[0].Emitted, len(expected))
	servers.Eventually(t, func() error {
		messages := results.Messages()
		for i, m := range messages {
			var beat struct{ Elapsed float64 }
			check(t, json.Unmarshal([]byte(m.Payload), &beat))
			// A replay starts at the epoch.
			at := time.Unix(0, int64(beat.Elapsed*1e9)).UTC().Format(time.RFC3339Nano)
			messages[i].Payload = fmt.Sprintf(`{"time":%q,%s`, at, valuesOf(messages[i : i+1])[0])
		}
		return compare(map[string][]ruletest.Line{"five": expected}, messages)
	})
}

func withSink(configuration, broker, topic string) string {
	return anyPort + pipelineAt.ReplaceAllString(configuration, "$0\n    to: out") +
		fmt.Sprintf("sinks:\n  out: {type: mqtt, url: %q, topic: %q}\n", broker, topic)
}

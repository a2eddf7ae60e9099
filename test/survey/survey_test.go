//go:build linux

// Package survey times every step, format, source and sink on the built binary, to find the slow corners.
package survey

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/ml"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// serve answers every request with the same body.
func serve(b *testing.B, body []byte) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if body == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		_, _ = w.Write(body)
	}))
	b.Cleanup(server.Close)
	return server.URL
}

func influxSink(b *testing.B) string {
	return fmt.Sprintf("type: influxdb, url: %q, database: survey, tags: [machine]", serve(b, nil))
}

var modelFile = regexp.MustCompile(`file: (\S+), inputs: INPUTS`)

// prepare returns a stopped gateway with one source, the size's number of pipelines, and one sink.
func prepare(b *testing.B, s size, source, step, sink string) *servers.Gateway {
	step = strings.NewReplacer("LENGTH", strconv.Itoa(s.length), "MODELS", filepath.Join(servers.Root(b), "ml/testdata/corpus")).Replace(step)
	if match := modelFile.FindStringSubmatch(step); match != nil {
		file, err := spec.ReadFile(match[1])
		must(b, err)
		model, err := ml.Describe(file, ml.Options{})
		must(b, err)
		step = strings.Replace(step, "INPUTS", "["+valueNames(model.Features)+"]", 1)
	}
	if step != "" {
		step = "\n      - " + step
	}
	config := fmt.Sprintf("web: {listen: 127.0.0.1:0}\naggregates: {squares: squares.js}\nsources: {in: {%s}}\nsinks: {out: {%s}}\npipelines:", source, sink)
	for i := range s.pipelines {
		config += fmt.Sprintf("\n  p%d:\n    from: in\n    to: out\n    steps:%s", i, step)
	}
	g := servers.NewGateway(b, config)
	g.WriteFile("squares.js", squares)
	g.WriteFile("machines.csv", s.table())
	return g
}

func report(b *testing.B, cpu time.Duration, events uint64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpu.Seconds()*1e6/float64(events), "µs/event")
}

func awaitConnected(g *servers.Gateway) engine.Status {
	return g.Await(func(status engine.Status) error {
		if !status.Sources[0].Connected {
			return fmt.Errorf("not connected: %v", status.Warnings)
		}
		return nil
	})
}

// measure reports what the daemon takes from now until it has dealt with so many events in all.
func measure(b *testing.B, g *servers.Gateway, before engine.Status, events int, feed func()) {
	start := g.Usage()
	feed()
	after := g.Await(func(status engine.Status) error {
		// A polled source goes on, and so always has some events under way.
		if source := status.Sources[0]; source.Counts[ledger.Emitted] < uint64(events)+status.Sinks[0].Backlog {
			time.Sleep(time.Second / 2) // asking costs the daemon a little
			return fmt.Errorf("%v, with %d to deliver: %v", source.Counts, status.Sinks[0].Backlog, status.Warnings)
		}
		return nil
	})
	used := g.Usage().Since(start)
	report(b, used.CPU, after.Sources[0].Counts[ledger.Emitted]-before.Sources[0].Counts[ledger.Emitted])
	b.ReportMetric(float64(used.OwnRSS)/1e6, "MB")
}

// throughDaemon publishes the size's readings.
func throughDaemon(b *testing.B, s size, spell func(*reading) []byte, decoding, step string, sink func(broker string) string) {
	broker := servers.StartMosquitto(b, "max_queued_messages 0", "log_type subscribe")
	g := prepare(b, s, fmt.Sprintf(`type: mqtt, url: %q, topics: "plant/{machine}", %s`, broker.URL, decoding), step, sink(broker.URL))
	g.Start()
	servers.Eventually(b, func() error {
		if !strings.Contains(broker.Log(), "plant/+") {
			return fmt.Errorf("not subscribed:\n%s", g.Log())
		}
		return nil
	})
	measure(b, g, awaitConnected(g), s.events, func() {
		p, err := publisher.Dial(broker.Addr)
		must(b, err)
		for r := range s.readings {
			must(b, p.Send("plant/"+r.machine, spell(r)))
		}
		must(b, p.Close())
	})
}

func (s size) file(b *testing.B, name, header string, spell func(*reading) []byte) string {
	text := bytes.NewBufferString(header)
	for r := range s.readings {
		text.Write(append(spell(r), '\n'))
	}
	path := filepath.Join(b.TempDir(), name)
	must(b, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}

// throughReplay includes starting up, and printing one pipeline as JSON.
func throughReplay(b *testing.B, s size, path, decoding, step string) {
	g := prepare(b, s, fmt.Sprintf("type: file, path: %q, %s", path, decoding), step, "type: file, path: unused.jsonl")
	var account strings.Builder
	cmd := exec.Command(servers.GatewayBinary(b), "replay", "-c", g.ConfigPath, "--show", "p0")
	if cmd.Stderr = &account; cmd.Run() != nil {
		b.Fatal(&account)
	}
	report(b, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), uint64(s.events))
}

func BenchmarkSteps(b *testing.B) {
	for _, s := range sizes {
		b.Run(s.name, func(b *testing.B) {
			path := s.file(b, "in.jsonl", "", asJSON)
			for _, step := range steps {
				b.Run(step.name+"/replay", func(b *testing.B) { throughReplay(b, s, path, "time: ts", step.settings) })
				b.Run(step.name+"/daemon", func(b *testing.B) {
					throughDaemon(b, s, asJSON, "time: ts", step.settings, func(string) string { return influxSink(b) })
				})
			}
		})
	}
}

func BenchmarkFormats(b *testing.B) {
	for _, s := range []size{sizes[0], sizes[3]} {
		columns := "ts,machine,signal,seq," + valueNames(s.fields)
		for _, format := range []struct {
			name, header, inFile, inMessage string
			spell                           func(*reading) []byte
		}{
			{"json", "", "time: ts", "time: ts", asJSON},
			{"csv", columns + "\n", "time: ts", "time: ts, format: csv, columns: [" + columns + "]", asCSV},
			{"line", "", "format: line", "format: line", asLine},
		} {
			b.Run(s.name+"/"+format.name+"/replay", func(b *testing.B) {
				throughReplay(b, s, s.file(b, "in."+format.name, format.header, format.spell), format.inFile, "")
			})
			b.Run(s.name+"/"+format.name+"/daemon", func(b *testing.B) {
				throughDaemon(b, s, format.spell, format.inMessage, "", func(string) string { return influxSink(b) })
			})
		}
	}
}

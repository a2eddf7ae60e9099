package processing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
	"gateway/internal/ledger"
)

// A script is a test of steps, one action or result to a line:
//
//	2s a=1 b=[1,_] c=x   feeds an event to the source `in`; _ is missing, and '7' a text
//	other 2s a=1         feeds the source `other`
//	→ 2s a=1             is the next result
//	wait 1m, down other, up other, end
//	count 2 dropped: filtered
//	warning TEXT
type script struct {
	steps, lines string
	// table is the file table.csv, and settings are added to the configuration.
	table, settings string
	replay          bool
}

// runScripts runs each as it is, and again with a restart after every line, which must change nothing.
func runScripts(t *testing.T, scripts map[string]script) {
	for name, s := range scripts {
		t.Run(name, func(t *testing.T) { s.run(t, false) })
		if !strings.Contains(s.lines, "warning") {
			t.Run(name+" with restarts", func(t *testing.T) { s.run(t, true) })
		}
	}
}

func (s script) configure(t *testing.T) (string, flowtest.Options) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "table.csv"), []byte(s.table), 0o600); err != nil {
		t.Fatal(err)
	}
	return flowtest.Pipeline(strings.Split(s.steps, "\n")...) + s.settings, flowtest.Options{Dir: dir, Replay: s.replay}
}

func (s script) run(t *testing.T, restless bool) {
	text, options := s.configure(t)
	h := flowtest.New(t, text, options)
	var results []string
	for line := range strings.Lines(strings.TrimSpace(s.lines)) {
		line = strings.TrimSpace(line)
		if want, isResult := strings.CutPrefix(line, "→ "); isResult {
			if len(results) == 0 || results[0] != want {
				t.Fatalf("got %q, want %s", results, want)
			}
			results = results[1:]
			continue
		}
		if len(results) > 0 {
			t.Fatalf("before %q: %q was not expected", line, results)
		}
		if act(t, h, line); restless {
			h.Restart()
		}
		results = take(t, h)
	}
	if len(results) > 0 {
		t.Fatalf("%q was not expected", results)
	}
}

func act(t *testing.T, h *flowtest.Harness, line string) {
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "other":
		h.Feed(verb, parseEvent(rest))
	case "wait":
		h.Pass(time.Duration(parseEvent(rest).Time))
	case "down", "up":
		h.SetDown(rest, verb == "down")
	case "end":
		h.End()
	case "count":
		if want, outcome, _ := strings.Cut(rest, " "); fmt.Sprint(h.Count(outcome)) != want {
			t.Fatalf("%d %s, want %s", h.Count(outcome), outcome, want)
		}
	case "warning":
		if got := fmt.Sprint(h.Health.Warnings()); !strings.Contains(got, rest) {
			t.Fatalf("the warnings are %s, want %s", got, rest)
		}
	default:
		h.Feed("in", parseEvent(line))
	}
}

// take spells the results, once each step has said what became of every event.
func take(t flowtest.T, h *flowtest.Harness) (results []string) {
	for _, e := range h.Take("out") {
		parts := []string{time.Duration(e.Time).String()}
		for _, field := range e.Fields {
			parts = append(parts, field.Name.String()+"="+strings.ReplaceAll(field.Value.String(), "null", "_"))
		}
		results = append(results, strings.Join(parts, " "))
	}
	for _, step := range h.Flow.Steps() {
		held := 0
		if step.Held != nil {
			held = step.Held.Events
		}
		if counts := h.Ledger.Account(step.Part).Counts(); ledger.Unexplained(counts, held) != 0 {
			t.Fatalf("%s does not add up: %v, and %d held", step.Part, counts, held)
		}
	}
	return results
}

func parseEvent(text string) event.Event {
	words := strings.Fields(text)
	at, err := time.ParseDuration(words[0])
	if err != nil {
		panic(err)
	}
	e := event.Event{Time: int64(at)}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		e.Add(event.NewName(name), flowtest.Value(parseValue(value)))
	}
	return e
}

func parseValue(text string) any {
	if items, isList := strings.CutPrefix(text, "["); isList {
		var list []any
		for item := range strings.SplitSeq(strings.TrimSuffix(items, "]"), ",") {
			list = append(list, parseValue(item))
		}
		return list
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return event.Whole(whole)
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number
	}
	if i := slices.Index([]string{"_", "true", "false"}, text); i >= 0 {
		return []any{nil, true, false}[i]
	}
	return strings.Trim(text, "'")
}

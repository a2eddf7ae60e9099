// Package ruletest checks rules against their expected results. A test is a
// folder with gateway.yaml, its input files, and NAME.expected.jsonl for each
// pipeline or source to check.
package ruletest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gateway/config"
	"gateway/internal/event"
	"gateway/internal/replay"
)

// File names within a test's folder.
const (
	ConfigFile     = "gateway.yaml"
	ExpectedSuffix = ".expected.jsonl"
)

// shownLines is how many differing lines a failure quotes, of each sort.
const shownLines = 5

// Result is the outcome for one pipeline.
type Result struct {
	Name   string
	Events int
	// Failure is nil if the test passed.
	Failure error
}

// Run runs the test in a folder. A file SOURCE.jsonl or SOURCE.csv stands in for a source that is no recording.
func Run(ctx context.Context, dir string, catalog config.Catalog) ([]Result, error) {
	return RunFile(ctx, filepath.Join(dir, ConfigFile), catalog)
}

// RunFile is Run for a configuration of any name.
func RunFile(ctx context.Context, path string, catalog config.Catalog) ([]Result, error) {
	dir := filepath.Dir(path)
	cfg, err := config.Load(path, config.Options{Catalog: catalog, Offline: true})
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ExpectedSuffix); ok {
			events, failure := check(ctx, cfg, dir, name)
			if err := cfg.Err(); err != nil {
				return nil, err
			}
			results = append(results, Result{Name: name, Events: events, Failure: failure})
		}
	}
	if len(results) == 0 {
		return nil, fmt.Errorf("%s has nothing to compare with; save a replay's output there as PIPELINE%s", dir, ExpectedSuffix)
	}
	return results, nil
}

func check(ctx context.Context, cfg *config.Config, dir, name string) (int, error) {
	expected, err := ReadExpected(dir, name)
	if err != nil {
		return 0, err
	}
	var printed []byte
	var key []string
	result, err := replay.Run(ctx, cfg, replay.Options{Show: name, Inputs: standIns(cfg, dir), Emit: func(e *event.Event) {
		printed = append(e.AppendJSON(printed), '\n')
		for _, field := range e.Fields {
			// A session's key is no tag, but is text as a rule.
			if (field.Tag || field.Value.Kind() == event.KindText) && !slices.Contains(key, field.Name.String()) {
				key = append(key, field.Name.String())
			}
		}
	}})
	if err != nil {
		return 0, err
	}
	actual, err := ParseLines(printed)
	if err != nil {
		return 0, err
	}
	within := exact
	if slices.Contains(result.Kinds, "model") {
		within = afterModel
	}
	if missing, surplus := within.compare(expected, actual); len(missing)+len(surplus) > 0 {
		return len(actual), fmt.Errorf("%d results, %d expected%s%s%s", len(actual), len(expected),
			within.firstDifference(missing, surplus), quote("expected", missing), quote("got     ", surplus))
	}
	if line, found := disorder(expected, actual, key); found {
		return len(actual), fmt.Errorf("the results are right, but in another order%s", quote("first at", []Line{line}))
	}
	return len(actual), nil
}

// ReadExpected reads the results that a test expects of a pipeline.
func ReadExpected(dir, name string) ([]Line, error) {
	path := filepath.Join(dir, name+ExpectedSuffix)
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	lines, err := ParseLines(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lines, nil
}

func standIns(cfg *config.Config, dir string) map[string]string {
	inputs := map[string]string{}
	for _, source := range cfg.Sources {
		for _, extension := range []string{".csv", ".jsonl"} {
			path := filepath.Join(dir, source.Name+extension)
			if _, err := os.Stat(path); err == nil && source.Kind.Name != "file" {
				inputs[source.Name] = path
			}
		}
	}
	return inputs
}

func quote(label string, lines []Line) string {
	var text strings.Builder
	for _, line := range lines[:min(len(lines), shownLines)] {
		fmt.Fprintf(&text, "\n  %s %s", label, line.Text)
	}
	if len(lines) > shownLines {
		fmt.Fprintf(&text, "\n  %s … and %d more", label, len(lines)-shownLines)
	}
	return text.String()
}

package cep_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

var (
	codeBlock    = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	shownResult  = regexp.MustCompile(`(?m)^# → (.*)$`)
	pipelineName = regexp.MustCompile(`(?m)^  (\w+):$`)
	windowInRow  = regexp.MustCompile("\\| `((?:size|starts|gap): [^`]*)` \\|")
)

// Each YAML block of these pages runs on the page's recording, and must give the results that it shows.
func TestExamplesOfTheManual(t *testing.T) {
	for _, name := range []string{"windows.md", "recipes.md"} {
		page, err := os.ReadFile(filepath.Join("..", "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		dir, examples := t.TempDir(), 0
		for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
			if file := map[string]string{"csv": "line.csv", "js": "squares.js"}[block[1]]; file == "" {
				examples++
				t.Run(fmt.Sprint(name, examples), func(t *testing.T) { runExample(t, dir, block[2]) })
			} else if err := os.WriteFile(filepath.Join(dir, file), []byte(block[2]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		rows := windowInRow.FindAllStringSubmatch(string(page), -1)
		for _, row := range rows {
			flowtest.New(t, flowtest.Pipeline("window: {"+row[1]+", select: {n: count()}}"), flowtest.Options{})
		}
		if examples == 0 || len(rows) == 0 {
			t.Errorf("%s: found %d examples and %d rows", name, examples, len(rows))
		}
	}
}

// runExample takes a list of steps, or pipelines of which the last is shown.
func runExample(t *testing.T, dir, example string) {
	text := "pipelines:\n  out:\n    from: line\n    steps:\n      " + strings.ReplaceAll(example, "\n", "\n      ")
	if names := pipelineName.FindAllStringSubmatch(example, -1); names != nil {
		text = example + "  out: {from: " + names[len(names)-1][1] + "}\n"
	}
	var got, want []string
	for _, shown := range shownResult.FindAllStringSubmatch(example, -1) {
		want = append(want, shown[1])
	}
	replayFile(t, dir, "sources: {line: {type: file, path: line.csv, time: time}}\n"+text, func(e *event.Event) { got = append(got, brief(*e)) })
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%s\ngives\n%s", example, strings.Join(got, "\n"))
	}
}

package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"gateway/test/manual"
)

// A command starts a line or follows a prompt, a pipe, sudo or a variable, and ends at a comment, redirection or pipe.
var commandLine = regexp.MustCompile(`(?m)(?:^ *|\$ |\| |sudo |=\S+ )gateway ([a-z].*?)(?: 2?[#<>|&].*|  .*|$)`)

func parses(args []string) error {
	cmd, rest, err := rootCommand().Find(args)
	if err != nil {
		return err
	}
	if !cmd.Runnable() {
		return fmt.Errorf("%s has no such command", cmd.CommandPath())
	}
	cmd.InitDefaultHelpFlag()
	return cmp.Or(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
}

func expectCommandsParse(t *testing.T, place, text string) {
	word := regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	for _, match := range commandLine.FindAllStringSubmatch(regexp.MustCompile(`\\\n *`).ReplaceAllString(text, ""), -1) {
		if err := parses(word.FindAllString(match[1], -1)); err != nil {
			t.Errorf("%s: gateway %s: %v", place, match[1], err)
		}
	}
}

func TestCommandsInTheManualAndTheHelpParse(t *testing.T) {
	for _, page := range manual.Pages(t, "../..") {
		for _, block := range page.Blocks("sh", "console") {
			expectCommandsParse(t, block.Place, block.Text)
		}
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		expectCommandsParse(t, "help of "+cmd.CommandPath(), cmd.Example)
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(rootCommand())
}

func TestManualListsEveryCommand(t *testing.T) {
	var all strings.Builder
	for _, page := range manual.Pages(t, "../..") {
		all.WriteString(page.Text)
	}
	for _, cmd := range rootCommand().Commands() {
		if !cmd.Hidden && !strings.Contains(all.String(), "| `gateway "+cmd.Name()+"` |") {
			t.Errorf("docs/commands.md lacks %s", cmd.Name())
		}
	}
}

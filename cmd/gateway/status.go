package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"gateway/internal/engine"
	"gateway/internal/ledger"
)

func statusCommand() *cobra.Command {
	var find finder
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the health, counters and backlog of the running gateway",
		Example: `  gateway status
  gateway status --data ./data
  gateway status -c gateway.yaml --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := find.client()
			if err != nil {
				return err
			}
			status, err := client.Status(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd.OutOrStdout(), status)
			}
			return printStatus(cmd.OutOrStdout(), status)
		},
	}
	find.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printStatus(out io.Writer, status engine.Status) error {
	condition := "healthy"
	if len(status.Warnings) > 0 {
		condition = counted(len(status.Warnings), "warning")
	}
	fmt.Fprintf(out, "%s: %s, up for %s, %s of %s in the buffer\n", status.Name, condition, since(status.Started),
		humanize.Bytes(uint64(status.Disk.Used)), humanize.Bytes(uint64(status.Disk.Quota)))
	for _, warning := range status.Warnings {
		fmt.Fprintf(out, "  ! %s: %s (for %s)\n", warning.Part, printable(warning.Text), since(warning.Since))
	}
	for _, gap := range status.Gaps {
		length := "still paused"
		if !gap.Until.IsZero() {
			length = "paused for " + gap.Until.Sub(gap.From).Round(time.Second).String()
		}
		fmt.Fprintf(out, "  gap at %s: intake %s, because %s\n", gap.From.UTC().Format(time.RFC3339), length, gap.Cause)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSOURCE\tTYPE\tSTATE\tRECEIVED\tEVENTS\tOTHER")
	for _, s := range status.Sources {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.Name, s.Type, stateOf(s), columns(s.Counts, ledger.Received, ledger.Emitted))
	}
	fmt.Fprintln(table, "\nPIPELINE\tSTEP\tHOLDS\tIN\tOUT\tOTHER")
	for _, p := range status.Pipelines {
		if len(p.Steps) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t%[2]d\t%[2]d\t-\n", p.Name, p.Emitted)
		}
		name := p.Name
		for _, step := range p.Steps {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, step.Type, heldBy(step), columns(step.Counts, ledger.Received, ledger.Emitted))
			name = ""
		}
	}
	fmt.Fprintln(table, "\nSINK\tTYPE\tSTATE\tBACKLOG\tQUEUED\tDELIVERED\tOTHER")
	for _, s := range status.Sinks {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", s.Name, s.Type, stateOf(s), s.Backlog, columns(s.Counts, ledger.Queued, ledger.Delivered))
	}
	return table.Flush()
}

func since(t time.Time) string { return time.Since(t).Round(time.Second).String() }

func stateOf(c engine.Connection) string {
	state := "down for " + since(c.Since)
	if c.Connected {
		state = "up for " + since(c.Since)
	}
	if c.Outages > 0 {
		state += ", " + counted(int(c.Outages), "outage")
	}
	return state
}

func heldBy(step engine.Step) string {
	held := step.Held
	if held == nil {
		return "-"
	}
	text := counted(held.Keys, "key")
	if others := held.Items - held.Events; others > 0 {
		text += ", " + counted(others, "item")
	}
	if held.Events > 0 {
		text += fmt.Sprintf(", %d waiting", held.Events)
	}
	return text
}

// columns gives two outcomes a column each, and all the others one together.
func columns(counts engine.Counts, first, second string) string {
	var others []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		if outcome != first && outcome != second {
			others = append(others, fmt.Sprint(counts[outcome], " ", outcome))
		}
	}
	if others == nil {
		others = []string{"-"}
	}
	return fmt.Sprintf("%d\t%d\t%s", counts[first], counts[second], strings.Join(others, ", "))
}

// printable keeps what a device sent from steering the terminal.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

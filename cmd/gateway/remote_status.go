package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"gateway/internal/remote"
	"gateway/internal/remote/operator"
)

func fleetStatusCommand() *cobra.Command {
	var boxes fleet
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each box's version, bundle, health and backlog",
		Example: "  gateway remote status\n  gateway remote status --group presses --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return boxes.with(cmd, func(o *operator.Operator) error {
				if asJSON {
					return printJSON(cmd.OutOrStdout(), o.Boxes())
				}
				return printFleet(cmd.OutOrStdout(), o.Boxes())
			})
		},
	}
	boxes.addFlags(cmd, false)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printFleet(out io.Writer, boxes []operator.Box) error {
	if len(boxes) == 0 {
		fmt.Fprintln(out, "No box has reported. A box needs remote.yaml and a public key, and the broker must let you read its status.")
		return nil
	}
	var notes strings.Builder
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BOX\tGROUPS\tSTATE\tVERSION\tBUNDLE\tCONFIG\tBACKLOG\tLAST ORDER")
	for _, box := range boxes {
		bundle, backlog, last := "-", "-", "-"
		if box.Bundle != 0 {
			bundle = fmt.Sprint(box.Bundle)
		}
		if box.Online {
			backlog = fmt.Sprint(box.Backlog)
		}
		if len(box.Drift) > 0 {
			bundle += ", drifted"
			fmt.Fprintf(&notes, "%s: changed on the box: %s\n", box.Name, strings.Join(box.Drift, ", "))
		}
		if result := cmp.Or(box.Result, box.Change); result != nil {
			if last = string(result.Outcome); result.Outcome != remote.Applied && result.Reason != "" {
				fmt.Fprintf(&notes, "%s: %s: %s\n", box.Name, result.Outcome, result.Reason)
			}
		}
		for _, warning := range box.Warnings {
			fmt.Fprintf(&notes, "%s: %s: %s\n", box.Name, warning.Part, warning.Text)
		}
		const hashShown = 8
		printRow(table, box.Name, strings.Join(box.Groups, ","), conditionOf(box), box.Version, bundle, box.ConfigHash[:min(hashShown, len(box.ConfigHash))], backlog, last)
	}
	err := table.Flush()
	if notes.Len() > 0 {
		printLines(out, "\n"+notes.String())
	}
	return err
}

func conditionOf(box operator.Box) string {
	switch {
	case !box.Online:
		return "offline"
	case box.Healthy:
		return "healthy"
	}
	return counted(len(box.Warnings), "warning")
}

func printRow(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cmp.Or(cell, "-"))
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

func historyCommand() *cobra.Command {
	var boxes fleet
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "List the bundles that a box or a group can be rolled back to",
		Example: "  gateway remote history --group presses",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return boxes.with(cmd, func(o *operator.Operator) error {
				history, err := o.History()
				if err != nil {
					return err
				}
				running := map[int64]int{}
				for _, box := range o.Boxes() {
					running[box.Bundle]++
				}
				table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "BUNDLE\tSIGNED\tFOR\tBOXES\tNOTE")
				for _, entry := range history {
					signed, note := "", entry.Note
					if !entry.Time.IsZero() {
						signed = entry.Time.Format(time.RFC3339)
					}
					if entry.Failed {
						note = strings.TrimSpace("(failed) " + note)
					}
					printRow(table, fmt.Sprint(entry.Sequence), signed, cmp.Or(strings.Join(entry.Only, ","), string(entry.To)), fmt.Sprint(running[entry.Sequence]), note)
				}
				return table.Flush()
			})
		},
	}
	boxes.addFlags(cmd, true)
	return cmd
}

func diffCommand() *cobra.Command {
	var boxes fleet
	var exitCode bool
	cmd := &cobra.Command{
		Use:     "diff DIR",
		Short:   "Show what a push would change",
		Long:    "Compares a folder with the bundle that a box runs, or that a group was last sent, and names the boxes that differ from that.",
		Example: "  gateway remote diff presses/ --group presses",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bundle, _, err := operator.ReadBundle(args[0])
			if err != nil {
				return err
			}
			return boxes.with(cmd, func(o *operator.Operator) error {
				changes, err := o.Diff(bundle)
				if err != nil {
					return err
				}
				if printLines(cmd.OutOrStdout(), cmp.Or(changes, "No differences.")); exitCode && changes != "" {
					return errReported
				}
				return nil
			})
		},
	}
	boxes.addFlags(cmd, true)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 1 if anything differs")
	return cmd
}

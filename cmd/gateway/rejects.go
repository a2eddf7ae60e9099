package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"gateway/internal/ledger"
)

func rejectsCommand() *cobra.Command {
	var find finder
	var asJSON bool
	var last uint
	cmd := &cobra.Command{
		Use:   "rejects",
		Short: "List what the running gateway could not use, and why",
		Long:  fmt.Sprintf("Lists rejected messages, events and values, oldest first. The gateway keeps the last %d\nof each source, step and sink, and `gateway status` counts them all.", ledger.RejectsPerPart),
		Example: `  gateway rejects
  gateway rejects --data ./data --last 5
  gateway rejects --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := find.client()
			if err != nil {
				return err
			}
			rejects, err := client.Rejects(cmd.Context())
			if err != nil {
				return err
			}
			if last > 0 && last < uint(len(rejects)) {
				rejects = rejects[len(rejects)-int(last):]
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), rejects)
			}
			printRejects(cmd.OutOrStdout(), rejects)
			return nil
		},
	}
	find.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().UintVarP(&last, "last", "n", 0, "list only the last `N`")
	return cmd
}

func printRejects(out io.Writer, rejects []ledger.Reject) {
	if len(rejects) == 0 {
		fmt.Fprintln(out, "Nothing was rejected.")
	}
	for _, r := range rejects {
		fmt.Fprintf(out, "%s  %s: %s: %s\n    %s\n",
			time.Unix(0, r.Time).UTC().Format(time.RFC3339), r.Part, r.Reason, printable(r.Detail), printable(r.Evidence))
	}
}

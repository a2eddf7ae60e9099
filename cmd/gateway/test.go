package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"gateway/internal/catalog"
	"gateway/internal/ruletest"
)

func testCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test DIR...",
		Short: "Check rules against their expected results",
		Long: "Replays gateway.yaml in each folder, and compares each pipeline with its file PIPELINE.expected.jsonl.\n" +
			"SOURCE.jsonl or SOURCE.csv in the folder stands in for a source that needs a network.",
		Example: `  gateway replay -c overheating/gateway.yaml --show hot > overheating/hot.expected.jsonl
  gateway test overheating
  gateway test rules/*`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			out := cmd.OutOrStdout()
			passed, failed := 0, 0
			for _, dir := range dirs {
				results, err := ruletest.Run(cmd.Context(), dir, catalog.All)
				if err != nil {
					failed++
					fmt.Fprintf(out, "FAIL %s\n%v\n", dir, err)
				}
				for _, result := range results {
					if result.Failure != nil {
						failed++
						fmt.Fprintf(out, "FAIL %s: %s: %v\n", dir, result.Name, result.Failure)
						continue
					}
					passed++
					fmt.Fprintf(out, "ok   %s: %s (%s)\n", dir, result.Name, counted(result.Events, "result"))
				}
			}
			if fmt.Fprintf(out, "%d passed, %d failed\n", passed, failed); failed > 0 {
				return errReported
			}
			return nil
		},
	}
}

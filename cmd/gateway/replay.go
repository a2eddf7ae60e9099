package main

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/event"
	"gateway/internal/replay"
)

func replayCommand() *cobra.Command {
	var path, show string
	var inputs []string
	cmd := &cobra.Command{
		Use:   "replay -c FILE --show NAME [--input SOURCE=FILE]...",
		Short: "Run recorded data through the pipelines, and print one of them",
		Long:  "Runs recorded data through the pipelines in event time, and prints one pipeline or source as JSON Lines.\nIt uses no network, no sinks and no stored state.",
		Example: `  gateway replay -c gateway.yaml --show overheating
  gateway replay -c gateway.yaml --show overheating --input line=monday.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(path, config.Options{Catalog: catalog.All, Offline: true})
			if err != nil {
				return err
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 1<<16)
			options := replay.Options{Show: show, Inputs: map[string]string{}, Emit: func(e *event.Event) {
				_, _ = out.Write(append(e.AppendJSON(out.AvailableBuffer()), '\n')) // Flush reports a failure
			}}
			for _, input := range inputs {
				source, file, ok := strings.Cut(input, "=")
				if !ok {
					return fmt.Errorf("--input takes SOURCE=FILE, not %q", input)
				}
				options.Inputs[source] = file
			}
			_, err = replay.Run(cmd.Context(), cfg, options)
			return cmp.Or(err, out.Flush())
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", defaultConfig, "the configuration `FILE`")
	cmd.Flags().StringVar(&show, "show", "", "the `NAME` of the pipeline or source to print")
	cmd.Flags().StringArrayVar(&inputs, "input", nil, "read a source from a file, as `SOURCE=FILE`")
	return cmd
}

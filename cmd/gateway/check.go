package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/engine"
	"gateway/internal/remote/agent"
)

func checkCommand() *cobra.Command {
	var flagged string
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find the mistakes in a configuration",
		Long:  "Reports every mistake with its file, line and a suggestion, and exits with 1 if there is one.\nIt connects to nothing.",
		Example: `  gateway check gateway.yaml
  INFLUX_TOKEN=test gateway check sites/*.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{flagged}
			}
			var failures []error
			for _, path := range paths {
				if filepath.Base(path) == config.BoxFile {
					err := agent.CheckSettings(filepath.Dir(path))
					if failures = append(failures, err); err == nil {
						fmt.Fprintf(cmd.OutOrStdout(), "%s is fine\n", path)
					}
					continue
				}
				cfg, err := config.Load(path, config.Options{Catalog: catalog.All})
				if err == nil {
					err = engine.Check(cfg)
				}
				if failures = append(failures, err); err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "%s is fine: %s, %s, %s\n", path,
						counted(len(cfg.Sources), "source"), counted(len(cfg.Pipelines), "pipeline"), counted(len(cfg.Sinks), "sink"))
				}
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().StringVarP(&flagged, "config", "c", defaultConfig, "the `FILE` to check when none is named")
	return cmd
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"gateway/internal/daemon"
)

func runCommand() *cobra.Command {
	var options daemon.Options
	var verbose bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the gateway",
		Long:  "Runs the gateway until it gets SIGINT or SIGTERM. SIGHUP makes it read its configuration again.",
		Example: `  gateway run -c gateway.yaml --data ./data
  gateway run        with ` + defaultConfig + " and " + defaultData,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			options.Log, options.Reload = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})), reload
			options.Console, options.MayBeMissing = cmd.ErrOrStderr(), options.ConfigPath == defaultConfig
			options.Version = version()
			return daemon.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVarP(&options.ConfigPath, "config", "c", defaultConfig, "the configuration `FILE`")
	cmd.Flags().StringVar(&options.DataDir, "data", defaultData, "the `DIR` that holds the buffer and all state")
	cmd.Flags().StringVar(&options.Listen, "listen", "", "the page's `ADDRESS`, unless the configuration has web.listen")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "log more")
	return cmd
}

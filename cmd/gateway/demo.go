package main

import (
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"gateway/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch the gateway work on a simulated plant",
		Long: `Starts an MQTT broker, an OPC UA server and an AAS server on free ports of this machine, and runs
the gateway on them. A press overheats, a trend and a Keras model notice, and its twin shows it.
It runs until Ctrl-C, and leaves no file behind.`,
		Example: "  gateway demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Neither a closed terminal or pipe nor a repeated signal may keep it from tidying up.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, cmd.OutOrStdout(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})))
		},
	}
}

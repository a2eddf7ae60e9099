// Command gateway is the edge gateway: the daemon, and the tools around it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Where an installed gateway keeps its files.
const (
	defaultConfig = "/etc/gateway/gateway.yaml"
	defaultData   = "/var/lib/gateway"
)

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("reported")

func main() {
	if os.Getenv("GOGC") == "" {
		limitGarbage()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the program at once.
	context.AfterFunc(ctx, stop)
	err := rootCommand().ExecuteContext(ctx)
	if err != nil && !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, err)
	}
	if err != nil {
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gateway",
		Short: "An edge gateway for MQTT, OPC UA and AAS that loses nothing",
		Example: `  gateway demo                                 watch it work on a simulated plant
  gateway check gateway.yaml                   find the mistakes in a configuration
  gateway run -c gateway.yaml --data ./data    run it`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		demoCommand(),
		runCommand(),
		checkCommand(),
		replayCommand(),
		testCommand(),
		modelCommand(),
		browseCommand(),
		statusCommand(),
		rejectsCommand(),
		resendCommand(),
		discardCommand(),
		passwordCommand(),
		tokenCommand(),
		updateCommand(),
		remoteCommand(),
		schemaCommand(),
		versionCommand(),
	)
	return root
}

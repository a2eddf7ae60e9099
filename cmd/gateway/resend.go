package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func resendCommand() *cobra.Command {
	var find finder
	cmd := &cobra.Command{
		Use:   "resend [SINK]",
		Short: "Send the events that a sink has rejected again",
		Long:  "Queues the rejected events that the gateway keeps, of one sink or of all, for another try.\nMend the cause first: `gateway rejects` shows it.",
		Example: `  gateway resend history
  gateway resend --data ./data`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := find.client()
			if err != nil {
				return err
			}
			count, err := client.Resend(cmd.Context(), strings.Join(args, ""))
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Queued %s again.\n", counted(count, "event"))
			}
			return err
		},
	}
	find.addFlags(cmd)
	return cmd
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func discardCommand() *cobra.Command {
	var find finder
	cmd := &cobra.Command{
		Use:     "discard SINK",
		Short:   "Give up the events that a sink has not delivered",
		Long:    "Deletes the backlog of a sink, also of one that is no longer configured, and counts it as lost.",
		Example: "  gateway discard old_history",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := find.client()
			if err != nil {
				return err
			}
			count, err := client.Discard(cmd.Context(), args[0])
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Discarded %s.\n", counted(count, "event"))
			}
			return err
		},
	}
	find.addFlags(cmd)
	return cmd
}

package main

import (
	"github.com/spf13/cobra"

	"gateway/internal/catalog"
	"gateway/internal/reference"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a configuration, for completion in an editor",
		Example: "  gateway schema > gateway.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printJSON(cmd.OutOrStdout(), reference.Schema(catalog.All))
		},
	}
}

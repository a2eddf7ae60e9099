package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"gateway/internal/appliance"
	"gateway/internal/signature"
	"gateway/internal/web"
	"gateway/packaging/update"
)

const (
	askBoxEvery = 5 * time.Second
	// longestTrial is how long the outcome is awaited, by default.
	longestTrial = 30 * time.Minute
)

func updateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update",
		Short: "Sign a system update, and install it on an appliance",
		Example: `  gateway update sign gateway-1.4.0-arm64.update --key ops.key
  gateway update install gateway-1.4.0-arm64.update --box press-7.local:8080 --certificate 3f9a…`,
	}
	cmd.AddCommand(signUpdateCommand(), installUpdateCommand())
	return cmd
}

func signUpdateCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:     "sign FILE...",
		Short:   "Sign an update, so that the boxes which have your public key take it",
		Example: "  gateway update sign gateway-1.4.0-arm64.update --key ops.key",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			signer, err := signature.ReadSigner(key, func() (string, error) { return keyPassword(cmd) })
			if err != nil {
				return err
			}
			for _, path := range paths {
				manifest, err := update.Sign(path, signer)
				if err != nil {
					return fmt.Errorf("cannot sign %s: %w", path, err)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Version %s for %s is signed by %v.\n", manifest.Version, manifest.Arch, signer.Key())
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "the `FILE` of your secret key")
	_ = cmd.MarkFlagRequired("key") // the flag exists
	return cmd
}

func installUpdateCommand() *cobra.Command {
	var box web.Box
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "install FILE",
		Short: "Send a signed update to an appliance, and wait for its trial",
		Long: "Sends an update to a box, which restarts and tries it. Exits with 1 if the box refuses it or falls back.\n" +
			"It logs in with the token in GATEWAY_TOKEN, or else asks for the page's password, or reads it from standard input.",
		Example: "  gateway update install gateway-1.4.0-arm64.update --box press-7.local:8080 --certificate 3f9a…",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if box.Token = os.Getenv("GATEWAY_TOKEN"); box.Token == "" {
				if box.Password, err = askSecret(cmd, "Password of "+box.Address+": "); err != nil {
					return err
				}
			}
			system, err := box.Install(cmd.Context(), file)
			if err != nil {
				return err
			}
			if fmt.Fprintln(cmd.OutOrStdout(), system.Words); wait == 0 {
				return nil
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), wait)
			defer cancel()
			return awaitTrial(ctx, &box, system.Words, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&box.Address, "box", "", "the `ADDRESS` of the box's page")
	cmd.Flags().StringVar(&box.Certificate, "certificate", "", "the `SHA256` of the box's own certificate, from its status.txt")
	cmd.Flags().DurationVar(&wait, "wait", longestTrial, "how long to wait for the outcome; 0 does not wait")
	_ = cmd.MarkFlagRequired("box") // the flag exists
	return cmd
}

func awaitTrial(ctx context.Context, box *web.Box, said string, out io.Writer) error {
	var trouble error
	for ticks := time.Tick(askBoxEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return fmt.Errorf("the outcome is not known yet, so look at the box's page: %w", cmp.Or(trouble, ctx.Err()))
		}
		var system web.System
		if system, trouble = box.System(ctx); trouble != nil || system.Last == nil {
			continue
		}
		if system.Last.Outcome == appliance.FellBack && !system.OnTrial {
			return errors.New(system.Words)
		}
		if system.Words != said {
			said = system.Words
			fmt.Fprintln(out, said)
		}
		if system.Last.Outcome == appliance.Kept {
			return nil
		}
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"

	"gateway/internal/catalog"
	"gateway/internal/remote"
	"gateway/internal/remote/operator"
	"gateway/internal/signature"
)

// sender is the flags of the commands that sign an order and wait for its results.
type sender struct {
	fleet
	operator.Rollout
	key   string
	trust []string
}

func (s *sender) addFlags(cmd *cobra.Command, timeout time.Duration) {
	s.fleet.addFlags(cmd, true)
	flags := cmd.Flags()
	flags.StringVar(&s.key, "key", "", "sign with the secret key in `FILE` (default $GATEWAY_KEY)")
	flags.StringSliceVar(&s.trust, "trust", nil, "also trust what the broker holds signed by the public key in `FILE`")
	flags.StringVarP(&s.Note, "note", "m", "", "a `TEXT` for the history")
	flags.StringSliceVar(&s.First, "first", nil, "go to these `BOXES` of the group first, and stop if one fails")
	flags.IntVar(&s.Canary, "canary", 0, "go to `N` boxes of the group first, and stop if one fails")
	flags.BoolVar(&s.All, "all", false, "wait for the boxes that are offline too")
	flags.DurationVar(&s.Timeout, "timeout", timeout, "how long to wait for the boxes, beside the trial")
	flags.Int64Var(&s.Sequence, "sequence", 0, "sign with the sequence `N` (default: the time in seconds, or one above the highest seen)")
	cmd.MarkFlagsMutuallyExclusive("first", "canary")
}

func (s *sender) addBundleFlags(cmd *cobra.Command) {
	s.addFlags(cmd, 5*time.Minute)
	cmd.Flags().DurationVar(&s.Trial, "trial", remote.DefaultTrial, "how long each box watches itself before it keeps the change; with 0 it only checks the broker")
	cmd.Flags().IntVar(&s.ChunkSize, "chunk-size", 0, "send files in chunks of at most `BYTES` (default 65536, or less if the broker needs that)")
}

// with reads the keys, and then connects.
func (s *sender) with(cmd *cobra.Command, work func(*operator.Operator) error) (err error) {
	path := cmp.Or(s.key, os.Getenv("GATEWAY_KEY"))
	if path == "" {
		return errors.New("name the secret key with --key FILE, or in GATEWAY_KEY; `gateway remote keygen` makes one")
	}
	if s.Signer, err = signature.ReadSigner(path, func() (string, error) { return keyPassword(cmd) }); err != nil {
		return err
	}
	s.Trusted = signature.Keys{s.Signer.Key()}
	for _, path := range s.trust {
		key, err := signature.ReadKey(path)
		if err != nil {
			return err
		}
		s.Trusted = append(s.Trusted, key)
	}
	for i, name := range s.First {
		s.First[i] = norm.NFC.String(name)
	}
	s.Say = func(format string, args ...any) { printLines(cmd.OutOrStdout(), fmt.Sprintf(format, args...)) }
	return s.fleet.with(cmd, work)
}

func pushCommand() *cobra.Command {
	var send sender
	var unchecked bool
	cmd := &cobra.Command{
		Use:   "push DIR",
		Short: "Send a configuration with its files to a box or a group",
		Long: "Signs the folder that holds gateway.yaml, sends it, and shows each box's outcome.\n" +
			"It exits with 1 if a box fails or does not answer in time, or if none is online.",
		Example: `  gateway remote push presses/ --box press-7 -m "Lower the limit"
  gateway remote push presses/ --group presses --first press-1,press-2 --trial 2m`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			bundle, leftOut, err := operator.ReadBundle(args[0])
			if err == nil {
				err = bundle.CheckSecrets(args[0])
			}
			if err == nil && !unchecked {
				err = operator.Check(args[0], catalog.All)
			}
			if err != nil {
				return err
			}
			for _, reason := range leftOut {
				printLines(cmd.OutOrStdout(), "Left out: "+reason+".")
			}
			return send.with(cmd, func(o *operator.Operator) error { return o.Push(cmd.Context(), bundle, send.Rollout) })
		},
	}
	send.addBundleFlags(cmd)
	cmd.Flags().BoolVar(&unchecked, "no-check", false, "leave finding mistakes to the boxes, as when they run a later version")
	return cmd
}

func rollbackCommand() *cobra.Command {
	var send sender
	var to int64
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Send an earlier bundle again",
		Long:  "Takes the last bundle before the newest that did not fail from the broker, signs it with a higher sequence, and pushes it.",
		Example: `  gateway remote rollback --group presses
  gateway remote rollback --box press-7 --to 1798975200`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return send.with(cmd, func(o *operator.Operator) error {
				earlier, err := o.Earlier(to, send.Trusted)
				if err != nil {
					return err
				}
				bundle, err := o.Download(earlier)
				if err != nil {
					return err
				}
				send.Note = cmp.Or(send.Note, fmt.Sprint("Back to bundle ", earlier.Sequence))
				send.Say("Going back to bundle %d.", earlier.Sequence)
				return o.Push(cmd.Context(), bundle, send.Rollout)
			})
		},
	}
	send.addBundleFlags(cmd)
	cmd.Flags().Int64Var(&to, "to", 0, "go back to the bundle with this `SEQUENCE`")
	return cmd
}

func fleetUpdateCommand() *cobra.Command {
	var send sender
	cmd := &cobra.Command{
		Use:     "update URL",
		Short:   "Have appliances install a system update",
		Long:    "Orders a box or a group to download a signed system update and restart, and shows whether each has kept it.",
		Example: "  gateway remote update https://files.example.com/gateway-arm64.update --group presses --canary 1",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return send.with(cmd, func(o *operator.Operator) error { return o.Update(cmd.Context(), args[0], send.Rollout) })
		},
	}
	send.addFlags(cmd, 30*time.Minute)
	return cmd
}

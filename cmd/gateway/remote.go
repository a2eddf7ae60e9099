package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/unicode/norm"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
	"gateway/internal/remote/operator"
	"gateway/internal/signature"
	"gateway/internal/spec"
)

// Passwords are never flags, which every user of the machine can see.
const (
	brokerPasswordVariable = "GATEWAY_BROKER_PASSWORD"
	keyPasswordVariable    = "GATEWAY_KEY_PASSWORD"
)

func remoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remote",
		Short: "Change and watch boxes through their MQTT broker",
		Long: "Sends signed configurations to one box or a group, and shows what became of them.\n" +
			"The broker's password is taken from " + brokerPasswordVariable + ", and the key's from " + keyPasswordVariable + " or the terminal.",
		Example: `  gateway remote keygen ada
  export GATEWAY_BROKER=ssl://broker:8883 GATEWAY_KEY=ada.key
  gateway remote push presses/ --group presses --canary 2
  gateway remote status`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(keygenCommand(), pushCommand(), fleetStatusCommand(), diffCommand(), historyCommand(), rollbackCommand(), fleetUpdateCommand())
	return cmd
}

func keygenCommand() *cobra.Command {
	var open bool
	cmd := &cobra.Command{
		Use:     "keygen [NAME]",
		Short:   "Make the pair of keys with which an operator signs",
		Long:    "Writes the secret NAME.key and the public NAME.pub, in minisign's format. Boxes show NAME as the signer.",
		Example: "  gateway remote keygen ada\n  gateway remote keygen ci --no-password",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			base, password := strings.TrimSuffix(append(args, "operator")[0], ".key"), os.Getenv(keyPasswordVariable)
			if open {
				password = ""
			} else if password == "" && term.IsTerminal(int(os.Stdin.Fd())) {
				if password, err = askPassword(cmd); err != nil {
					return err
				}
			}
			signer, err := signature.Generate(base, password)
			if err != nil {
				return err
			}
			protection := "It needs its password."
			if password == "" {
				protection = "It has no password."
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Made the key %s.\nKeep %s.key secret: it controls every box that trusts it. %s\nCopy %[2]s.pub to each box, into the folder %[4]s beside its configuration.\n",
				signer.Key(), base, protection, signature.KeysDir)
			return nil
		},
	}
	cmd.Flags().BoolVar(&open, "no-password", false, "do not encrypt the secret key")
	return cmd
}

func keyPassword(cmd *cobra.Command) (string, error) {
	if password := os.Getenv(keyPasswordVariable); password != "" {
		return password, nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", errors.New("the key has a password; give it in " + keyPasswordVariable)
	}
	return askSecret(cmd, "The key's password: ")
}

// fleet is the flags that say which broker and which boxes.
type fleet struct {
	url, user, ca, cert, certKey string
	box, group                   string
}

// addFlags is told whether a box or a group must be named.
func (f *fleet) addFlags(cmd *cobra.Command, targeted bool) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "broker", "", "the broker's `URL` (default $GATEWAY_BROKER)")
	flags.StringVar(&f.user, "username", "", "log in to the broker as `USER` (default $GATEWAY_BROKER_USERNAME)")
	flags.StringVar(&f.ca, "ca", "", "trust the authorities in this PEM `FILE` (default $GATEWAY_BROKER_CA)")
	flags.StringVar(&f.cert, "cert", "", "log in to the broker with the certificate in this PEM `FILE`")
	flags.StringVar(&f.certKey, "cert-key", "", "the PEM `FILE` of that certificate's key")
	flags.StringVar(&f.box, "box", "", "the `NAME` of one box")
	flags.StringVar(&f.group, "group", "", "the `NAME` of a group")
	cmd.MarkFlagsMutuallyExclusive("box", "group")
	if targeted {
		cmd.MarkFlagsOneRequired("box", "group")
	}
}

func (f *fleet) broker() (broker mqtt.Broker, err error) {
	if broker.URL = cmp.Or(f.url, os.Getenv("GATEWAY_BROKER")); broker.URL == "" {
		return broker, errors.New("name the broker with --broker tcp://host:1883, or in GATEWAY_BROKER")
	}
	broker.Version, broker.Timeout = "auto", 30*time.Second
	broker.Username, broker.Password = cmp.Or(f.user, os.Getenv("GATEWAY_BROKER_USERNAME")), spec.Secret(os.Getenv(brokerPasswordVariable))
	for file, path := range map[*spec.File]string{
		&broker.TLS.CA: cmp.Or(f.ca, os.Getenv("GATEWAY_BROKER_CA")), &broker.TLS.Cert: f.cert, &broker.TLS.Key: f.certKey,
	} {
		if path != "" && err == nil {
			*file, err = spec.ReadFile(path)
		}
	}
	return broker, err
}

// with connects for as long as work takes.
func (f *fleet) with(cmd *cobra.Command, work func(*operator.Operator) error) error {
	target := remote.Target(norm.NFC.String(f.box))
	if f.group != "" {
		target = remote.Group(norm.NFC.String(f.group))
	}
	// An empty name, as from an unset variable, must not come to mean the whole fleet.
	if err := target.Check(); err != nil && (cmd.Flags().Changed("box") || cmd.Flags().Changed("group")) {
		return err
	}
	broker, err := f.broker()
	if err != nil {
		return err
	}
	connected, err := operator.Connect(cmd.Context(), broker, target)
	if err != nil {
		return fmt.Errorf("cannot reach the broker: %w", err)
	}
	defer connected.Close()
	return work(connected)
}

// printLines prints what boxes or the broker have said.
func printLines(out io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(out, printable(strings.TrimRight(line, "\r\n")))
	}
}

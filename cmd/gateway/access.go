package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gateway/internal/web"
)

// onDaemon gives a command the flags that find the running daemon, and its client.
func onDaemon(cmd *cobra.Command, run func(client web.Client, args []string) error) *cobra.Command {
	var find finder
	find.addFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		client, err := find.client()
		if err != nil {
			return err
		}
		return run(client, args)
	}
	return cmd
}

func passwordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "password",
		Short: "Set the password of the running gateway's page",
		Long:  "Sets the password of the page, without needing the present one, and logs every browser out.\nIt asks for the password, or reads one line from standard input.",
		Example: `  sudo gateway password
  gateway password --data ./data < password.txt`,
		Args: cobra.NoArgs,
	}
	return onDaemon(cmd, func(client web.Client, _ []string) error {
		password, err := askPassword(cmd)
		if err == nil {
			err = client.SetPassword(cmd.Context(), password)
		}
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "The password is set.")
		}
		return err
	})
}

// askSecret asks at the terminal, or reads one line from standard input.
func askSecret(cmd *cobra.Command, prompt string) (string, error) {
	terminal := int(os.Stdin.Fd())
	if !term.IsTerminal(terminal) {
		lines := bufio.NewScanner(cmd.InOrStdin())
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	fmt.Fprint(cmd.ErrOrStderr(), prompt)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	answer, err := term.ReadPassword(terminal)
	return string(answer), err
}

func askPassword(cmd *cobra.Command) (string, error) {
	password, err := askSecret(cmd, "New password: ")
	if err != nil || !term.IsTerminal(int(os.Stdin.Fd())) {
		return password, err
	}
	again, err := askSecret(cmd, "Once more: ")
	if err == nil && again != password {
		err = errors.New("the two differ, so the password is unchanged")
	}
	return password, err
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the tokens of the running gateway's API",
		Example: `  gateway token create prometheus --read-only
  gateway token list
  gateway token revoke prometheus`,
	}
	var readOnly bool
	create := &cobra.Command{Use: "create NAME", Short: "Print a new token; it is not shown again", Args: cobra.ExactArgs(1)}
	create.Flags().BoolVar(&readOnly, "read-only", false, "let it change nothing")
	list := &cobra.Command{Use: "list", Short: "List the tokens", Args: cobra.NoArgs}
	revoke := &cobra.Command{Use: "revoke NAME", Short: "End a token at once", Args: cobra.ExactArgs(1)}
	cmd.AddCommand(
		onDaemon(create, func(client web.Client, args []string) error {
			token, err := client.CreateToken(create.Context(), args[0], readOnly)
			if err == nil {
				fmt.Fprintln(create.OutOrStdout(), token.Secret)
			}
			return err
		}),
		onDaemon(list, func(client web.Client, _ []string) error { return listTokens(list, client) }),
		onDaemon(revoke, func(client web.Client, args []string) error { return client.RevokeToken(revoke.Context(), args[0]) }),
	)
	return cmd
}

func listTokens(cmd *cobra.Command, client web.Client) error {
	tokens, err := client.Tokens(cmd.Context())
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tMAY\tCREATED")
	for _, token := range tokens {
		rights := "read and change"
		if token.ReadOnly {
			rights = "read"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", token.Name, rights, token.Created.Format(time.RFC3339))
	}
	return table.Flush()
}

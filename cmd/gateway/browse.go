package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"gateway/config"
	"gateway/connectors"
	"gateway/internal/catalog"
	"gateway/internal/health"
	"gateway/internal/suggest"
)

type browsing struct {
	configPath, dataDir string
	settings            []string
}

func browseCommand() *cobra.Command {
	var b browsing
	cmd := &cobra.Command{
		Use:   "browse URL [BELOW]",
		Short: "List what an AAS or OPC UA server offers, as settings ready to paste",
		Long: `Lists the values of an OPC UA server, or of an AAS shell or submodel, as a source with its fields.
BELOW narrows that to one node or element. With -c, name a source or sink in place of the URL.`,
		Example: `  gateway browse opc.tcp://plc:4840 /Press
  gateway browse http://twins:8081
  gateway browse http://twins:8081/shells/Press07 --set 'token: ${AAS_TOKEN}'
  gateway browse -c gateway.yaml plc --data ./data`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return b.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), args[0], strings.Join(args[1:], ""))
		},
	}
	cmd.Flags().StringArrayVar(&b.settings, "set", nil, "a `SETTING` of the source, such as 'username: operator'; may be repeated")
	cmd.Flags().StringVarP(&b.configPath, "config", "c", "", "take the address and login from a source or sink of this `FILE`")
	cmd.Flags().StringVar(&b.dataDir, "data", "", "use the OPC UA certificate of the gateway that runs on this `DIR`")
	cmd.MarkFlagsMutuallyExclusive("set", "config")
	return cmd
}

func (b *browsing) run(ctx context.Context, out, warnings io.Writer, target, below string) error {
	cfg, name, heading, err := b.load(target)
	if err != nil {
		return err
	}
	browser, err := browserOf(cfg, name)
	if err != nil {
		return err
	}
	board := health.NewBoard(slog.New(slog.DiscardHandler), cfg.Redact)
	listing, err := browser.Browse(ctx, connectors.Env{Gateway: string(cfg.Name), DataDir: b.dataDir, Zone: cfg.Zone(), Health: board.Part(name)}, below)
	for _, warning := range board.Warnings() {
		fmt.Fprintln(warnings, "warning:", printable(warning.Text))
	}
	switch {
	case err != nil:
		return errors.New(printable(cfg.Redact(err.Error())))
	case len(listing.Places) > 0:
		return printPlaces(out, listing.Places)
	case len(listing.Offers) == 0:
		return errors.New("the server answers, but has no values there")
	}
	fmt.Fprint(out, cfg.Redact(heading))
	printOffers(out, listing.Offers)
	return nil
}

// load returns a configuration, the name of what to browse in it, and the lines that go before the fields.
func (b *browsing) load(target string) (cfg *config.Config, name, heading string, err error) {
	options := config.Options{Catalog: catalog.All}
	if b.configPath != "" {
		cfg, err = config.Load(b.configPath, options)
		return cfg, target, "", err
	}
	var kind string
	switch scheme, _, _ := strings.Cut(target, "://"); scheme {
	case "opc.tcp":
		name, kind = "plc", "opcua"
	case "http", "https":
		name, kind = "twin", "aas"
	default:
		return nil, "", "", errors.New("give an address that starts with opc.tcp:// for OPC UA, or with http:// or https:// for an AAS")
	}
	heading = fmt.Sprintf("sources:\n  %s:\n    type: %s\n    url: %s\n", name, kind, yamlText(target))
	for _, setting := range b.settings {
		heading += "    " + assignment.ReplaceAllString(setting, "$1: ") + "\n"
	}
	if cfg, err = config.Parse("", []byte(heading), options); err == nil {
		err = cfg.Err()
	}
	if mistaken, ok := errors.AsType[*config.Error](err); ok {
		err = errors.New("--set: " + mistaken.Mistakes[0].Message)
	}
	return cfg, name, heading, err
}

func browserOf(cfg *config.Config, name string) (connectors.Browser, error) {
	settings := map[string]any{}
	for _, sink := range cfg.Sinks {
		settings[sink.Name] = sink.Settings
	}
	for _, source := range cfg.Sources {
		settings[source.Name] = source.Settings
	}
	var names []string
	for other, s := range settings {
		browser, browsable := s.(connectors.Browser)
		switch {
		case other == name && browsable:
			return browser, nil
		case other == name && s == nil:
			return nil, cfg.Err()
		case browsable:
			names = append(names, other)
		}
	}
	slices.Sort(names)
	return nil, fmt.Errorf("%s has no OPC UA or AAS source or sink called %q%s", cfg.Path, name, suggest.Hint(name, names))
}

func printPlaces(out io.Writer, places []connectors.Place) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tID\tURL TO BROWSE")
	for _, place := range places {
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(place.Name), printable(place.ID), printable(place.URL))
	}
	return table.Flush()
}

func printOffers(out io.Writer, offers []connectors.Offer) {
	const widestColumn, longestValue = 100, 60
	lines, width := make([]string, len(offers)), 0
	for i, offer := range offers {
		lines[i] = yamlText(offer.Name) + ": " + yamlText(offer.Address)
		width = min(max(width, len(lines[i])), widestColumn)
	}
	fmt.Fprintln(out, "    fields:")
	for i, offer := range offers {
		value := fmt.Sprintf("%.*s", longestValue, offer.Value.AppendJSON(nil))
		if offer.Problem != "" {
			value = offer.Problem
		} else if offer.Value.Missing() {
			value = "no value"
		}
		fmt.Fprintf(out, "      %-*s  # %s\n", width, lines[i], printable(offer.Type+", "+value))
	}
}

var (
	// assignment is the start of name=value, which people type out of habit.
	assignment = regexp.MustCompile(`^(\w+)=`)
	plainText  = regexp.MustCompile(`^[\pL_][\pL\pN_./:-]*[\pL\pN_/]$`)
)

// yamlText spells a server's text so that a configuration reads it back unchanged, and finds no variable in it.
func yamlText(text string) string {
	if plainText.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gateway/config"
	"gateway/internal/catalog"
	"gateway/internal/event"
	"gateway/internal/replay"
	"gateway/internal/suggest"
)

type replayFlags struct {
	path, show, format string
	inputs, columns    []string
}

func replayCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "replay -c FILE --show NAME [--input SOURCE=FILE]...",
		Short: "Run recorded data through the pipelines, and print one of them",
		Long: "Runs recorded data through the pipelines in event time, and prints one pipeline or source.\n" +
			"It uses no network, no sinks and no stored state. Standard error tells what was left out, and why.",
		Example: `  gateway replay -c gateway.yaml --show overheating
  gateway replay -c gateway.yaml --show overheating --input line=monday.csv
  zcat year.jsonl.gz | gateway replay -c gateway.yaml --show clean --input line=- --format csv > clean.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	cmd.Flags().StringVarP(&flags.path, "config", "c", defaultConfig, "the configuration `FILE`")
	cmd.Flags().StringVar(&flags.show, "show", "", "the `NAME` of the pipeline or source to print, unless there is only one")
	cmd.Flags().StringArrayVar(&flags.inputs, "input", nil, "read a source from a file, as `SOURCE=FILE`; the file - is standard input")
	cmd.Flags().StringVar(&flags.format, "format", "", "print `jsonl` (the default) or csv")
	cmd.Flags().StringSliceVar(&flags.columns, "columns", nil, "print CSV with only these `NAMES` after the time, and without a temporary file")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command) error {
	cfg, err := config.Load(f.path, config.Options{Catalog: catalog.All, Offline: true})
	if err != nil {
		return err
	}
	options, err := f.options(cfg)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 1<<16)
	printer, err := f.printer(out)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(cmd.Context())
	defer fail(nil)
	watched := isTerminal(cmd.OutOrStdout())
	options.Emit = func(e *event.Event) {
		err := printer.Print(e)
		if watched && err == nil {
			err = out.Flush()
		}
		if err != nil {
			fail(err)
		}
	}
	meter := progressLine{out: cmd.ErrOrStderr(), shown: time.Now()}
	if !watched && isTerminal(meter.out) {
		options.Progress = meter.show
	}
	result, err := replay.Run(ctx, cfg, options)
	meter.erase()
	if result.Ledger == nil {
		return err
	}
	err = cmp.Or(err, printer.Close(), out.Flush())
	for _, line := range result.Account() {
		fmt.Fprintln(cmd.ErrOrStderr(), printable(line))
	}
	return err
}

func (f *replayFlags) options(cfg *config.Config) (replay.Options, error) {
	options := replay.Options{Show: f.show, Inputs: map[string]string{}}
	switch streams := cfg.Streams(); {
	case f.show != "" || cfg.Err() != nil:
	case len(streams) == 0:
		return options, fmt.Errorf("%s has no sources", f.path)
	case len(cfg.Pipelines) == 1 || len(streams) == 1:
		options.Show = streams[len(streams)-1]
	default:
		return options, errors.New("say what to print with --show NAME" + suggest.Hint("", streams))
	}
	for _, input := range f.inputs {
		source, path, named := strings.Cut(input, "=")
		switch {
		case !named && len(cfg.Sources) == 1:
			source, path = cfg.Sources[0].Name, input
		case path == "":
			return options, fmt.Errorf("--input takes SOURCE=FILE, not %q", input)
		}
		if options.Inputs[source] != "" {
			return options, fmt.Errorf("--input names %[1]s twice; to read several files, pipe them into --input %[1]s=-", source)
		}
		options.Inputs[source] = path
	}
	return options, nil
}

func (f *replayFlags) printer(out *bufio.Writer) (replay.Printer, error) {
	switch format := strings.ToLower(f.format); {
	case format == "csv" || format == "" && f.columns != nil:
		return replay.NewCSV(out, f.columns)
	case format != "" && format != "jsonl" && format != "json":
		return nil, fmt.Errorf("--format is jsonl or csv, not %q", f.format)
	case f.columns != nil:
		return nil, errors.New("--columns goes with --format csv; a `keep` step chooses the fields of JSON")
	}
	return replay.JSONLines{Out: out}, nil
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progressLine is one line of a terminal that is rewritten a few times a second.
type progressLine struct {
	out   io.Writer
	shown time.Time
	used  bool
}

const eraseLine = "\r\x1b[K"

func (l *progressLine) show(p replay.Progress) {
	if time.Since(l.shown) < 200*time.Millisecond {
		return
	}
	l.shown, l.used = time.Now(), true
	text := fmt.Sprintf("%s records, %s", humanize.Comma(p.Records), humanize.Bytes(uint64(p.Read)))
	if p.Size > 0 {
		text += fmt.Sprintf(" of %s (%d%%)", humanize.Bytes(uint64(p.Size)), 100*p.Read/p.Size)
	}
	fmt.Fprint(l.out, eraseLine, text)
}

func (l *progressLine) erase() {
	if l.used {
		fmt.Fprint(l.out, eraseLine)
	}
}

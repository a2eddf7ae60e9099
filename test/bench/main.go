//go:build linux

// Command bench measures the gateway, and any peers it is given, on the same MQTT-to-InfluxDB jobs.
// docs/benchmark.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gateway/test/servers"
)

type options struct {
	subjects  []subject
	workloads []workload
	runs      int
	mqtt311   bool
	dir       string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	opts, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(ctx, opts)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (options, error) {
	var opts options
	var load workload
	flags := flag.NewFlagSet("go run ./test/bench", flag.ExitOnError)
	binaries := map[string]*string{
		"gateway":  flags.String("gateway", "", "the gateway's `binary` (default: build it)"),
		"telegraf": flags.String("telegraf", "", "Telegraf's `binary`"),
		"ekuiper":  flags.String("ekuiper", "", "eKuiper's `binary`, kuiperd, with the influx2 sink built in"),
	}
	subjects := flags.String("subjects", "",
		"`list` of gateway, telegraf, telegraf-disk and ekuiper (default: the gateway, and each given peer in memory)")
	jobs := flags.String("jobs", "forward,trend,window", "`list` of jobs")
	flags.IntVar(&opts.runs, "runs", 3, "runs of each subject and job")
	flags.IntVar(&load.messages, "messages", 300_000, "messages in each run")
	flags.IntVar(&load.rate, "rate", 0,
		fmt.Sprintf("messages a second (default: as fast as the broker takes them, and %d in window)", windowRate))
	flags.IntVar(&load.machines, "machines", 100, "machines, each with its own topic")
	flags.IntVar(&load.fields, "fields", basicFields, "fields in each message")
	flags.BoolVar(&load.shuffle, "shuffle", false, "change the order of the keys in every message")
	flags.BoolVar(&opts.mqtt311, "mqtt311", false, "make the gateway speak MQTT 3.1.1, as the peers always do")
	flags.StringVar(&opts.dir, "dir", "/var/tmp", "`folder` for temporary data, on the disk to measure")
	_ = flags.Parse(args) // Exits on an error.

	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q: try -help", flags.Arg(0))
	case opts.runs < 1 || load.messages < 1 || load.machines < 1 || load.rate < 0:
		return opts, errors.New("-runs, -messages, -machines and -rate must be positive")
	case load.fields < basicFields:
		return opts, fmt.Errorf("-fields must be at least %d", basicFields)
	}
	for name := range strings.SplitSeq(*jobs, ",") {
		if !slices.Contains([]job{forward, trend, window}, job(name)) {
			return opts, fmt.Errorf("unknown job %q: choose from forward, trend and window", name)
		}
		opts.workloads = append(opts.workloads, load.of(job(name)))
	}
	var err error
	opts.subjects, err = chooseSubjects(*subjects, binaries)
	return opts, err
}

func run(ctx context.Context, opts options) error {
	if err := requireDisk(opts.dir); err != nil {
		return err
	}
	parent, err := filepath.Abs(opts.dir)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "gateway-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for i := range opts.subjects {
		if s := &opts.subjects[i]; s.binary == "" {
			s.binary = filepath.Join(dir, "gateway")
			if err := servers.BuildGateway(s.binary); err != nil {
				return err
			}
		}
	}
	core, err := splitCores()
	if err != nil {
		return err
	}
	rows, err := measureAll(ctx, rig{dir: dir, core: core, mqtt311: opts.mqtt311}, opts)
	if err != nil {
		return err
	}
	printReport(os.Stdout, rows)
	if slices.ContainsFunc(rows, row.faulty) {
		return errors.New("a subject lost events or gave wrong results")
	}
	return nil
}

// measureAll lets the subjects take turns, so that a slow spell of the machine touches them alike.
func measureAll(ctx context.Context, r rig, opts options) ([]row, error) {
	var all []row
	for _, load := range opts.workloads {
		rows := make([]row, len(opts.subjects))
		for round := range opts.runs {
			for i, s := range opts.subjects {
				label := fmt.Sprintf("%s, %s, run %d", load.job, s.name, round+1)
				result, err := r.measure(ctx, s, load)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", label, err)
				}
				fmt.Fprintf(os.Stderr, "%s: %s\n", label, result)
				rows[i] = row{job: load.job, subject: s, runs: append(rows[i].runs, result)}
			}
		}
		all = append(all, rows...)
	}
	return all, nil
}

//go:build linux

// Command bench measures the gateway, and any peers it is given, on the same MQTT-to-InfluxDB jobs.
// docs/performance.md describes the method.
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
	"syscall"

	"gateway/test/servers"
)

type options struct {
	subjects []subject
	jobs     []job
	runs     int
	dir      string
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
	var load job
	flags := flag.NewFlagSet("go run ./test/bench", flag.ExitOnError)
	binaries := map[string]*string{
		"gateway":  flags.String("gateway", "", "the gateway's `binary` (default: build it)"),
		"telegraf": flags.String("telegraf", "", "Telegraf's `binary`"),
		"ekuiper":  flags.String("ekuiper", "", "eKuiper's `binary`, kuiperd, with the influx2 sink built in"),
	}
	subjects := flags.String("subjects", "",
		"`list` of gateway, telegraf, telegraf-disk and ekuiper (default: the gateway, and each given peer)")
	jobs := flags.String("jobs", jobNames(), "`list` of jobs")
	flags.IntVar(&opts.runs, "runs", 3, "runs of each subject and job")
	flags.IntVar(&load.messages, "messages", 0, "messages in each run (default: the job's)")
	flags.IntVar(&load.rate, "rate", 0, "messages a second (default: the job's)")
	flags.IntVar(&load.machines, "machines", 0, "machines, each with its own topic (default: the job's)")
	flags.IntVar(&load.fields, "fields", 0, "fields in each message (default: the job's)")
	flags.BoolVar(&load.shuffle, "shuffle", false, "change the order of the keys in every message")
	flags.StringVar(&opts.dir, "dir", "/var/tmp", "`folder` for temporary data, on the disk to measure")
	_ = flags.Parse(args) // Exits on an error.

	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q: try -help", flags.Arg(0))
	case opts.runs < 1 || load.messages < 0 || load.machines < 0 || load.rate < 0:
		return opts, errors.New("-runs, -messages, -machines and -rate must be positive")
	case load.fields != 0 && load.fields < basicFields:
		return opts, fmt.Errorf("-fields must be at least %d", basicFields)
	}
	var jobsErr, subjectsErr error
	opts.jobs, jobsErr = chooseJobs(*jobs, load)
	opts.subjects, subjectsErr = chooseSubjects(*subjects, binaries)
	return opts, errors.Join(jobsErr, subjectsErr)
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
	rows, err := measureAll(ctx, rig{dir: dir, core: core}, opts)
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
	for _, j := range opts.jobs {
		subjects := slices.DeleteFunc(slices.Clone(opts.subjects), func(s subject) bool { return !j.isFor(s) })
		rows := make([]row, len(subjects))
		for round := range opts.runs {
			for i, s := range subjects {
				label := fmt.Sprintf("%s, %s, run %d", j.name, s.name, round+1)
				result, err := r.measure(ctx, s, j)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", label, err)
				}
				fmt.Fprintf(os.Stderr, "%s: %s\n", label, result)
				rows[i] = row{job: j, subject: s, runs: append(rows[i].runs, result)}
			}
		}
		all = append(all, rows...)
	}
	return all, nil
}

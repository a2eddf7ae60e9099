//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"gateway/test/servers/process"
)

// A result is the outcome of one run.
type result struct {
	tally
	process.Usage
	published int
	elapsed   time.Duration // from the first publish to the last delivery
	broker    string
	idleShare float64
}

func (r result) lost() int          { return max(0, r.published-r.delivered-r.wrong) }
func (r result) cpuMicros() float64 { return r.CPU.Seconds() * 1e6 / float64(r.delivered) }
func (r result) perSecond() float64 { return float64(r.delivered) / r.elapsed.Seconds() }
func (r result) peakMB() float64    { return float64(r.PeakRSS) / 1e6 }
func (r result) diskEach() float64  { return float64(r.DiskBytes) / float64(r.delivered) }

func (r result) ownMB() float64         { return float64(r.OwnRSS) / 1e6 }
func (r result) busyPercent() float64   { return 100 * r.CPU.Seconds() / r.elapsed.Seconds() }
func (r result) idlePercent() float64   { return 100 * r.idleShare }
func (r result) elapsedMillis() float64 { return r.elapsed.Seconds() * 1e3 }

// delayMillis is the 99th percentile.
func (r result) delayMillis() float64 {
	if len(r.delays) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(r.delays))[len(r.delays)*99/100].Seconds() * 1e3
}

func (r result) String() string {
	text := fmt.Sprintf("%.1f µs, %.0f events/s, %.0f MB", r.cpuMicros(), r.perSecond(), r.peakMB())
	if r.lost() > 0 {
		text += fmt.Sprintf(", %d lost", r.lost())
	}
	if r.wrong > 0 {
		text += fmt.Sprintf(", %d wrong (%s)", r.wrong, r.firstWrong)
	}
	return text
}

// A row is all the runs of one subject on one job.
type row struct {
	job     job
	subject subject
	runs    []result
}

func (r row) median(of func(result) float64) float64 {
	values := make([]float64, len(r.runs))
	for i, run := range r.runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// faults are sums, since a median would hide one bad run.
func (r row) faults() (lost, wrong int) {
	for _, run := range r.runs {
		lost, wrong = lost+run.lost(), wrong+run.wrong
	}
	return lost, wrong
}

func (r row) faulty() bool {
	lost, wrong := r.faults()
	return lost+wrong > 0
}

// toBestPeer is the row's CPU time over the least of any peer on the same job.
func toBestPeer(r row, all []row) string {
	best := math.Inf(1)
	for _, other := range all {
		if other.job == r.job && other.subject.isPeer() {
			best = min(best, other.median(result.cpuMicros))
		}
	}
	if math.IsInf(best, 1) {
		return "-"
	}
	return fmt.Sprintf("%.2f", r.median(result.cpuMicros)/best)
}

// remark is the figure that a job is run for, if the table has no column for it.
func (r row) remark() string {
	switch {
	case r.job.waiting:
		return fmt.Sprintf("first point after %.0f ms; then idle at %.2f%% of a core", r.median(result.elapsedMillis), r.median(result.idlePercent))
	case r.job.task == rules:
		return fmt.Sprintf("%.1f%% of a core", r.median(result.busyPercent))
	case r.job.task == alarm:
		return fmt.Sprintf("99%% of alarms within %.1f ms", r.median(result.delayMillis))
	}
	return ""
}

// printReport writes a Markdown table, and a list of remarks.
func printReport(out io.Writer, rows []row) {
	fmt.Fprintf(out, "\nMedians of %d runs, through %s\n\n", len(rows[0].runs), rows[0].runs[0].broker)
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "| Job\t| Subject\t| CPU µs/event\t| To best peer\t| Events/s\t| Peak RSS, MB\t| Own, MB\t| Disk B/event\t| Lost\t| Wrong\t|")
	fmt.Fprintln(table, strings.Repeat("| ---\t", 10)+"|")
	var remarks []string
	for _, r := range rows {
		if remark := r.remark(); remark != "" {
			remarks = append(remarks, fmt.Sprintf("\n- %s, %s: %s", r.job.name, r.subject.name, remark))
		}
		if lost, wrong := r.faults(); !r.job.waiting {
			fmt.Fprintf(table, "| %s\t| %s\t| %.1f\t| %s\t| %.0f\t| %.0f\t| %.0f\t| %.0f\t| %d\t| %d\t|\n",
				r.job.name, r.subject.name, r.median(result.cpuMicros), toBestPeer(r, rows), r.median(result.perSecond),
				r.median(result.peakMB), r.median(result.ownMB), r.median(result.diskEach), lost, wrong)
		}
	}
	table.Flush()
	fmt.Fprintln(out, strings.Join(remarks, ""))
}

//go:build unix

package connectortest

import (
	"syscall"
	"testing"
	"time"

	"gateway/connectors"
)

// MeasurePolls reports the process's CPU time for each message of a source, which must have so many values.
func MeasurePolls(b *testing.B, source connectors.Live, values int) {
	var before time.Duration
	polls := -1
	err := Run(b, source, func(m connectors.Message) bool {
		if polls++; polls == 0 {
			b.ResetTimer()
			before = cpuTime(b)
		}
		return len(m.Event.Fields) == values && polls < b.N
	})
	if err != nil || polls != b.N {
		b.Fatalf("after %d whole polls: %v", polls, err)
	}
	b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/poll")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

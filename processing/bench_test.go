package processing_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

// BenchmarkStep shows that no step costs more for each field as events get wider.
func BenchmarkStep(b *testing.B) {
	for _, step := range []string{
		"filter: s1 > 0", "keep: [s*]", `rename: {s*: "t*"}`, `fill: {last: ["*"], by: m}`, "require: {fields: [s*]}",
		"outliers: {s*: {max: 1e9}}", "scale: {s*: {min: 0, max: 2}}", "resample: {every: 1s, by: m}", "deadband: {by: m}", "delta: {field: s1, by: m}",
	} {
		for _, width := range []int{5, 500} {
			name, _, _ := strings.Cut(step, ":")
			b.Run(fmt.Sprint(name, "/", width), func(b *testing.B) {
				source := flowtest.New(b, flowtest.Pipeline(step, "filter: false"), flowtest.Options{}).Flow.Source("in")
				original := flowtest.Event(0, "m", "press")
				for i := range width {
					original.Add(event.NewName(fmt.Sprint("s", i)), event.Float(1))
				}
				message := connectors.Message{Event: &event.Event{}}
				b.ReportAllocs()
				for b.Loop() {
					original.Time += int64(time.Second)
					message.Event.CopyFrom(&original)
					source.Take(&message)
				}
			})
		}
	}
}

package health

import (
	"fmt"
	"runtime"
	"strings"
)

// DescribePanic says what a panic was, and where. It is called while that is being recovered from.
func DescribePanic(cause any) string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	panicking := false
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if panicking && !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%v, in %s at line %d", cause, frame.Function, frame.Line)
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
	return fmt.Sprint(cause)
}

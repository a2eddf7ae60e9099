package opcua

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// These tests wait for servers much of the time, so more of them run at once than there are cores.
	_ = flag.Set("test.parallel", "5")
	// A connection that failed must leave nothing running.
	goleak.VerifyTestMain(m)
}

package opcua

import (
	"testing"

	"go.uber.org/goleak"
)

// A connection that failed must leave nothing running.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

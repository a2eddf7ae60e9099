package servers

import (
	"testing"
	"time"
)

// patience is long because only a failing test waits it out, and a busy machine must not fail one.
const patience = time.Minute

// Eventually calls check until it returns nil. After a minute it fails the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

package connectors

import (
	"errors"
	"fmt"

	"gateway/internal/health"
)

// ErrPanic is a fault in a connector itself.
var ErrPanic = errors.New("an internal error, which is worth reporting")

// Contain turns a panic into a call of fail, which should end the connection.
// Every goroutine that runs a connector's code defers it, since the engine can guard only its own.
func Contain(fail func(error)) {
	if cause := recover(); cause != nil {
		fail(fmt.Errorf("%w: %s", ErrPanic, health.DescribePanic(cause)))
	}
}

package flow

import (
	"slices"

	"gateway/processing"
)

// pace says whose progress reaches a place in the flow.
type pace struct {
	leaders []processing.Leader
	// partial says that some events come by a way that has no leader.
	partial bool
}

func (p pace) merged(other pace) pace {
	return pace{slices.Concat(p.leaders, other.leaders), p.partial || other.partial}
}

// through introduces a step to the leaders before it, and returns the pace after it.
func (p pace) through(step processing.Step) pace {
	if follower, ok := step.(processing.Follower); ok && len(p.leaders) > 0 {
		follower.Follow(!p.partial)
		for _, leader := range p.leaders {
			leader.Lead()
		}
	}
	switch step := step.(type) {
	case processing.Leader:
		return pace{leaders: []processing.Leader{step}}
	case processing.Progressor:
		return pace{partial: true}
	}
	return p
}

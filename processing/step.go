// Package processing is the step contract, and the steps that clean and prepare events.
//
// Steps are plain synchronous code. They know no goroutine, socket or wall
// clock, and the same calls in the same order give the same results, because
// recovery runs them again. So a step never emits in the order of a Go map.
package processing

import (
	"time"

	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Kind describes a type of step.
type Kind = spec.Kind[*Env, Step]

// Step is one stage of a pipeline. It hands its results to Env.Next, and may
// implement any of the further interfaces in this file.
type Step interface {
	// Event takes one event. The step may change it, and clones it to keep it.
	// Likewise, an event handed to Next may come back changed.
	Event(e *event.Event)
}

// Receiver is whatever follows a step.
type Receiver interface {
	Step
	Progressor
}

// Progress is a step's word on how far one of its keys has come. It travels
// with the data, in order, so that a later step need not wait for a later event.
type Progress struct {
	// Step is the sender's Env.ID, and Feeder its key. Relayed marks a word on
	// what feeds the sender. Together they tell a feeder from every other.
	Step, Feeder string
	Relayed      bool
	// Key holds those of the key's fields that no step on the way has rewritten.
	Key []event.Field
	// Until promises that the key emits nothing that lies before this time.
	Until int64
	// Idle says that the key holds nothing back, and need not be waited for.
	Idle bool
	// Unsure makes Until a reason to wait, but none to move on.
	Unsure bool
}

// Progressor is a step that takes progress. Progress passes by any other step.
type Progressor interface {
	// Progress takes one promise. p.Key is valid only during the call.
	Progress(p Progress)
}

// Follower is a Progressor that moves its time by progress.
type Follower interface {
	Progressor
	// Follow says, before any event, that progress will come; if complete, for all of the step's events.
	Follow(complete bool)
}

// Leader is a step that sends progress of its own.
type Leader interface {
	// Lead says, before any event, that a Follower is listening.
	Lead()
	// Announce sends the progress of every active key again.
	Announce()
}

// Rewriter is a step that changes or removes fields that an event already has.
type Rewriter interface {
	Rewrites(name event.Name) bool
}

// Clock is the time of arrival, as steps see it.
type Clock struct {
	// Now is the wall clock, in nanoseconds since the epoch. It may step either way.
	Now int64
	// Elapsed never steps or goes back, and runs on across restarts.
	Elapsed time.Duration
	// Live is like Elapsed, but runs only while the step's sources are connected
	// and caught up. It is what moves a quiet key's time, and stands still in a replay.
	Live time.Duration
	// Replay is set for recorded data. Now and Elapsed are then the newest event time seen.
	Replay bool
}

// Ticker is a step that acts when time passes without events.
type Ticker interface {
	// Tick comes a few times a second while the step's sources are connected
	// and caught up, and in a replay before each event that moves the clock.
	// It must be cheap when nothing is due.
	Tick()
}

// Ender is a step that holds something back until its input ends, as a replay's does.
type Ender interface {
	End()
}

// Drainer is a step that gathers events to work on them together.
type Drainer interface {
	// Drain emits all that is gathered. It comes at the end of each batch and
	// before anything else could overtake the events, Save included.
	Drain()
}

// Finisher is a step that at some point lets nothing through any more, so that a replay can stop.
type Finisher interface {
	Finished() bool
}

// Stateful is a step that remembers. What it saves is part of the format on disk.
type Stateful interface {
	Save(w *codec.Writer)
	// Load restores a newly built step. The caller checks r.Err.
	Load(r *codec.Reader)
	// Held tells how much the step holds right now.
	Held() Held
}

// Held is the size of a step's state.
type Held struct {
	Keys int `json:"keys"`
	// Items counts what is held beyond one record for each key: events, values or open windows.
	Items int `json:"items"`
	// Events are those items that were received, and are not yet counted under any outcome.
	Events int `json:"events"`
}

// Alarming is a step that knows which of its alarms are on.
type Alarming interface {
	Alarms(yield func(Alarm) bool)
}

// Alarm is an alarm that is on for one key.
type Alarm struct {
	Name event.Name
	// Key is valid only until the next alarm is yielded.
	Key []event.Field
	// Since is the event time at which its condition began to hold.
	Since int64
}

// Side is a second input of a step.
type Side struct {
	// Setting is the setting that names the stream, for error messages.
	Setting string
	// Stream is a source or pipeline.
	Stream string
	// Step takes the stream's events. It gets progress if it is a Progressor.
	Step Step
	// Timed makes the stream's sources count for Clock.Live and Tick, as the main input's do.
	Timed bool
	// Needs is Env.Needs for the stream's events.
	Needs [][]event.Name
}

// Sided is a step with further inputs. Of events with equal times in a
// replay, and of copies of one event, a side gets its own first.
type Sided interface {
	Sides() []Side
}

// StepFunc makes a Step of a function.
type StepFunc func(e *event.Event)

// Event calls f.
func (f StepFunc) Event(e *event.Event) { f(e) }

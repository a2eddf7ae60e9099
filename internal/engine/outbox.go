package engine

import (
	"time"

	"gateway/buffer"
	"gateway/internal/codec"
	"gateway/internal/event"
)

// outbox gathers events into a batch of a sink's stream, which a backlog reads back.
// A batch starts with the elapsed time, and in its events the pipeline takes the source's place.
type outbox struct {
	codec.Writer
	events  int
	encoder event.Encoder
}

func (o *outbox) add(elapsed time.Duration, pipeline event.Name, e *event.Event) {
	if o.events == 0 {
		o.Int(int64(elapsed))
	}
	source := e.Source
	e.Source = pipeline
	o.encoder.Encode(&o.Writer, e)
	e.Source = source
	o.events++
}

// take empties the outbox. The batch is valid until the next add.
func (o *outbox) take() buffer.Batch {
	batch := buffer.Batch{Items: o.events, Data: o.Data}
	if o.Reset(); cap(o.Data) > 2*commitBytes {
		o.Data = nil
	}
	o.encoder.Reset()
	o.events = 0
	return batch
}

package engine

import (
	"time"

	"gateway/buffer"
	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/event"
)

// One Write of a sink gets at most so many events, or so many values.
const (
	writeEvents = 5000
	writeValues = 20_000
	readBytes   = 128 << 10
)

// backlog turns a sink's stream back into events. It belongs to the sink's goroutine.
type backlog struct {
	reader *buffer.Reader
	// position is that of the first event of outputs.
	position buffer.Position
	outputs  []connectors.Output
	// memory holds the outputs, after so many that are done, and files where each came from.
	memory []connectors.Output
	done   int
	files  []uint64

	// records are still to be decoded. Of the first, data is what is left, from the event numbered next.
	records []buffer.Record
	data    *codec.Reader
	decoder event.Decoder
	next    uint64
	queued  time.Duration
	// asOf is the elapsed time up to which the outputs' Waited counts.
	asOf time.Duration
}

func newBacklog(b *buffer.Buffer, stream string) *backlog {
	reader, position := b.Reader(stream)
	return &backlog{reader: reader, position: position}
}

// fill decodes further events, after those that are not done. It moves the position past any that are lost.
func (b *backlog) fill() (err error) {
	count, values := len(b.outputs), 0
	for i := range count {
		// Swapping leaves each place with memory of its own.
		b.memory[i], b.memory[b.done+i], b.files[i] = b.memory[b.done+i], b.memory[i], b.files[b.done+i]
		values += len(b.memory[i].Fields)
	}
	b.outputs, b.done = b.memory[:count], 0
	if len(b.records) == 0 {
		if b.records, err = b.reader.Next(writeEvents, readBytes); err != nil {
			return err
		}
	}
	for len(b.records) > 0 && count < writeEvents && values < writeValues {
		record := &b.records[0]
		if b.data == nil {
			if record.First > b.position.Item+uint64(count) {
				if count > 0 {
					break
				}
				b.position = buffer.Position{Item: record.First, Segment: record.Segment}
			}
			b.data, b.decoder, b.next = codec.NewReader(record.Data), event.Decoder{}, record.First
			b.queued = time.Duration(b.data.Int())
		}
		if b.next == record.First+uint64(record.Items) {
			b.records, b.data = b.records[1:], nil
			continue
		}
		if count == len(b.memory) {
			b.memory, b.files = append(b.memory, connectors.Output{}), append(b.files, 0)
		}
		b.files[count] = record.Segment
		output := &b.memory[count]
		b.decoder.Decode(b.data, &output.Event)
		output.Pipeline, output.Source, output.Waited = output.Source.String(), event.Name{}, b.asOf-b.queued
		if b.next++; b.next > b.position.Item {
			count, values = count+1, values+len(output.Fields)
		}
	}
	b.outputs = b.memory[:count]
	return nil
}

// at returns the outputs as they are at an elapsed time.
func (b *backlog) at(elapsed time.Duration) []connectors.Output {
	for i := range b.outputs {
		b.outputs[i].Waited += elapsed - b.asOf
	}
	b.asOf = elapsed
	return b.outputs
}

// advance marks the first events as done.
func (b *backlog) advance(done int) {
	b.outputs, b.done = b.outputs[done:], b.done+done
	b.position = buffer.Position{Item: b.position.Item + uint64(done), Segment: b.files[b.done-1]}
}

// idle returns a channel to wait on, or nil if there is more to do.
func (b *backlog) idle() <-chan struct{} {
	if len(b.outputs) > 0 || len(b.records) > 0 {
		return nil
	}
	return b.reader.Ready()
}

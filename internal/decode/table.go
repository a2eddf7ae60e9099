package decode

import (
	"bytes"
	"errors"
	"io"

	"gateway/internal/event"
	"gateway/internal/health"
)

// ReadTable reads all of a table. It has no time, and its header should have the keys. The first fault ends it.
func ReadTable(data []byte, s TableSettings, keys []string, warnings health.Reporter, row func(e *event.Event, line int) error) error {
	r, err := NewReader(bytes.NewReader(data), &Settings{TableSettings: s}, Options{Health: warnings})
	if err != nil {
		return err
	}
	r.expected, r.trials = keys, 0
	var rows collector
	for {
		rows = collector{}
		if err := r.Next(&rows); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if rows.fault != nil {
			return faultf(rows.fault.reason, "line %d: %s", r.recordLine, rows.fault.detail)
		}
		for i := range rows.events {
			if err := row(&rows.events[i], r.recordLine); err != nil {
				return err
			}
		}
	}
}

// collector keeps the events of a record, and its first fault other than a missing value.
type collector struct {
	events []event.Event
	fault  *fault
}

func (c *collector) Event(e *event.Event) { c.events = append(c.events, e.Clone()) }
func (c *collector) Reply(string, []byte) {}

func (c *collector) Reject(reason, detail string) {
	if c.fault == nil {
		c.fault = &fault{reason, detail}
	}
}

func (c *collector) SetAside(reason, detail string) {
	if reason != reasonInvalid {
		c.Reject(reason, detail)
	}
}

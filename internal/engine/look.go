package engine

import (
	"context"
	"encoding/json"
	"time"

	"gateway/internal/flow"
)

// Recent returns the latest events of those among some sources and pipelines that run.
func (e *Engine) Recent(ctx context.Context, names ...string) (map[string]flow.Recent, error) {
	streams := map[string]flow.Recent{}
	return streams, e.call(ctx, func() {
		e.process()
		for _, name := range names {
			if latest, found := e.flow.Recent(name); found {
				streams[name] = latest
			}
		}
	})
}

const listedAlarms = 200

// Alarms are those that are on: how many, and the first of them.
type Alarms struct {
	Count  int     `json:"count"`
	Alarms []Alarm `json:"alarms"`
}

// Alarm is an alarm that is on for one key.
type Alarm struct {
	Pipeline string                     `json:"pipeline"`
	Name     string                     `json:"name"`
	Key      map[string]json.RawMessage `json:"key"`
	Since    time.Time                  `json:"since,omitzero"`
}

// Alarms lists the alarms that are on.
func (e *Engine) Alarms(ctx context.Context) (Alarms, error) {
	on := Alarms{Alarms: []Alarm{}}
	err := e.call(ctx, func() {
		for pipeline, alarm := range e.flow.Alarms {
			if on.Count++; on.Count > listedAlarms {
				continue
			}
			listed := Alarm{Pipeline: pipeline, Name: alarm.Name.String(), Key: map[string]json.RawMessage{}}
			for _, field := range alarm.Key {
				listed.Key[field.Name.String()] = field.Value.AppendJSON(nil)
			}
			listed.Since = time.Unix(0, alarm.Since).UTC()
			on.Alarms = append(on.Alarms, listed)
		}
	})
	return on, err
}

package flow

import (
	"gateway/internal/event"
	"gateway/processing"
)

// Inspect shows what enters each step of a pipeline, counted from 0, before the step has it.
func (f *Flow) Inspect(pipeline string, see func(step int, e *event.Event)) {
	for _, p := range f.pipelines {
		for i, s := range p.stages {
			if p.Name == pipeline {
				s.inspect = func(e *event.Event) { see(i, e) }
			}
		}
	}
}

// Alarms yields each alarm that is on, with its pipeline.
func (f *Flow) Alarms(yield func(string, processing.Alarm) bool) {
	for _, s := range f.stages {
		if step, ok := s.step.(processing.Alarming); ok {
			for alarm := range step.Alarms {
				if !yield(s.pipeline.Name, alarm) {
					return
				}
			}
		}
	}
}

package aas

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/internal/event"
)

// target is an element, or with no submodel the place of one that is absent.
type target struct {
	submodel *aas.Remote
	path     string
}

// write is one value for one element.
type write struct {
	target
	// element is a copy that has the new value.
	element aas.Element
	// blocked says why it cannot be made until the twin or the settings change.
	blocked error
}

// plan is what one event asks for, and what has come of it.
type plan struct {
	writes []write
	// faults are the values that can never be written.
	faults  []connectors.Fault
	written bool
	// superseded says that a value was left out for a newer one.
	superseded bool
}

func (p *plan) fault(reason string, err error) {
	p.faults = append(p.faults, connectors.Fault{Reason: reason, Detail: err.Error()})
}

func (p *plan) block(address, name string, why error) {
	p.writes = append(p.writes, write{target: target{path: address + " " + name}, blocked: why})
}

// blockEvent blocks value by value, so that only a newer value of the same field supersedes one.
func (s *sink) blockEvent(p *plan, address string, e *event.Event, why error) {
	for i := range s.fields {
		if field := &s.fields[i]; !field.valueIn(e).Missing() {
			p.block(address, field.path, why)
		}
	}
	if len(s.fields) == 0 {
		for _, field := range e.Fields {
			p.block(address, field.Name.String(), why)
		}
	}
}

// plans opens all twins first, since whether one is absent by mistake shows only beside the others.
func (s *sink) plans(ctx context.Context, outputs []connectors.Output) ([]plan, error) {
	plans, routes, addresses := make([]plan, len(outputs)), make([]*route, len(outputs)), make([]string, len(outputs))
	for i := range outputs {
		var err error
		if addresses[i], err = s.routes.address(&outputs[i].Event); err != nil {
			plans[i].fault("no key", err)
		} else if routes[i], err = s.routes.open(ctx, addresses[i]); err != nil {
			return nil, err
		} else if routes[i].absent == nil {
			s.notePresent(routes[i], &outputs[i].Event)
		}
	}
	for i, r := range routes {
		switch {
		case r == nil:
		case r.absent == nil:
			s.planEvent(&plans[i], r, addresses[i], &outputs[i].Event)
		case errors.Is(r.absent, aas.ErrNotFound) && s.routes.byKey() && s.routes.haveTwins(ctx):
			plans[i].fault("unknown twin", r.absent)
		case errors.Is(r.absent, aas.ErrNotFound) || s.routes.haveTwins(ctx):
			s.blockEvent(&plans[i], addresses[i], &outputs[i].Event, r.absent)
		default:
			return nil, r.absent
		}
	}
	return plans, nil
}

func (s *sink) notePresent(r *route, e *event.Event) {
	for i := range s.fields {
		if field := &s.fields[i]; !field.present {
			_, field.present = r.find(field.path)
		}
	}
	if len(s.fields) == 0 && !r.matched {
		r.matched = slices.ContainsFunc(e.Fields, func(field event.Field) bool { return r.named(field.Name.String()) != "" })
		s.matched = s.matched || r.matched
	}
}

func (s *sink) planEvent(p *plan, r *route, address string, e *event.Event) {
	if len(s.fields) == 0 {
		s.planByName(p, r, address, e)
	}
	for i := range s.fields {
		field := &s.fields[i]
		value := field.valueIn(e)
		if value.Missing() {
			continue
		}
		switch found, ok := r.find(field.path); {
		case ok:
			s.planValue(p, found, value)
		case field.present && s.routes.byKey() && len(r.twin.Unread) == 0:
			// Other keys' twins have it, so the name is right.
			p.fault("unknown element", r.explain(field.path))
		default:
			p.block(address, field.path, r.explain(field.path))
		}
	}
}

func (s *sink) planByName(p *plan, r *route, address string, e *event.Event) {
	for _, field := range e.Fields {
		if found, ok := r.find(r.named(field.Name.String())); ok {
			s.planValue(p, found, field.Value)
		}
	}
	i := slices.IndexFunc(e.Fields, func(field event.Field) bool { return !field.Tag })
	if i >= 0 && (!s.matched || !r.matched && len(r.twin.Unread) > 0) {
		s.blockEvent(p, address, e, fmt.Errorf("no element is named like a field, so say in `fields` where each goes: %w", r.explain(e.Fields[i].Name.String())))
	}
}

func (s *sink) planValue(p *plan, to place, value event.Value) {
	var err error
	switch items := value.List(); {
	case to.element.IsValueList() && len(items) == len(to.element.Children):
		for i, item := range items {
			if !item.Missing() {
				s.planValue(p, place{to.submodel, to.element.ChildPath(to.path, i), &to.element.Children[i]}, item)
			}
		}
		return
	case to.element.IsValueList():
		err = fmt.Errorf("it is a list of %d, which cannot hold %.80s", len(to.element.Children), value.AppendJSON(nil))
	default:
		w := write{target: target{to.submodel, to.path}, element: *to.element}
		if err = w.element.Assign(value, s.env.Zone); err == nil {
			p.writes = append(p.writes, w)
			return
		}
	}
	p.fault("wrong type", fmt.Errorf("element %s: %w", to.path, err))
}

// explain says that an element is absent, and has it sought again soon. It remembers the answer, since finding the nearest match takes time.
func (r *route) explain(path string) error {
	if r.explained[path] == nil {
		r.explained[path] = errors.New(r.absence(path))
		if soon := time.Now().Add(absenceLife); soon.Before(r.expires) {
			r.expires = soon
		}
	}
	return r.explained[path]
}

// supersede leaves only each element's last write. It returns how many plans, from the first on, then have none.
func supersede(plans []plan) (outdated int) {
	taken := map[target]bool{}
	outdated = len(plans)
	for i := len(plans) - 1; i >= 0; i-- {
		p := &plans[i]
		before := len(p.writes)
		p.writes = slices.DeleteFunc(p.writes, func(w write) bool { return taken[w.target] })
		p.superseded = len(p.writes) < before
		for _, w := range p.writes {
			taken[w.target], outdated = true, i
		}
	}
	return outdated
}

// outcome accounts for the events of the plans.
func outcome(plans []plan) (o connectors.Outcome) {
	for _, p := range plans {
		if p.superseded && !p.written && len(p.faults) == 0 {
			o.Drop("superseded")
		} else {
			o.Add(p.written, p.faults)
		}
	}
	return o
}

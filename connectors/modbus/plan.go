package modbus

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/simonvetter/modbus"

	"gateway/connectors/register"
	"gateway/internal/event"
	"gateway/internal/spec"
)

type field struct {
	Holding  *int `setting:"holding" min:"0" max:"65535" doc:"The address of a holding register (function 3)."`
	Input    *int `setting:"input" min:"0" max:"65535" doc:"The address of an input register (function 4)."`
	Coil     *int `setting:"coil" min:"0" max:"65535" doc:"The address of a coil (function 1)."`
	Discrete *int `setting:"discrete" min:"0" max:"65535" doc:"The address of a discrete input (function 2)."`
	register.Format
}

// table is one of a device's four address spaces.
type table int

const (
	holding table = iota
	input
	coil
	discrete
)

const addresses = 1 << 16

func (t table) String() string { return [...]string{"holding", "input", "coil", "discrete"}[t] }

func (t table) holdsBits() bool { return t >= coil }

// point is where a field is.
type point struct {
	name           event.Name
	table          table
	address, count int
	decode         func([]byte) event.Value
}

func pointsOf(s *settings) ([]point, error) {
	if len(s.Fields) == 0 {
		return nil, register.NoFields()
	}
	var points []point
	var mistakes []error
	for _, field := range s.Fields {
		p, err := newPoint(field.Name, field.Value, s)
		points, mistakes = append(points, p), append(mistakes, err)
	}
	return points, errors.Join(mistakes...)
}

func newPoint(name string, f field, s *settings) (point, error) {
	p, given := point{name: event.NewName(name), count: 1}, 0
	for t, address := range []*int{holding: f.Holding, input: f.Input, coil: f.Coil, discrete: f.Discrete} {
		if address != nil {
			p.table, p.address = table(t), *address
			given++
		}
	}
	path, err := register.FieldPath(name)
	switch {
	case err != nil:
		return p, err
	case given != 1:
		return p, spec.Errorf(path, "%s needs exactly one of holding, input, coil and discrete", name)
	case p.table.holdsBits() && !reflect.ValueOf(f.Format).IsZero():
		return p, spec.Errorf(path, "%s is true or false, and takes no setting beside its address", name)
	case p.table.holdsBits():
		p.decode = func(data []byte) event.Value { return event.Bool(data[1] != 0) }
		return p, nil
	}
	decoder, err := f.Decoder(path, s.Order)
	if err != nil {
		return p, err
	}
	p.decode, p.count = decoder.Decode, (decoder.Size()+1)/2
	switch {
	case decoder.Size()%2 == 1 && f.Length == 0:
		return p, spec.Errorf(path+".type", "registers have 16 bits; for a part of them, take a longer type and `bits: 0-%d`", decoder.Size()*8-1)
	case p.address+p.count > addresses:
		return p, spec.Errorf(path, "%s would end beyond address %d", name, addresses-1)
	case p.count > s.MaxRegisters:
		return p, spec.Errorf(path, "%s takes %d registers, more than max_registers", name, p.count)
	}
	return p, nil
}

// explain words the device's refusal to read the point.
func (p point) explain(err error) string {
	text := fmt.Sprintf("%s (%s %d): %v", p.name, p.table, p.address, err)
	// Many manuals number each table from 1, behind a digit that names it.
	if first := [...]int{holding: 40001, input: 30001, coil: 1, discrete: 10001}[p.table]; p.table != coil && p.address >= first && p.address < first+9999 {
		text += fmt.Sprintf("; a manual's %d is usually address %d", p.address, p.address-first)
	}
	return text
}

// request reads the addresses from start up to end, for the points within.
type request struct {
	table      table
	start, end int
	points     []point
}

// spanning makes a request for points that are sorted by address.
func spanning(points []point) request {
	r := request{table: points[0].table, start: points[0].address, points: points}
	for _, p := range points {
		r.end = max(r.end, p.address+p.count)
	}
	return r
}

// merge plans the fewest requests. No value is split between two, since it could change in between.
func merge(points []point, maxGap, maxRegisters int) (requests []request) {
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.address, b.address)) })
	for len(points) > 0 {
		first, limit := points[0], maxRegisters
		if first.table.holdsBits() {
			limit *= 16
		}
		taken, end := 1, first.address+first.count
		for _, p := range points[1:] {
			if p.table != first.table || p.address > end+maxGap || p.address+p.count > first.address+limit {
				break
			}
			taken, end = taken+1, max(end, p.address+p.count)
		}
		requests, points = append(requests, spanning(points[:taken])), points[taken:]
	}
	return requests
}

// read appends the answer to data. A bit, too, takes two bytes.
func (r request) read(client *modbus.ModbusClient, data []byte) ([]byte, error) {
	start, count := uint16(r.start), uint16(r.end-r.start)
	if !r.table.holdsBits() {
		words, err := client.ReadRegisters(start, count, [...]modbus.RegType{holding: modbus.HOLDING_REGISTER, input: modbus.INPUT_REGISTER}[r.table])
		for _, word := range words {
			data = binary.BigEndian.AppendUint16(data, word)
		}
		return data, err
	}
	readBits := client.ReadCoils
	if r.table == discrete {
		readBits = client.ReadDiscreteInputs
	}
	bits, err := readBits(start, count)
	for _, bit := range bits {
		if data = append(data, 0, 0); bit {
			data[len(data)-1] = 1
		}
	}
	return data, err
}

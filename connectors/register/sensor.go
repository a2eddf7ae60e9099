package register

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
)

// Polling is the settings that I2C and SPI sources share. Embed it.
type Polling struct {
	Every time.Duration `setting:"every,neutral" default:"1s" min:"1ms" doc:"How often to read."`
	Setup []Command     `setting:"setup" doc:"What to send before the first reading, and again after each failure."`
	Order
}

// Command is bytes for a chip, and the time that it needs for them.
type Command struct {
	Write []int         `setting:"write" min:"0" max:"255" doc:"Bytes to send first, in a transfer of their own."`
	Wait  time.Duration `setting:"wait" min:"0" max:"10s" doc:"How long the chip then needs, such as for a conversion."`
}

// Reading is the settings that a field of an I2C and of an SPI source share. Embed it.
type Reading struct {
	Command
	At int `setting:"at" min:"0" max:"1024" doc:"The byte of the answer at which the value starts, counted from 0."`
	Format
}

// Field is a named Reading, with the bytes that ask the chip for it.
type Field struct {
	Name    string
	Request []int
	Reading
}

// Bus sends a request to a chip, and fills answer, which may be empty.
type Bus func(request, answer []byte) error

// Sensor is a chip, as its settings describe it.
type Sensor struct {
	every     time.Duration
	setup     []Command
	transfers []transfer
	fields    []sensorField
}

// transfer is one question to the chip. Fields that ask the same share it.
type transfer struct {
	before          Command
	request, answer []byte
}

type sensorField struct {
	name         event.Name
	transfer, at int
	decoder      *Decoder
}

// NewSensor checks the fields, and plans their transfers in the order in which they are written.
func NewSensor(polling Polling, fields []Field) (*Sensor, error) {
	if len(fields) == 0 {
		return nil, NoFields()
	}
	s := &Sensor{every: polling.Every, setup: polling.Setup}
	var mistakes []error
	for _, field := range fields {
		path, nameErr := FieldPath(field.Name)
		decoder, err := field.Decoder(path, polling.Order)
		if mistakes = append(mistakes, nameErr, err); err != nil {
			continue
		}
		i := s.transferFor(field.Command, toBytes(field.Request))
		if size := field.At + decoder.Size(); size > len(s.transfers[i].answer) {
			s.transfers[i].answer = make([]byte, size)
		}
		s.fields = append(s.fields, sensorField{event.NewName(field.Name), i, field.At, decoder})
	}
	return s, errors.Join(mistakes...)
}

func (s *Sensor) transferFor(before Command, request []byte) int {
	i := slices.IndexFunc(s.transfers, func(t transfer) bool {
		return slices.Equal(t.before.Write, before.Write) && bytes.Equal(t.request, request)
	})
	if i < 0 {
		i, s.transfers = len(s.transfers), append(s.transfers, transfer{before: before, request: request})
	}
	s.transfers[i].before.Wait = max(s.transfers[i].before.Wait, before.Wait)
	return i
}

// Run sets the chip up and polls it, until a transfer fails or ctx ends.
func (s *Sensor) Run(ctx context.Context, intake connectors.Intake, bus Bus) error {
	for _, command := range s.setup {
		if err := command.send(ctx, bus); err != nil {
			return err
		}
	}
	return connectors.Poll(ctx, intake, s.every, func(ctx context.Context) (connectors.Message, error) {
		for _, t := range s.transfers {
			if err := t.before.send(ctx, bus); err != nil {
				return connectors.Message{}, err
			}
			if err := bus(t.request, t.answer); err != nil {
				return connectors.Message{}, err
			}
		}
		e := NewEvent(len(s.fields))
		for _, field := range s.fields {
			e.Add(field.name, field.decoder.Decode(s.transfers[field.transfer].answer[field.at:]))
		}
		return connectors.Message{Event: e}, nil
	})
}

func (c Command) send(ctx context.Context, bus Bus) error {
	if len(c.Write) > 0 {
		if err := bus(toBytes(c.Write), nil); err != nil {
			return err
		}
	}
	return connectors.Pause(ctx, c.Wait)
}

func toBytes(numbers []int) []byte {
	data := make([]byte, len(numbers))
	for i, number := range numbers {
		data[i] = byte(number)
	}
	return data
}

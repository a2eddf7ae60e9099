// Package spi is the source that polls a chip on an SPI port.
package spi

import (
	"context"
	"fmt"
	"strings"

	"periph.io/x/conn/v3/driver/driverreg"
	"periph.io/x/conn/v3/physic"
	"periph.io/x/conn/v3/spi"
	"periph.io/x/conn/v3/spi/spireg"
	_ "periph.io/x/host/v3/gpioioctl" // sysfs does not start without it
	_ "periph.io/x/host/v3/sysfs"     // the driver of /dev/spidev*

	"gateway/connectors"
	"gateway/connectors/register"
	"gateway/internal/spec"
)

// Source describes the `spi` source.
var Source = spec.Describe(spec.About{
	Name: "spi",
	Doc:  "Polls a chip on one of the box's SPI ports, as its transfers are described here.",
	Example: `port: /dev/spidev0.0
fields:
  volts: {send: [0x01, 0x80], at: 1, bits: 0-9, scale: 0.00322265625}`,
}, newSource)

const bitsPerWord = 8

type settings struct {
	Port   string          `setting:"port,required" doc:"The bus and chip select, such as /dev/spidev0.0."`
	Speed  int             `setting:"speed,neutral" default:"1000000" min:"100" max:"100000000" doc:"The clock, in Hz."`
	Mode   int             `setting:"mode" min:"0" max:"3" doc:"The SPI mode: the clock's polarity times two, plus its phase."`
	Fields spec.Map[field] `setting:"fields,required" doc:"The values to read, by name."`
	register.Polling
}

type field struct {
	Send []int `setting:"send" min:"0" max:"255" doc:"The bytes to send while the answer comes in. Zeros follow until the value is complete."`
	register.Reading
}

type source struct {
	*settings
	sensor *register.Sensor
}

func newSource(s *settings, _ connectors.Env) (connectors.Source, error) {
	var fields []register.Field
	for _, f := range s.Fields {
		fields = append(fields, register.Field{Name: f.Name, Request: f.Value.Send, Reading: f.Value.Reading})
	}
	sensor, err := register.NewSensor(s.Polling, fields)
	return &source{s, sensor}, err
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	port, err := open(s.Port)
	if err != nil {
		return err
	}
	defer port.Close()
	chip, err := port.Connect(physic.Frequency(s.Speed)*physic.Hertz, spi.Mode(s.Mode), bitsPerWord)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Port, err)
	}
	return s.sensor.Run(ctx, intake, func(request, answer []byte) error {
		// As many bytes come in as go out.
		size := max(len(request), len(answer))
		sent, received := make([]byte, size), make([]byte, size)
		copy(sent, request)
		if err := chip.Tx(sent, received); err != nil {
			return fmt.Errorf("%s: %w", s.Port, err)
		}
		copy(answer, received)
		return nil
	})
}

func open(name string) (spi.PortCloser, error) {
	if _, err := driverreg.Init(); err != nil {
		return nil, err
	}
	var names []string
	for _, port := range spireg.All() {
		names = append(names, port.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("cannot open %s: the box has no /dev/spidev*; enable SPI, and restart the gateway", name)
	}
	port, err := spireg.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s (the box has %s): %w", name, strings.Join(names, ", "), err)
	}
	return port, nil
}

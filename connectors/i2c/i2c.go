// Package i2c is the source that polls a chip on an I2C bus.
package i2c

import (
	"context"
	"fmt"
	"strings"

	"periph.io/x/conn/v3/driver/driverreg"
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/i2c/i2creg"
	_ "periph.io/x/host/v3/gpioioctl" // sysfs does not start without it
	_ "periph.io/x/host/v3/sysfs"     // the driver of /dev/i2c-*

	"gateway/connectors"
	"gateway/connectors/register"
	"gateway/internal/spec"
)

// Source describes the `i2c` source.
var Source = spec.Describe(spec.About{
	Name: "i2c",
	Doc:  "Polls a chip on one of the box's I2C buses, as its registers are described here.",
	Example: `bus: 1
address: 0x48
fields:
  temperature: {register: 0x00, type: int16, bits: 4-15, scale: 0.0625}`,
}, newSource)

type settings struct {
	Bus     string          `setting:"bus,required" doc:"The bus, such as 1 or /dev/i2c-1."`
	Address int             `setting:"address,required" min:"1" max:"127" doc:"The chip's 7-bit address, as i2cdetect shows it, such as 0x48."`
	Fields  spec.Map[field] `setting:"fields,required" doc:"The values to read, by name."`
	register.Polling
}

type field struct {
	Register []int `setting:"register" min:"0" max:"255" doc:"The register to read: one byte, or a list of them. Without it, the chip is just read."`
	register.Reading
}

type source struct {
	bus     string
	address uint16
	sensor  *register.Sensor
}

func newSource(s *settings, _ connectors.Env) (connectors.Source, error) {
	var fields []register.Field
	for _, f := range s.Fields {
		fields = append(fields, register.Field{Name: f.Name, Request: f.Value.Register, Reading: f.Value.Reading})
	}
	sensor, err := register.NewSensor(s.Polling, fields)
	return &source{bus: s.Bus, address: uint16(s.Address), sensor: sensor}, err
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	bus, err := open(s.bus)
	if err != nil {
		return err
	}
	defer bus.Close()
	return s.sensor.Run(ctx, intake, func(request, answer []byte) error {
		if err := bus.Tx(s.address, request, answer); err != nil {
			return fmt.Errorf("no answer from address %#02x on bus %s; check the wiring and the address: %w", s.address, s.bus, err)
		}
		return nil
	})
}

func open(name string) (i2c.BusCloser, error) {
	if _, err := driverreg.Init(); err != nil {
		return nil, err
	}
	var names []string
	for _, bus := range i2creg.All() {
		names = append(names, bus.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("cannot open bus %s: the box has no /dev/i2c-*; enable I2C, load the module i2c-dev, and restart the gateway", name)
	}
	bus, err := i2creg.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot open bus %s (the box has %s): %w", name, strings.Join(names, ", "), err)
	}
	return bus, nil
}

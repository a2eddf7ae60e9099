// Package gpio reads the box's own pins as a source, and drives them as a sink.
package gpio

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"periph.io/x/conn/v3/driver/driverreg"
	"periph.io/x/conn/v3/gpio"
	"periph.io/x/conn/v3/gpio/gpioreg"

	// The drivers for single boards stay out, since they write to /dev/mem behind the kernel's back.
	"periph.io/x/host/v3/gpioioctl"

	"gateway/connectors/register"
	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// Wiring is the settings that inputs and outputs share.
type Wiring struct {
	Pin    string `setting:"pin,required" doc:"The line's name as gpioinfo shows it, such as GPIO17, or its chip and number, such as gpiochip0:17."`
	Invert bool   `setting:"invert" doc:"Makes the low level mean true."`
}

func (w Wiring) wiring() Wiring { return w }

func checkWiring[T interface{ wiring() Wiring }](fields spec.Map[T]) error {
	if len(fields) == 0 {
		return register.NoFields()
	}
	var mistakes []error
	users := map[string]string{}
	for _, field := range fields {
		path, err := register.FieldPath(field.Name)
		mistakes = append(mistakes, err)
		pin := field.Value.wiring().Pin
		if _, err := strconv.Atoi(pin); err == nil {
			mistakes = append(mistakes, spec.Errorf(path+".pin",
				"%[1]s could be a place on the header or a line; write a name such as GPIO%[1]s, or gpiochip0:%[1]s", pin))
		}
		if other, taken := users[pin]; taken {
			mistakes = append(mistakes, spec.Errorf(path+".pin", "%s is the pin of %q already", pin, other))
		}
		users[pin] = field.Name
	}
	return errors.Join(mistakes...)
}

// holders says who has each pin. The kernel keeps only other processes away from it.
var holders sync.Map

// claim takes a pin until it is released.
func claim(name, holder string) (gpio.PinIO, error) {
	if _, err := driverreg.Init(); err != nil {
		return nil, err
	}
	pin, err := find(name)
	if err != nil {
		return nil, err
	}
	if other, taken := holders.LoadOrStore(pin, holder); taken {
		return nil, fmt.Errorf("%s is in use by %s", name, other)
	}
	return pin, nil
}

func release(pin gpio.PinIO) {
	if line, ok := pin.(interface{ Close() }); ok {
		line.Close()
	}
	holders.Delete(pin)
}

func find(name string) (gpio.PinIO, error) {
	var names []string
	for _, chip := range gpioioctl.Chips {
		for _, line := range chip.Lines() {
			numbered := fmt.Sprintf("%s:%d", chip.Name(), line.Number())
			if strings.EqualFold(name, line.Name()) || strings.TrimPrefix(name, "/dev/") == numbered {
				return line, nil
			}
			names = append(names, numbered)
		}
	}
	if pin := gpioreg.ByName(name); pin != nil {
		return pin, nil
	}
	for _, pin := range gpioreg.All() {
		names = append(names, pin.Name())
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("there is no pin %s: the gateway could open no /dev/gpiochip*; give its user access to them, and restart it", name)
	}
	return nil, fmt.Errorf("there is no pin %q%s", name, suggest.Hint(name, names))
}

// Package plant tests the connectors for a plant's own devices through the daemon.
package plant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"periph.io/x/conn/v3/conntest"
	"periph.io/x/conn/v3/gpio"
	"periph.io/x/conn/v3/gpio/gpioreg"
	"periph.io/x/conn/v3/gpio/gpiotest"
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/i2c/i2creg"
	"periph.io/x/conn/v3/i2c/i2ctest"
	"periph.io/x/conn/v3/spi"
	"periph.io/x/conn/v3/spi/spireg"
	"periph.io/x/conn/v3/spi/spitest"

	"gateway/internal/daemon"
	"gateway/test/servers"
)

const anyPort = "web: {listen: \"127.0.0.1:0\"}\n"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// example is a file of examples/hardware. Its daemon runs in the test's process, where periph's fakes are.
type example struct {
	t   *testing.T
	dir string
}

// newExample renames the buses and pins, so that a machine that has real ones keeps them untouched.
func newExample(t *testing.T, name string) example {
	text, err := os.ReadFile(filepath.Join(servers.Root(t), "examples", "hardware", name))
	must(t, err)
	faked := strings.NewReplacer("bus: 1", "bus: fake", "/dev/spidev0.0", "fake", "GPIO", "FAKE").Replace(string(text))
	e := example{t, t.TempDir()}
	must(t, os.WriteFile(filepath.Join(e.dir, "gateway.yaml"), []byte(anyPort+faked), 0o600))
	return e
}

func (e example) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() {
		stopped <- daemon.Run(ctx, daemon.Options{
			ConfigPath: filepath.Join(e.dir, "gateway.yaml"), DataDir: filepath.Join(e.dir, "data"), Log: slog.New(slog.NewTextHandler(e.t.Output(), nil)),
		})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			e.t.Error(err)
		}
	})
	e.t.Cleanup(stop)
	return stop
}

func (e example) awaitResult(name, want string) {
	e.t.Helper()
	awaitText(e.t, filepath.Join(e.dir, "results", name), want)
}

func awaitText(t *testing.T, path, want string) {
	t.Helper()
	servers.Eventually(t, func() error {
		if text, _ := os.ReadFile(path); !strings.Contains(string(text), want) {
			return fmt.Errorf("%s holds no %q:\n%s", path, want, text)
		}
		return nil
	})
}

func fakePin(t *testing.T, name string) *gpiotest.Pin {
	pin := &gpiotest.Pin{N: name, EdgesChan: make(chan gpio.Level)}
	must(t, gpioreg.Register(pin))
	t.Cleanup(func() { must(t, gpioreg.Unregister(name)) })
	return pin
}

func awaitLevel(t *testing.T, pin *gpiotest.Pin, want gpio.Level) {
	t.Helper()
	servers.Eventually(t, func() error {
		if pin.Read() != want {
			return errors.New("the pin is not " + want.String())
		}
		return nil
	})
}

// fakeI2C plays one poll for each connection, after which the source fails and connects again.
func fakeI2C(t *testing.T, poll func() []i2ctest.IO) {
	must(t, i2creg.Register("fake", nil, -1, func() (i2c.BusCloser, error) { return &i2ctest.Playback{Ops: poll(), DontPanic: true}, nil }))
	t.Cleanup(func() { must(t, i2creg.Unregister("fake")) })
}

func TestTemperatureExample(t *testing.T) {
	var highByte atomic.Uint32
	fakeI2C(t, func() []i2ctest.IO {
		return []i2ctest.IO{{Addr: 0x48, W: []byte{0}, R: []byte{byte(highByte.Load()), 0x40}}}
	})
	relay, e := fakePin(t, "FAKE22"), newExample(t, "temperature.yaml")
	highByte.Store(50)
	stop := e.start()
	e.awaitResult("log.csv", "Z,50.25\n")
	awaitLevel(t, relay, gpio.Low)
	stop()
	awaitLevel(t, relay, gpio.High)

	// The alarm is still on, and says so no second time.
	e.start()
	awaitLevel(t, relay, gpio.Low)
	highByte.Store(0xe7)
	e.awaitResult("log.csv", "Z,-24.75\n")
	awaitLevel(t, relay, gpio.High)
}

func TestADCExample(t *testing.T) {
	fakeI2C(t, func() []i2ctest.IO {
		return []i2ctest.IO{{Addr: 0x49, W: []byte{0x01, 0xc3, 0x83}}, {Addr: 0x49, W: []byte{0}, R: []byte{0x25, 0x80}}}
	})
	must(t, spireg.Register("fake", nil, -1, func() (spi.PortCloser, error) {
		return &spitest.Playback{Playback: conntest.Playback{DontPanic: true, Ops: []conntest.IO{
			{W: []byte{0x01, 0x80, 0}, R: []byte{0xff, 0xfa, 0x00}},
			{W: []byte{0x01, 0x90, 0}, R: []byte{0xff, 0xf9, 0x00}},
		}}}, nil
	}))
	t.Cleanup(func() { must(t, spireg.Unregister("fake")) })
	e := newExample(t, "adc.yaml")
	e.start()
	e.awaitResult("log.jsonl", `"volts0":1.65,"volts1":0.825}`)
	e.awaitResult("log.jsonl", `"pressure":8}`)
}

func TestCounterExample(t *testing.T) {
	contact, door, e := fakePin(t, "FAKE27"), fakePin(t, "FAKE17"), newExample(t, "counter.yaml")
	stop := e.start()
	e.awaitResult("log.jsonl", `"parts":0,"door_open":true`)
	contact.EdgesChan <- gpio.Low
	door.EdgesChan <- gpio.Low
	e.awaitResult("log.jsonl", `"parts":1,"door_open":false`)
	stop()

	e.start()
	awaitLevel(t, contact, gpio.High)
	contact.EdgesChan <- gpio.Low
	e.awaitResult("log.jsonl", `"parts":2,"door_open":true,"new_parts":1}`)
}

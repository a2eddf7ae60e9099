package gpio

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"periph.io/x/conn/v3/gpio"
	"periph.io/x/conn/v3/gpio/gpioreg"
	"periph.io/x/conn/v3/gpio/gpiotest"

	"gateway/connectors"
	"gateway/connectors/connectortest"
)

// fakePin adds to periph's fake what the kernel's lines have: a choice of edges, closing, and failure.
type fakePin struct {
	gpiotest.Pin
	edge   gpio.Edge
	broken bool
	closed int
	driven []gpio.Level
}

func newPin(t *testing.T, name string) *fakePin {
	pin := &fakePin{Pin: gpiotest.Pin{N: name, EdgesChan: make(chan gpio.Level, 16)}}
	if err := gpioreg.Register(pin); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = gpioreg.Unregister(name) })
	return pin
}

func (p *fakePin) In(pull gpio.Pull, edge gpio.Edge) error {
	p.edge = edge
	return p.Pin.In(pull, edge)
}

func (p *fakePin) Out(level gpio.Level) error {
	if p.broken {
		return context.DeadlineExceeded
	}
	p.driven = append(p.driven, level)
	return p.Pin.Out(level)
}

func (p *fakePin) WaitForEdge(timeout time.Duration) bool {
	return !p.broken && p.Pin.WaitForEdge(timeout)
}

func (p *fakePin) Close() { p.closed++ }

// toggle changes the level once for each time, and holds it for that many milliseconds.
func (p *fakePin) toggle(holds ...float64) {
	synctest.Wait()
	for _, hold := range holds {
		level := !p.Read()
		_ = p.Pin.Out(level)
		if p.edge == gpio.BothEdges || p.edge == gpio.RisingEdge && level || p.edge == gpio.FallingEdge && !level {
			p.EdgesChan <- level
		}
		time.Sleep(time.Duration(hold * float64(time.Millisecond)))
		synctest.Wait()
	}
}

type recorder struct{ events []string }

func (r *recorder) Deliver(m connectors.Message) {
	r.events = append(r.events, connectortest.Describe(m))
}
func (*recorder) Connected()             {}
func (*recorder) CaughtUp(time.Duration) {}
func (*recorder) Hurry()                 {}

// record runs a source while act does, and returns its events. It belongs in a synctest bubble.
func record(t *testing.T, env connectors.Env, settings string, act func()) []string {
	source := connectortest.Source(t, Source, env, "%s", settings)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { act(); cancel() }()
	var r recorder
	connectortest.Expect(t, "the end", source.Run(ctx, &r), "context canceled")
	return r.events
}

func TestABouncingContactGivesOneEventForEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, _ := connectortest.Watched()
		pin := newPin(t, "A")
		events := record(t, env, "{every: 1h, fields: {shut: {pin: A, pull: up, invert: true}}}", func() {
			pin.toggle(1, 2, 1, 9, 500) // shuts
			pin.toggle(3, 500)          // a spike
			pin.toggle(1, 1, 500)       // opens
		})
		connectortest.Expect(t, "start, edges and stop", events, "[shut=false shut=true shut=false shut=false]")
		connectortest.Expect(t, "closed", pin.closed, "1")
	})
}

func TestLevelsAreSampled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, _ := connectortest.Watched()
		pin := newPin(t, "A")
		events := record(t, env, "fields: {a: {pin: A, mode: level}}", func() { pin.toggle(100, 100, 1000, 1000) })
		connectortest.Expect(t, "events", events, "[a=false a=true a=false a=false]")
	})
}

func TestCountsGoOnAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, _ := connectortest.Watched()
		contact, fast := newPin(t, "A"), newPin(t, "B")
		const settings = "fields: {parts: {pin: A, mode: count, debounce: 5ms}, flow: {pin: B, mode: count, debounce: 0, pull: up, invert: true}}"
		pulses := func() {
			contact.toggle(1, 1, 30, 1, 1, 30, 30, 30)
			fast.toggle(0.01, 0.01, 0.01, 0.01, 0.01)
		}
		connectortest.Expect(t, "first run", record(t, env, settings, pulses), "[parts=0 flow=0 parts=2 flow=3]")
		connectortest.Expect(t, "second run", record(t, env, settings, pulses), "[parts=2 flow=3 parts=4 flow=6]")
	})
}

func TestPulsesFasterThanTheDebounceAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, board := connectortest.Watched()
		pin := newPin(t, "A")
		record(t, env, "fields: {parts: {pin: A, mode: count, debounce: 5ms}}", func() {
			for range 100 {
				pin.toggle(2)
			}
			connectortest.Expect(t, "restless", board.Warnings(), "…A has changed faster than its debounce of 5ms…")
			time.Sleep(time.Second)
			connectortest.Expect(t, "calm", board.Warnings(), "[]")
		})
	})
}

func TestFailuresFreeThePins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, _ := connectortest.Watched()
		pin := newPin(t, "GPIO17")
		pin.broken = true
		for settings, want := range map[string]string{
			"fields: {a: {pin: GPIO17}}":                   "cannot wait for edges on GPIO17…",
			"fields: {a: {pin: GPIO17}, b: {pin: GPOI17}}": `there is no pin "GPOI17"…GPIO17…`,
		} {
			connectortest.Expect(t, settings, connectortest.Source(t, Source, env, "%s", settings).Run(t.Context(), &recorder{}), want)
		}
		connectortest.Expect(t, "closed", pin.closed, "2")
	})
}

func TestSourceMistakes(t *testing.T) {
	for fields, want := range map[string]string{
		"":                         "…at least one entry",
		"a: {pin: 17}":             "…such as GPIO17, or gpiochip0:17",
		"a: {pin: A}, b: {pin: A}": `A is the pin of "a" already`,
		"a: {pin: A, mode: count}": "a counter needs `debounce`…",
		"time: {pin: A}":           "…another name",
	} {
		_, err := Source.BuildFromYAML("fields: {"+fields+"}", "", connectors.Env{})
		connectortest.Expect(t, fields, err, want)
	}
}

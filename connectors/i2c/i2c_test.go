package i2c

import (
	"testing"

	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/i2c/i2creg"
	"periph.io/x/conn/v3/i2c/i2ctest"

	"gateway/connectors"
	"gateway/connectors/connectortest"
)

type script struct {
	i2ctest.Playback
	closed int
}

func (s *script) Close() error { s.closed++; return nil }

func play(t *testing.T, transfers ...i2ctest.IO) *script {
	bus := &script{Playback: i2ctest.Playback{Ops: transfers, DontPanic: true}}
	if err := i2creg.Register("fake", nil, -1, func() (i2c.BusCloser, error) { return bus, nil }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = i2creg.Unregister("fake") })
	return bus
}

func TestFieldsShareATransferAndSetupIsRepeatedAfterAFailure(t *testing.T) {
	connection := []i2ctest.IO{
		{Addr: 0x44, W: []byte{0x30, 0xa2}},
		{Addr: 0x44, W: []byte{0x24, 0x00}},
		{Addr: 0x44, R: []byte{0x01, 0x02, 0xff, 0x00, 0x07}},
		{Addr: 0x44, W: []byte{0xf3, 0x2d}, R: []byte{0x80}},
	}
	bus := play(t, connection...)
	source := connectortest.Source(t, Source, connectors.Env{}, `
bus: fake
address: 0x44
every: 1ms
setup: {write: [0x30, 0xA2], wait: 1ms}
fields:
  a: {write: [0x24, 0x00], wait: 1ms}
  b: {write: [0x24, 0x00], at: 3}
  alert: {register: [0xF3, 0x2D], type: uint8, bits: 7}`)
	for run := 1; run <= 2; run++ {
		messages, err := connectortest.Read(t, source, 2)
		connectortest.Expect(t, "the end of the script", err, "no answer from address 0x44 on bus fake…")
		if len(messages) != 1 || bus.closed != run {
			t.Fatalf("%d messages, closed %d times", len(messages), bus.closed)
		}
		connectortest.Expect(t, "values", connectortest.Describe(messages[0]), "a=258 b=7 alert=true")
		bus.Ops = append(bus.Ops, connection...)
	}
}

func TestAnUnknownBusNamesTheOthers(t *testing.T) {
	play(t)
	_, err := connectortest.Read(t, connectortest.Source(t, Source, connectors.Env{}, "{bus: none, address: 8, fields: {a: {}}}"), 1)
	connectortest.Expect(t, "error", err, "cannot open bus none (the box has …fake…")
}

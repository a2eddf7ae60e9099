package spi

import (
	"testing"

	"periph.io/x/conn/v3/conntest"
	"periph.io/x/conn/v3/spi"
	"periph.io/x/conn/v3/spi/spireg"
	"periph.io/x/conn/v3/spi/spitest"

	"gateway/connectors"
	"gateway/connectors/connectortest"
)

func TestTransfersAreAsLongAsTheirLongerSide(t *testing.T) {
	// Like a real port, each fake can be connected only once.
	err := spireg.Register("fake", nil, -1, func() (spi.PortCloser, error) {
		return &spitest.Playback{Playback: conntest.Playback{DontPanic: true, Ops: []conntest.IO{
			{W: []byte{0x80, 0xc2}, R: []byte{0, 0}},
			{W: []byte{0, 0, 0, 0}, R: []byte{0xff, 0xfc, 0x19, 0x01}},
			{W: []byte{1, 2, 3}, R: []byte{9, 8, 7}},
		}}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = spireg.Unregister("fake") })
	source := connectortest.Source(t, Source, connectors.Env{}, `
port: fake
every: 1ms
setup: {write: [0x80, 0xC2]}
fields:
  temperature: {type: int32, bits: 18-31, scale: 0.25}
  broken: {at: 3, type: uint8, bits: 0}
  status: {send: [1, 2, 3], type: uint8}`)
	for range 2 {
		messages, err := connectortest.Read(t, source, 2)
		connectortest.Expect(t, "the end of the script", err, "fake: …")
		if len(messages) != 1 {
			t.Fatalf("%d messages", len(messages))
		}
		connectortest.Expect(t, "values", connectortest.Describe(messages[0]), "temperature=-0.25 broken=true status=9")
	}
}

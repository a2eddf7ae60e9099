package register

import (
	"encoding/hex"
	"testing"

	"gateway/connectors/connectortest"
	"gateway/internal/spec"
)

func decoderOf(settings string, inherited Order) (*Decoder, error) {
	kind := spec.Describe(spec.About{}, func(f *Format, o Order) (*Decoder, error) { return f.Decoder("x", o) })
	return kind.BuildFromYAML("{"+settings+"}", "", inherited)
}

func expectValue(t *testing.T, settings string, inherited Order, bytes, want string) {
	t.Helper()
	decoder, err := decoderOf(settings, inherited)
	data, _ := hex.DecodeString(bytes)
	if err != nil || decoder.Size() != len(data) {
		t.Fatalf("%s: %+v, %v", settings, decoder, err)
	}
	connectortest.Expect(t, settings, string(decoder.Decode(data).AppendJSON(nil)), want)
}

func TestValues(t *testing.T) {
	for _, c := range [][3]string{
		{"", "ff38", "65336"},
		{"type: int16", "ff38", "-200"},
		{"type: int16, byte_order: little", "38ff", "-200"},
		{"type: int8", "80", "-128"},
		{"type: int24", "fffffe", "-2"},
		{"type: uint24, byte_order: little", "010203", "197121"},
		{"type: float32", "42f6e979", "123.456"},
		{"type: float32, word_order: little", "e97942f6", "123.456"},
		{"type: float32, byte_order: little", "79e9f642", "123.456"},
		{"type: float32, byte_order: little, word_order: big", "f64279e9", "123.456"},
		{"type: float32", "7fc00000", "null"},
		{"type: float32", "ff800000", "null"},
		{"type: float64, word_order: little", "2d18544421fb4009", "3.141592653589793"},
		{"type: int64", "8000000000000001", "-9223372036854775807"},
		{"type: uint64", "0020000000000001", "9007199254740993"},
		{"type: uint64", "8000000000000000", "9223372036854776000"},
		{"scale: 0.1", "00ed", "23.7"},
		{"scale: 0.1, offset: -40", "00ed", "-16.3"},
		{"offset: 1", "0001", "2"},
		{"scale: 1e-15", "0002", "2e-15"},
		{"type: int16, bits: 15-4, scale: 0.0625", "e700", "-25"},
		{"bits: 0-9", "fe01", "513"},
		{"bits: 3", "0008", "true"},
		{"type: int16, bits: 15", "7fff", "false"},
		{"bits: 3-3", "0008", "1"},
		{"type: int16, scale: 0.1, missing: 0x8000", "8000", "null"},
		{"type: int16, missing: [32767, -1]", "ffff", "null"},
		{"type: int16, missing: [32767, -1]", "fffe", "-2"},
		{"type: text, length: 6", "5037200000ff", `"P7"`},
		{"type: text, length: 4, byte_order: little", "42414443", `"ABCD"`},
	} {
		expectValue(t, c[0], Order{}, c[1], c[2])
	}
}

func TestFieldsInheritTheSourcesOrder(t *testing.T) {
	expectValue(t, "type: uint32", Order{WordOrder: "little"}, "00010000", "1")
	expectValue(t, "type: uint32, word_order: big", Order{WordOrder: "little"}, "00000001", "1")
	expectValue(t, "type: uint32, byte_order: big", Order{ByteOrder: "little"}, "00000001", "1")
	expectValue(t, "type: text, length: 4", Order{ByteOrder: "little"}, "41424344", `"ABCD"`)
}

func TestMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		"type: text":             "…go together",
		"length: 4":              "…go together",
		"type: float32, bits: 1": "…for integers…",
		"bits: 4-16":             "…from 0 to 15",
		"bits: low":              "…from 0 to 15",
		"bits: 1, scale: 2":      "…single bit",
		"scale: 0":               "…scale of 0…",
		"missing: 0x10000":       "…of 16 bits",
	} {
		_, err := decoderOf(settings, Order{})
		connectortest.Expect(t, settings, err, want)
	}
}

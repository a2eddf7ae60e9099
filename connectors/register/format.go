// Package register turns the bytes of a device's registers into values, for Modbus, I2C and SPI.
package register

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/spec"
)

// Order is the settings for the order of bytes. A source has them, and each field may override them.
type Order struct {
	ByteOrder string `setting:"byte_order" choices:"big,little" doc:"Whether the high byte (big, the default) or the low byte (little) comes first."`
	WordOrder string `setting:"word_order" choices:"big,little" doc:"The same for the 16-bit words of a longer value. By default it follows byte_order."`
}

// Format is the settings that say how one field's bytes become its value. Embed it.
type Format struct {
	Type   string `setting:"type" choices:"uint8,int8,uint16,int16,uint24,int24,uint32,int32,uint64,int64,float32,float64,text" doc:"What the bytes are. The default is uint16."`
	Length int    `setting:"length" min:"1" max:"250" doc:"For text: its length in bytes."`
	Order
	Bits    string   `setting:"bits" doc:"Takes only these bits of an integer, such as 4-15, where 0 is the lowest. A single bit gives true or false."`
	Scale   *float64 `setting:"scale" doc:"A factor for the number."`
	Offset  float64  `setting:"offset" doc:"Is added after the factor."`
	Missing []string `setting:"missing" doc:"Raw integers by which the device says that it has no value, such as 0x8000 or -1."`
}

// Decoder reads one value.
type Decoder struct {
	// places lists where the value's bytes are, the most significant first.
	places                   []int
	text, float, signed, bit bool
	shift, width             int
	missing                  []uint64
	// A number is (raw × factor + offset) ÷ divisor.
	factor, offset, divisor float64
}

// Decoder checks the format of the field whose settings are at path.
func (f Format) Decoder(path string, inherited Order) (*Decoder, error) {
	kind := cmp.Or(f.Type, "uint16")
	d := &Decoder{text: kind == "text", float: kind[0] == 'f', signed: kind[0] == 'i'}
	d.width, _ = strconv.Atoi(strings.TrimLeft(kind, "uintfloa"))
	size, scaled := d.width/8, f.Scale != nil || f.Offset != 0
	if d.text {
		size = f.Length
	}
	little := cmp.Or(f.ByteOrder, inherited.ByteOrder) == "little"
	littleWords := cmp.Or(f.WordOrder, inherited.WordOrder, f.ByteOrder, inherited.ByteOrder) == "little"
	switch {
	case d.text != (f.Length > 0):
		return nil, spec.Errorf(path+".length", "`type: text` and `length` go together")
	case (d.text || d.float) && (f.Bits != "" || f.Missing != nil):
		return nil, spec.Errorf(path+".type", "bits and missing are for integers, not for %s", kind)
	case d.text && f.ByteOrder == "little" && size%2 == 1:
		return nil, spec.Errorf(path+".length", "a text whose bytes are swapped needs an even length")
	case f.Scale != nil && *f.Scale == 0:
		return nil, spec.Errorf(path+".scale", "a scale of 0 would make every value the same")
	case d.text:
		// Devices keep texts in reading order, whatever they do with numbers.
		little, littleWords = f.ByteOrder == "little", false
	}
	d.places = places(size, little, littleWords)
	if err := errors.Join(d.selectBits(path, f.Bits), d.parseMissing(path, f.Missing)); err != nil {
		return nil, err
	}
	if scaled && (d.text || d.bit) {
		return nil, spec.Errorf(path+".scale", "scale and offset are for numbers, not for a text or a single bit")
	}
	if scaled {
		d.factor, d.offset, d.divisor = wholeTerms(*cmp.Or(f.Scale, new(1.0)), f.Offset)
	}
	return d, nil
}

func places(size int, littleBytes, littleWords bool) []int {
	places := make([]int, size)
	for i := range places {
		word, half := i/2, i%2
		if littleWords {
			word = size/2 - 1 - word
		}
		if littleBytes {
			half = 1 - half
		}
		switch {
		case size%2 == 0:
			places[i] = 2*word + half
		case littleBytes:
			places[i] = size - 1 - i
		default:
			places[i] = i
		}
	}
	return places
}

func (d *Decoder) selectBits(path, bits string) error {
	if bits == "" {
		return nil
	}
	from, to, isRange := strings.Cut(strings.ReplaceAll(bits, " ", ""), "-")
	if !isRange {
		to = from
	}
	a, errA := strconv.ParseUint(from, 10, 8)
	b, errB := strconv.ParseUint(to, 10, 8)
	if errA != nil || errB != nil || int(max(a, b)) >= d.width {
		return spec.Errorf(path+".bits", "bits is one bit, such as 3, or a range, such as 4-7, from 0 to %d", d.width-1)
	}
	d.shift, d.width, d.bit = int(min(a, b)), int(max(a, b)-min(a, b))+1, !isRange
	return nil
}

func (d *Decoder) parseMissing(path string, patterns []string) error {
	for _, text := range patterns {
		digits, negative := strings.CutPrefix(strings.ToLower(text), "-")
		base := 10
		if hex, isHex := strings.CutPrefix(digits, "0x"); isHex {
			digits, base = hex, 16
		}
		pattern, err := strconv.ParseUint(digits, base, d.width)
		if err != nil {
			return spec.Errorf(path+".missing", "%q is not an integer of %d bits", text, d.width)
		}
		if negative {
			pattern = -pattern
		}
		d.missing = append(d.missing, pattern<<(64-d.width))
	}
	return nil
}

// wholeTerms rewrites short decimals as whole numbers over a power of ten, so
// that 237 × 0.1 gives 23.7 and not 23.700000000000003.
func wholeTerms(scale, offset float64) (factor, shifted, divisor float64) {
	for divisor = 1; divisor <= 1e12; divisor *= 10 {
		factor, shifted = math.Round(scale*divisor), math.Round(offset*divisor)
		if factor/divisor == scale && shifted/divisor == offset {
			return factor, shifted, divisor
		}
	}
	return scale, offset, 1
}

// Size is how many bytes the value takes.
func (d *Decoder) Size() int { return len(d.places) }

// Decode reads the value at the start of data, which must hold Size bytes.
func (d *Decoder) Decode(data []byte) event.Value {
	if d.text {
		return d.decodeText(data)
	}
	var raw uint64
	for _, place := range d.places {
		raw = raw<<8 | uint64(data[place])
	}
	if d.float {
		return d.scaled(decodeFloat(raw, d.width))
	}
	// With the chosen bits at the top, shifting them down extends the sign.
	spare := 64 - d.width
	top := raw >> d.shift << spare
	for _, pattern := range d.missing {
		if top == pattern {
			return event.Value{}
		}
	}
	whole := int64(top) >> spare
	if !d.signed {
		whole = int64(top >> spare)
	}
	switch {
	case d.bit:
		return event.Bool(top != 0)
	case !d.signed && whole < 0:
		return d.scaled(float64(top))
	case d.divisor == 0:
		return event.Whole(whole)
	}
	return d.scaled(float64(whole))
}

func (d *Decoder) scaled(number float64) event.Value {
	if d.divisor == 0 {
		return event.Float(number)
	}
	return event.Float((number*d.factor + d.offset) / d.divisor)
}

func decodeFloat(raw uint64, width int) float64 {
	if width == 64 {
		return math.Float64frombits(raw)
	}
	return connectors.Widen(math.Float32frombits(uint32(raw)))
}

func (d *Decoder) decodeText(data []byte) event.Value {
	text := make([]byte, len(d.places))
	for i, place := range d.places {
		text[i] = data[place]
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	return event.Text(strings.ToValidUTF8(string(bytes.TrimSpace(text)), "\uFFFD"))
}

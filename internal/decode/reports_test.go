package decode

import (
	"slices"
	"strings"
	"testing"
)

// These are faults that users have reported of other gateways.

func TestKepwareReadingsHaveTheirOwnTimeAndQuality(t *testing.T) {
	const message = `{"timestamp":1767225601000,"values":[{"id":"L1.Speed","v":12,"q":true,"t":1767225600123},{"id":"L1.Lot","v":"A7","q":false,"t":1767225600456}]}`
	speed := `{"time":"2026-01-01T00:00:00.123Z","L1.Speed":12,"L1.Speed.quality":true}`
	for _, settings := range []string{"", "time: t", "time: timestamp", "format: json"} {
		send(newDecoder(t, settings), "kepware", message).expect(t,
			speed, `{"time":"2026-01-01T00:00:00.456Z","L1.Lot":"A7","L1.Lot.quality":false}`)
	}
	send(newDecoder(t, "drop_bad: true"), "kepware", message).expect(t,
		speed, "aside bad status: L1.Lot has the quality false", `{"time":"2026-01-01T00:00:00.456Z","L1.Lot.quality":false}`)
}

func TestShellyStatusIsFlattened(t *testing.T) {
	const message = `{"output":true,"apower":41.0,"aenergy":{"total":88.5,"by_minute":[1.5,0,2]},"temperature":{"tC":39.1}}`
	send(newDecoder(t, "", "{device}/status/+"), "plug/status/switch:0", message).expect(t,
		`{"#device":"plug","output":true,"apower":41,"aenergy.total":88.5,"aenergy.by_minute.0":1.5,"aenergy.by_minute.1":0,"aenergy.by_minute.2":2,"temperature.tC":39.1}`)
	send(newDecoder(t, "format: value"), "plug/status/switch:0", message).expect(t,
		"reject cannot be decoded: …plug/status/switch:0 is JSON…write `format: json`")
}

func TestBareValuesAreNamedFromTheTopic(t *testing.T) {
	for _, topics := range [][]string{{"barn/#"}, {"barn/+"}, {"barn/temp", "barn/door"}, nil} {
		d := newDecoder(t, "", topics...)
		send(d, "barn/temp", "18", "18.5").expect(t, `{"temp":18}`, `{"temp":18.5}`)
		send(d, "barn/door", "half open").expect(t, `{"door":"half open"}`)
	}
}

func TestZigbee2MQTTMixesJSONAndText(t *testing.T) {
	d := newDecoder(t, "", "z/{device}/#")
	send(d, "z/hall", `{"contact":false,"battery":null,"state":"ON"}`).expect(t, `{"#device":"hall","contact":false,"state":"ON"}`)
	send(d, "z/hall/availability", "offline", `{"state":"online"}`).expect(t,
		`{"#device":"hall","availability":"offline"}`, `{"#device":"hall","state":"online"}`)
}

func TestPubSubWritersAreSeparateSeries(t *testing.T) {
	send(newDecoder(t, ""), "ua", `{"MessageType":"ua-data","PublisherId":"p","Messages":[`+
		`{"DataSetWriterId":1,"Timestamp":"2026-01-01T00:00:00.1234567Z","Payload":{"Pos":{"Value":3.5}}},`+
		`{"DataSetWriterId":2,"Timestamp":"2026-01-01T00:00:00.1234567Z","Payload":{"Pos":{"Value":9}}}]}`).expect(t,
		`{"time":"2026-01-01T00:00:00.1234567Z","#PublisherId":"p","#DataSetWriterId":"1","Pos":3.5}`,
		`{"time":"2026-01-01T00:00:00.1234567Z","#PublisherId":"p","#DataSetWriterId":"2","Pos":9}`)
}

func TestBigIntegersStayExact(t *testing.T) {
	send(newDecoder(t, "time: ts"), "a", `{"id":9007199254740993,"ts":1767225600123456789,"v":1,"u":18446744073709551615}`).expect(t,
		`{"time":"2026-01-01T00:00:00.123456789Z","id":9007199254740993,"v":1,"u":"18446744073709551615"}`)
}

func TestNotAvailableIsSetAsideAndBlocksNothing(t *testing.T) {
	send(newDecoder(t, ""), "a", `{"t":20}`, `{"t":20.5}`, `{"t":"n/a"}`, `{"t":21}`).expect(t,
		`{"t":20}`, `{"t":20.5}`, `aside invalid value: t is "n/a"…`, `{}`, `{"t":21}`)
}

func TestNaNIsCountedAndItsNeighbourKept(t *testing.T) {
	send(newDecoder(t, ""), "a", `{"a":NaN,"b":4,"note":"say \"NaN\", nan"}`, `{"a":-Infinity,"b":4}`).expect(t,
		`aside invalid value: a is "NaN"…`, `{"b":4,"note":"say \"NaN\", nan"}`, `aside invalid value: a is "-Infinity"…`, `{"b":4}`)
}

func TestTasmotaLocalTime(t *testing.T) {
	d := newDecoder(t, "time: Time, timezone: Europe/Berlin")
	send(d, "tele/plug/SENSOR", `{"Time":"2026-07-01T14:00:00","ENERGY":{"Power":60}}`).expect(t,
		`{"time":"2026-07-01T12:00:00Z","ENERGY.Power":60}`)

	const firstPass = 1792888200_000000000 // 2026-10-25T00:30:00Z
	var out transcript
	for _, arrival := range []int64{firstPass + 1e9, firstPass + 3601e9} {
		d.Decode("tele/plug/SENSOR", []byte(`{"Time":"2026-10-25T02:30:00"}`), arrival, &out)
	}
	out.expect(t, `{"time":"2026-10-25T00:30:00Z"}`, `{"time":"2026-10-25T01:30:00Z"}`)
}

func TestTimestampSpellingsAgree(t *testing.T) {
	send(newDecoder(t, "time: ts"), "a", `{"ts":1767225600}`, `{"ts":1767225600000}`, `{"ts":"1767225600.0"}`, `{"ts":"2026-01-01T01:00:00+01:00"}`).
		expect(t, slices.Repeat([]string{"{" + t0 + "}"}, 4)...)
	send(newDecoder(t, "time: ts, time_format: ms"), "a", `{"ts":1767225600}`).expect(t, "reject bad time: …does not fit `time_format: ms`…")
	send(newDecoder(t, "time: ts, time_format: s"), "a", `{"ts":1767225600000}`).expect(t, "reject bad time: …does not fit `time_format: s`…")
}

func TestNoiseIsRejectedAndBlocksNothing(t *testing.T) {
	send(newDecoder(t, ""), "a", append(slices.Repeat([]string{"???"}, 2000), `{"v":1}`)...).
		expect(t, append(slices.Repeat([]string{`reject cannot be decoded: …"???"`}, 2000), `{"v":1}`)...)
}

func TestPlainFiles(t *testing.T) {
	for _, file := range []string{
		"time,v\n2026-01-01T00:00:00Z,1.5\n",
		"datetime;v\r\n01.01.2026 00:00;1,5",
		`{"time":"2026-01-01T00:00:00Z","v":1.5}`,
		"[\n {\"ts\": 1767225600,\n  \"v\": 1.5}\n]\n",
	} {
		readAll(t, "", strings.NewReader(file)).expect(t, `{`+t0+`,"v":1.5}`)
	}
}

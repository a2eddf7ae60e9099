package decode

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"gateway/internal/codec"
)

const (
	nodeBirth   = "spBv1.0/hall/NBIRTH/edge"
	deviceBirth = "spBv1.0/hall/DBIRTH/edge/pump"
	deviceData  = "spBv1.0/hall/DDATA/edge/pump"
	pumpAt      = `{` + t0 + `,"#group":"hall","#node":"edge","#device":"pump",`
	newYearMs   = 1767225600_000
)

// field encodes one field of a Protocol Buffers message: a text, or else a varint.
func field(number protowire.Number, value any) string {
	switch value := value.(type) {
	case string:
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
	case int:
		return field(number, uint64(value))
	}
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value.(uint64)))
}

// metricOf leaves out an empty name, and an alias or type of 0.
func metricOf(name string, alias, dataType int, holder protowire.Number, value any) (metric string) {
	if name != "" {
		metric += field(metricName, name)
	}
	if alias != 0 {
		metric += field(metricAlias, alias)
	}
	if dataType != 0 {
		metric += field(metricType, dataType)
	}
	if holder == metricDouble {
		return metric + string(protowire.AppendFixed64(protowire.AppendTag(nil, holder, protowire.Fixed64Type), value.(uint64)))
	}
	return metric + field(holder, value)
}

func sparkplugPayload(milliseconds uint64, metrics ...string) (payload string) {
	if milliseconds != 0 {
		payload = field(payloadTimestamp, milliseconds)
	}
	for _, metric := range metrics {
		payload += field(payloadMetric, metric)
	}
	return payload
}

func compressed(t testing.TB, payload string) string {
	var body strings.Builder
	packer := gzip.NewWriter(&body)
	if _, err := packer.Write([]byte(payload)); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	return field(payloadUUID, compressedUUID) + field(payloadBody, body.String())
}

func flow(name string, value float64) string {
	return sparkplugPayload(newYearMs, metricOf(name, 4, 10, metricDouble, math.Float64bits(value)))
}

func TestSparkplugAliasesOutlastARestart(t *testing.T) {
	before, after := newDecoder(t, "", "spBv1.0/#"), newDecoder(t, "", "spBv1.0/#")
	send(before, deviceBirth, flow("Flow", 1)).expect(t, pumpAt+`"Flow":1}`)
	var saved codec.Writer
	before.Save(&saved)
	after.Load(codec.NewReader(saved.Data))
	send(after, deviceData, flow("", 2.5)).expect(t, pumpAt+`"Flow":2.5}`)
}

func TestUnknownAliasIsNeverGuessed(t *testing.T) {
	const unknown, request = "reject unknown alias: no birth has named the alias 4…", "reply spBv1.0/hall/NCMD/edge"
	d := newDecoder(t, "", "#")
	send(d, "spBv1.0/hall/DBIRTH/other/pump", flow("Flow", 1))
	out := send(d, deviceData, flow("", 2), flow("", 3))
	d.Decode(deviceData, []byte(flow("", 4)), newYear+int64(rebirthEvery), out)
	out.expect(t, unknown, request, unknown, unknown, request)

	send(d, deviceBirth, flow("Flow", 1), flow("Level", 1))
	send(d, deviceData, flow("", 2)+field(payloadMetric, metricOf("", 5, 0, metricInt, 1))).expect(t,
		"aside unknown alias: …alias 5…", pumpAt+`"Level":2}`, request)

	// A node's birth voids those of its devices.
	send(d, nodeBirth, sparkplugPayload(newYearMs, metricOf("bdSeq", 0, typeInt64, metricLong, 1))).expect(t)
	send(d, deviceData, flow("", 2)).expect(t, unknown)
}

func TestAliasesAreNotUsedAfterABirthMayHaveBeenMissed(t *testing.T) {
	const (
		nodeDeath, deviceDeath = "spBv1.0/hall/NDEATH/edge", "spBv1.0/hall/DDEATH/edge/pump"
		read, unknown, request = pumpAt + `"Flow":2}`, "reject unknown alias: …", "reply spBv1.0/hall/NCMD/edge"
	)
	session := func(n int) string { return sparkplugPayload(newYearMs, metricOf("bdSeq", 0, typeInt64, metricLong, n)) }
	for name, c := range map[string]struct {
		settings, topic, death, will string
		away                         bool
		seq                          int
		want                         []string
	}{
		"in order":           {seq: 0, want: []string{read}},
		"repeated":           {seq: 255, want: []string{read}},
		"gap":                {seq: 7, want: []string{unknown, request}},
		"away, no gap":       {away: true, seq: 0, want: []string{read, request}},
		"away, gap":          {away: true, seq: 7, want: []string{unknown, request}},
		"one device":         {topic: "spBv1.0/hall/+/edge/pump", seq: 7, want: []string{read}},
		"one device, away":   {topic: "spBv1.0/hall/+/edge/pump", away: true, seq: 7, want: []string{unknown, request}},
		"node's death":       {death: nodeDeath, will: session(3), want: []string{unknown, request}},
		"older will":         {death: nodeDeath, will: session(2), want: []string{read}},
		"device's death":     {death: deviceDeath, will: field(payloadSeq, 0), seq: 1, want: []string{unknown, request}},
		"another's death":    {death: deviceDeath + "2", will: field(payloadSeq, 0), seq: 1, want: []string{read}},
		"trusted, away, gap": {settings: "trust_aliases: true", away: true, seq: 7, want: []string{read}},
	} {
		t.Run(name, func(t *testing.T) {
			before, d := newDecoder(t, c.settings, cmp.Or(c.topic, "#")), newDecoder(t, c.settings, cmp.Or(c.topic, "#"))
			send(before, nodeBirth, session(3)+field(payloadSeq, 254))
			send(before, deviceBirth, flow("Flow", 1)+field(payloadSeq, 255))
			if c.away {
				before.Interrupted()
			}
			var saved codec.Writer
			before.Save(&saved)
			if d.Load(codec.NewReader(saved.Data)); c.death != "" {
				send(d, c.death, c.will).expect(t)
			}
			send(d, deviceData, flow("", 2)+field(payloadSeq, c.seq)).expect(t, c.want...)

			send(d, nodeBirth, session(4)+field(payloadSeq, 0))
			send(d, deviceBirth, flow("Level", 1)+field(payloadSeq, 1))
			send(d, deviceData, flow("", 2)+field(payloadSeq, 2)).expect(t, pumpAt+`"Level":2}`)
		})
	}
}

func TestANodeThatDoesNotAnswerIsWarnedOf(t *testing.T) {
	d, board := newDecoder(t, "", "#"), newBoard()
	d.health = board.Part("plant")
	for i := range 2 {
		d.Decode(deviceData, []byte(flow("", 2)), newYear+int64(i)*int64(rebirthEvery), &transcript{})
		if len(board.Warnings()) != i {
			t.Fatalf("after %d requests: %v", i+1, board.Warnings())
		}
	}
	if send(d, deviceBirth, flow("Flow", 1)); len(board.Warnings()) > 0 {
		t.Errorf("after a birth: %v", board.Warnings())
	}
}

func TestSparkplugMetricsKeepTheirOwnTimeAndQuality(t *testing.T) {
	stale := field(metricProperties, field(propertyKey, "Quality")+field(propertyValue, field(propertyInt, 500)))
	send(newDecoder(t, "format: sparkplug"), deviceData, sparkplugPayload(newYearMs,
		metricOf("a", 0, 3, metricInt, 1), metricOf("b", 0, 3, metricInt, 2)+stale, metricOf("c", 0, 3, metricIsNull, 1),
		metricOf("a", 0, 3, metricInt, 3)+field(metricTimestamp, uint64(newYearMs+250)),
	)).expect(t, "aside bad status: b has the quality 500", pumpAt+`"a":1}`, `{"time":"2026-01-01T00:00:00.25Z",…"a":3}`)
}

// These payloads were made by Eclipse Tahu's encoder, sparkplug-payload 1.0.3, which has no arrays.
func TestPayloadsOfTheReferenceEncoder(t *testing.T) {
	decoded := func(text string) string {
		payload, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		return string(payload)
	}
	d := newDecoder(t, "format: sparkplug")
	data := decoded("CIDQ6ra3MxIKEAEgAVCA////DxINEAggCmkAAAAAAAAMQBIbEB4gE5IBFBINCgNycG0gA1D/////DyIBTSgAGAI=")
	var request transcript
	d.Decode(deviceData, []byte(data), newYear, &request)
	if want := decoded("CIDQ6ra3MxIhChROb2RlIENvbnRyb2wvUmViaXJ0aBiA0Oq2tzMgC3AB"); len(request.replies) != 1 || string(request.replies[0]) != want {
		t.Errorf("the rebirth request is %q, want %q", request.replies, want)
	}
	send(d, deviceBirth, decoded("CIDQ6ra3MxIOCgJpOBABIAFQ+////w8SDwoDaTE2EAIgAlDU/f//DxIPCgNpMzIQAyADUJDd+/8PEhQKA2k2NBAEIARYgJzor+3/////ARILCgJ1OBAFIAVQyAES"+
		"DwoDdTMyEAYgB1iA0KzzDhIMCgFmEAcgCWXNzMw9EhAKAWQQCCAKaQAAAAAAAARAEgoKAm9uEAkgC3ABEgwKAXMQCiAMegPDlmwSDwoCYXQQCyANWIDQ6ra3MxIMCgZzaG9ydHMQDCAAEgwKBmZsb2F0cxAN"+
		"IAASCwoFZmxhZ3MQDiAAEgsKBXdvcmRzEA8gABIfCgVNb3RvchAeIBOSARESCgoDcnBtIANQ3AsiAU0oABIKCgRub25lIAM4ARIaCgNiYWQgA0oPCgdRdWFsaXR5EgQIAxgAUAEYAQ==")).expect(t,
		"aside bad status: bad has the quality 0",
		pumpAt+`"i8":-5,"i16":-300,"i32":-70000,"i64":-5000000000,"u8":200,"u32":4000000000,"f":0.1,"d":2.5,"on":true,"s":"Öl","at":"2026-01-01T00:00:00Z","Motor.rpm":1500}`)
	send(d, deviceData, data).expect(t, pumpAt+`"i8":-128,"d":3.5,"Motor.rpm":-1}`)
}

func TestSparkplugArraysAndCompression(t *testing.T) {
	birth := sparkplugPayload(newYearMs,
		metricOf("shorts", 0, typeInt8Array+1, metricBytes, "\xff\xff\x02\x00"), metricOf("floats", 0, typeFloatArray, metricBytes, "\x00\x00\xc0\x3f"),
		metricOf("flags", 0, typeBooleanArray, metricBytes, "\x03\x00\x00\x00\xa0"), metricOf("words", 0, typeStringArray, metricBytes, "a\x00b\x00"),
		metricOf("file", 0, 18, metricBytes, "x"))
	for _, payload := range []string{birth, compressed(t, birth)} {
		send(newDecoder(t, "format: sparkplug, types: {flags: list, words: list}"), deviceBirth, payload).expect(t,
			"aside wrong type: file…", pumpAt+`"shorts.0":-1,"shorts.1":2,"floats.0":1.5,"flags":[true,false,true],"words":["a","b"]}`)
	}
}

func TestSparkplugWithoutReadings(t *testing.T) {
	d := newDecoder(t, "format: sparkplug")
	for _, topic := range []string{"spBv1.0/STATE/scada", "spBv1.0/hall/NDEATH/edge", "spBv1.0/hall/NCMD/edge"} {
		send(d, topic, flow("Flow", 1)).expect(t)
	}
	send(d, deviceData, `{"Flow":1}`, "\x12\x7f", compressed(t, strings.Repeat("\x18\x01", MaxMessageSize))).expect(t,
		"reject cannot be decoded: …is JSON…", "reject cannot be decoded: …no Sparkplug B payload", "reject too large: …4 MB")
	send(d, "spBv1.0/hall/DATA/edge", flow("Flow", 1)).expect(t, "reject cannot be decoded: …no Sparkplug B topic…")
}

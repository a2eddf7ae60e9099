package modbus

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/test/servers"
)

func count(n int) map[int]uint16 {
	registers := map[int]uint16{}
	for address := range n {
		registers[address] = uint16(address)
	}
	return registers
}

var units = map[int]servers.ModbusUnit{
	1: {
		Holding:  map[int]uint16{0: 0xff13, 1: 0x42f6, 2: 0xe979, 3: 0x0004, 10: 0x5037, 11: 0x0000, 65535: 9},
		Input:    map[int]uint16{0: 0x0002, 1: 0x0001},
		Coils:    map[int]bool{7: true, 8: false},
		Discrete: map[int]bool{0: true},
	},
	2: {Holding: count(300)},
}

func poll(t *testing.T, env connectors.Env, polls int, format string, args ...any) (string, error) {
	messages, err := connectortest.Read(t, connectortest.Source(t, Source, env, "every: 1ms\n"+format, args...), polls)
	if len(messages) == 0 {
		return "", err
	}
	return connectortest.Describe(messages[0]), err
}

func TestAgainstPymodbus(t *testing.T) {
	server := servers.StartModbus(t, units)
	expect := func(t *testing.T, env connectors.Env, polls int, url, settings, values, reads string) {
		t.Helper()
		before := len(server.Reads())
		got, err := poll(t, env, polls, "url: %s\ntimeout: 30s\n%s", url, settings)
		if err != nil {
			t.Fatal(err)
		}
		connectortest.Expect(t, "values", got, values)
		connectortest.Expect(t, "requests", server.Reads()[before:], reads)
	}
	for name, url := range map[string]string{"TCP": server.TCP, "RTU": server.RTU, "RTU over TCP": server.RTUOverTCP} {
		t.Run("all tables, merged, over "+name, func(t *testing.T) {
			expect(t, connectors.Env{}, 1, url, `fields:
  power: {holding: 1, type: float32}
  temperature: {holding: 0, type: int16, scale: 0.1}
  ready: {holding: 3, bits: 2}
  jam: {holding: 3, bits: 3}
  name: {holding: 10, type: text, length: 3}
  last: {holding: 0xFFFF}
  energy: {input: 0, type: uint32, word_order: little}
  pump: {coil: 7}
  fan: {coil: 8}
  door: {discrete: 0}`,
				`temperature=-23.7 power=123.456 ready=true jam=false name="P7" last=9 energy=65538 pump=true fan=false door=true`,
				"[3:0+4 3:10+2 3:65535+1 4:0+2 1:7+2 2:0+1]")
		})
		t.Run("a wrong address costs one field over "+name, func(t *testing.T) {
			env, board := connectortest.Watched()
			expect(t, env, 2, url, "fields: {a: {holding: 3}, b: {holding: 4}, c: {holding: 40001}}",
				"a=4 !refused: b (holding 4): illegal data address !refused: c (holding 40001): …a manual's 40001 is usually address 0",
				"[3:3+2 3:3+1 3:4+1 3:40001+1 3:3+1 3:4+1 3:40001+1]")
			connectortest.Expect(t, "warning", board.Warnings(), "…refuses 2 of 3 fields…")
		})
	}
	t.Run("gaps are spanned up to the limit, and no value is cut", func(t *testing.T) {
		expect(t, connectors.Env{}, 1, server.RTU, "unit: 2\nmax_gap: 123\nfields: {a: {holding: 0}, b: {holding: 124}, c: {holding: 124, type: uint32}}",
			"a=0 b=124 c=8126589", "[3:0+125 3:124+2]")
	})
	t.Run("a source with no good field is down", func(t *testing.T) {
		_, err := poll(t, connectors.Env{}, 1, "url: %s\ntimeout: 30s\nfields: {a: {input: 9}}", server.TCP)
		connectortest.Expect(t, "error", err, "unit 1 refuses every field; a (input 9)…")
	})
	t.Run("a connection that the device has closed between polls is no outage", func(t *testing.T) {
		cable, polls := servers.NewCable(t, strings.TrimPrefix(server.TCP, "tcp://")), 0
		source := connectortest.Source(t, Source, connectors.Env{}, "{url: 'tcp://%s', every: 1ms, timeout: 30s, fields: {a: {holding: 3}}}", cable.Addr)
		err := connectortest.Run(t, source, func(connectors.Message) bool {
			cable.Cut()
			polls++
			return polls < 3
		})
		connectortest.Expect(t, "error", err, "<nil>")
	})
	t.Run("units take turns on a serial line", func(t *testing.T) {
		var sources sync.WaitGroup
		for unit, want := range map[int]string{1: "a=4", 2: "a=3"} {
			source := connectortest.Source(t, Source, connectors.Env{}, "{url: %q, unit: %d, every: 1ms, timeout: 30s, fields: {a: {holding: 3}}}", server.RTU, unit)
			sources.Go(func() {
				messages, err := connectortest.Read(t, source, 20)
				connectortest.Expect(t, "error", err, "<nil>")
				for _, m := range messages {
					connectortest.Expect(t, "value", connectortest.Describe(m), want)
				}
			})
		}
		sources.Wait()
		connectortest.Expect(t, "lines left open", len(lines), "0")
	})
	t.Run("a silent unit", func(t *testing.T) {
		_, err := poll(t, connectors.Env{}, 1, "url: %s\nunit: 9\ntimeout: 10ms\nfields: {a: {holding: 3}}", server.RTU)
		connectortest.Expect(t, "error", err, "unit 9 on rtu://… did not answer in time…")
	})
	t.Run("a restart", func(t *testing.T) {
		for _, url := range []string{server.TCP, server.RTU} {
			source := connectortest.Source(t, Source, connectors.Env{}, "{url: %q, every: 1ms, timeout: 30s, fields: {a: {holding: 3}}}", url)
			polls := 0
			err := connectortest.Run(t, source, func(connectors.Message) bool { server.Kill(); polls++; return true })
			if err == nil || polls != 1 {
				t.Fatalf("%d polls of a dead server, then %v", polls, err)
			}
			server.Start()
			if _, err := connectortest.Read(t, source, 1); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// A fake, for the faults that pymodbus does not have.
func TestBadRTUAnswersGiveNoValue(t *testing.T) {
	good := []byte{1, 3, 2, 0, 1, 0x79, 0x84}
	for want, answer := range map[string][]byte{
		"a=1 <nil>":                        good,
		" a garbled answer…(bad crc)…":     slices.Concat(good[:4], []byte{2}, good[5:]),
		" a garbled answer…(short frame)…": good[:4],
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.ReadFull(conn, make([]byte, 8))
				_, _ = conn.Write(answer)
				conn.Close()
			}
		}()
		values, err := poll(t, connectors.Env{}, 1, "url: rtuovertcp://%s\nbaud: 921600\ntimeout: 30s\nfields: {a: {holding: 0}}", listener.Addr())
		connectortest.Expect(t, "result", fmt.Sprint(values, " ", err), want)
		listener.Close()
	}
}

func TestALineHasOneSpeed(t *testing.T) {
	e := endpoint{url: "rtu://" + t.TempDir(), timeout: time.Second, Serial: Serial{Baud: "9600"}}
	first, _ := join(e)
	e.Baud = "19200"
	_, err := join(e)
	connectortest.Expect(t, "error", err, "another source uses …")
	first.leave()
	second, err := join(e)
	if err != nil {
		t.Fatal(err)
	}
	second.leave()
}

func TestMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		"url: /dev/ttyUSB0, fields: {a: {coil: 0}}":                            "url must look like …",
		"url: rtu://dev/ttyUSB0, fields: {a: {coil: 0}}":                       "url must look like …",
		"url: rtu:///dev/x, unit: 0, fields: {a: {coil: 0}}":                   "…broadcast…",
		"url: tcp://h, fields: {a: {type: int16}}":                             "a needs exactly one of …",
		"url: tcp://h, fields: {a: {coil: 0, input: 0}}":                       "a needs exactly one of …",
		"url: tcp://h, fields: {a: {coil: 0, scale: 2}}":                       "a is true or false…",
		"url: tcp://h, fields: {a: {input: 0, type: int8}}":                    "…`bits: 0-7`",
		"url: tcp://h, fields: {a: {input: 65535, type: int32}}":               "…beyond address 65535",
		"url: tcp://h, max_registers: 1, fields: {a: {input: 0, type: int32}}": "…more than max_registers",
	} {
		_, err := Source.BuildFromYAML("{"+settings+"}", "", connectors.Env{})
		connectortest.Expect(t, settings, err, want)
	}
}

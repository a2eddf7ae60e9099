package servers

import (
	_ "embed" // for the server's script
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

//go:embed modbus_server.py
var modbusScript string

// The script is for pymodbus 3.0, which is Debian 12's. Later versions have moved its classes.
var findPymodbus = sync.OnceValues(func() (string, error) {
	const probe = "import pymodbus.server.async_io, pymodbus.framer.rtu_framer, serial_asyncio"
	for _, python := range append(candidates("python3"), "/usr/bin/python3") {
		if exec.Command(python, "-c", probe).Run() == nil {
			return python, nil
		}
	}
	return "", notInstalled("pymodbus 3.0", "apt-get install python3-pymodbus python3-serial-asyncio")
})

// ModbusUnit is a device's values by address, counted from 0. Reading any other address is refused.
type ModbusUnit struct {
	Holding, Input  map[int]uint16
	Coils, Discrete map[int]bool
}

// Modbus is a pymodbus server that offers the same units in three ways.
type Modbus struct {
	*program
	TCP        string // tcp://host:port
	RTUOverTCP string // rtuovertcp://host:port
	RTU        string // rtu://path, of a pseudo-terminal
	addrs      []string
}

// StartModbus starts a server with units by their ids.
func StartModbus(t testing.TB, units map[int]ModbusUnit) *Modbus {
	t.Helper()
	python, err := findPymodbus()
	require(t, err)
	s := &Modbus{program: newProgram(t, "pymodbus"), addrs: []string{FreeAddr(t), FreeAddr(t)}}
	port := filepath.Join(s.dir, "tty")
	s.TCP, s.RTUOverTCP, s.RTU = "tcp://"+s.addrs[0], "rtuovertcp://"+s.addrs[1], "rtu://"+port
	text, err := json.Marshal(units)
	must(t, err)
	script, unitsFile := s.writeFile("modbus_server.py", modbusScript), s.writeFile("units.json", string(text))
	s.command = func() *exec.Cmd { return exec.Command(python, script, s.addrs[0], s.addrs[1], port, unitsFile) }
	s.Start()
	return s
}

// Start returns once the server listens.
func (s *Modbus) Start() {
	s.t.Helper()
	s.start(s.addrs...)
}

// Reads lists the requests so far, each as function:address+count.
func (s *Modbus) Reads() (reads []string) {
	for line := range strings.Lines(s.Log()) {
		if read, ok := strings.CutPrefix(strings.TrimSpace(line), "read "); ok {
			reads = append(reads, read)
		}
	}
	return reads
}

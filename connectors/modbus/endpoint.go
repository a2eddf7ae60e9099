package modbus

import (
	"cmp"
	"io"
	"log"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/simonvetter/modbus"

	"gateway/internal/spec"
)

// Serial is the settings of a serial line.
type Serial struct {
	Baud     string `setting:"baud,neutral" default:"19200" choices:"300,600,1200,2400,4800,9600,19200,38400,57600,115200,230400,460800,921600" doc:"The speed of a serial line."`
	Parity   string `setting:"parity,neutral" default:"even" choices:"even,odd,none" doc:"The parity of a serial line."`
	StopBits int    `setting:"stop_bits,neutral" default:"1" min:"1" max:"2" doc:"The stop bits of a serial line."`
}

// longestExchange is the bits of a request and of the largest answer.
const longestExchange = (8 + 256) * 11

// endpoint is how to reach a device.
type endpoint struct {
	url     string
	timeout time.Duration
	Serial
}

func newEndpoint(s *settings) (endpoint, error) {
	e := endpoint{timeout: s.Timeout, Serial: s.Serial}
	address, err := url.Parse(s.URL)
	switch {
	case err != nil || address.User != nil || address.RawQuery != "":
	case address.Scheme == "rtu" && address.Host == "" && address.Path != "":
		e.url = "rtu://" + address.Path
	case (address.Scheme == "tcp" || address.Scheme == "rtuovertcp") && address.Hostname() != "" && len(address.Path) <= 1:
		e.url = address.Scheme + "://" + net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "502"))
	}
	switch {
	case e.url == "":
		return e, spec.Errorf("url", "url must look like tcp://host:502, rtu:///dev/ttyUSB0 or rtuovertcp://host:port")
	case e.rtu() && s.Unit == 0:
		return e, spec.Errorf("unit", "on a serial line unit 0 is the broadcast, which no device answers")
	}
	return e, nil
}

func (e endpoint) rtu() bool { return strings.HasPrefix(e.url, "rtu") }

// identity is the same for endpoints that take turns on one connection.
func (e endpoint) identity() string {
	path, serial := strings.CutPrefix(e.url, "rtu://")
	switch {
	case serial:
		resolved, _ := filepath.EvalSymlinks(path) // opening it reports a missing port
		return cmp.Or(resolved, path)
	case e.rtu():
		return e.url
	}
	return e.url + " " + e.timeout.String()
}

func (e endpoint) open() (*modbus.ModbusClient, error) {
	baud, _ := strconv.Atoi(e.Baud) // it is one of the choices
	timeout := e.timeout
	if e.rtu() {
		timeout += longestExchange * time.Second / time.Duration(baud)
	}
	client, err := modbus.NewClient(&modbus.ClientConfiguration{
		URL: e.url, Timeout: timeout, Speed: uint(baud), StopBits: uint(e.StopBits), Logger: log.New(io.Discard, "", 0),
		Parity: map[string]uint{"even": modbus.PARITY_EVEN, "odd": modbus.PARITY_ODD, "none": modbus.PARITY_NONE}[e.Parity],
	})
	if err != nil {
		return nil, err
	}
	return client, client.Open()
}

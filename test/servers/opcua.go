package servers

import (
	_ "embed" // for the server's script
	"encoding/json"
	"net"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"
)

//go:embed opcua_server.py
var opcuaScript string

// OPCUANamespace is the URI of namespace 2.
const OPCUANamespace = "urn:gateway:test"

var findAsyncua = sync.OnceValues(func() (string, error) {
	const probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('asyncua'))"
	for _, python := range candidates("python3") {
		if exec.Command(python, "-c", probe).Run() == nil {
			return python, nil
		}
	}
	return "", notInstalled("asyncua", "python3 -m pip install asyncua")
})

// Node is a writable variable. The first hundred are in the Objects folder, and the others in folders below it.
type Node struct {
	ID string `json:"id"` // such as "ns=2;s=Press.Pressure"
	// Type is a built-in type: Double, Float, Int32, UInt64, Boolean, String, DateTime and so on.
	Type string `json:"type"`
	// Value is sent as JSON. A slice makes an array, "NaN" or "Inf" that float, and nil BadNoData.
	Value      any       `json:"value"`
	Status     string    `json:"status,omitzero"` // such as "BadSensorFailure"; default Good
	SourceTime time.Time `json:"source_time,omitzero"`
}

// OPCUAOptions describes what an OPCUA server offers.
type OPCUAOptions struct {
	Nodes []Node `json:"nodes,omitempty"`
	// MaxNodesPerRead, unless 0, is declared, and a larger read gets BadTooManyOperations. The others' sizes are logged.
	MaxNodesPerRead int `json:"max_nodes_per_read"`
}

// OPCUA is an asyncua server without security.
type OPCUA struct {
	*program
	Addr    string // host:port
	URL     string // opc.tcp://host:port
	control string
	options OPCUAOptions
}

// NewOPCUA returns a stopped server.
func NewOPCUA(t testing.TB, options OPCUAOptions) *OPCUA {
	t.Helper()
	python, err := findAsyncua()
	require(t, err)
	addr, control := FreeAddr(t), FreeAddr(t)
	options.Nodes = slices.Clone(options.Nodes)
	s := &OPCUA{program: newProgram(t, "asyncua"), Addr: addr, URL: "opc.tcp://" + addr, control: control, options: options}
	script := s.writeFile("opcua_server.py", opcuaScript)
	s.command = func() *exec.Cmd {
		text, err := json.Marshal(s.options)
		must(t, err)
		return exec.Command(python, script, s.URL, control, OPCUANamespace, s.writeFile("options.json", string(text)))
	}
	return s
}

// StartOPCUA is NewOPCUA and Start.
func StartOPCUA(t testing.TB, options OPCUAOptions) *OPCUA {
	t.Helper()
	s := NewOPCUA(t, options)
	s.Start()
	return s
}

// Start returns once the server listens. Each node begins as the test last set it.
func (s *OPCUA) Start() {
	s.t.Helper()
	s.start(s.Addr, s.control)
}

// Set gives a node a new value, and the default status.
func (s *OPCUA) Set(id string, value any) {
	s.t.Helper()
	s.SetNode(Node{ID: id, Value: value})
}

// SetNode replaces a node's value, status and source time. The node keeps its type.
func (s *OPCUA) SetNode(node Node) {
	s.t.Helper()
	i := slices.IndexFunc(s.options.Nodes, func(n Node) bool { return n.ID == node.ID })
	if i < 0 {
		s.t.Fatalf("the OPC UA server has no node %s", node.ID)
	}
	node.Type = s.options.Nodes[i].Type
	s.options.Nodes[i] = node
	if s.Running() {
		s.call("set", node)
	}
}

// Value returns a node's present value, which a client may have written, as JSON decodes it.
func (s *OPCUA) Value(id string) any {
	s.t.Helper()
	return s.call("get", Node{ID: id})
}

// MuteSubscriptions makes the present subscriptions send nothing, while all else works.
func (s *OPCUA) MuteSubscriptions() { s.call("mute", Node{}) }

// BlindSubscriptions makes the present subscriptions miss every change, while their keep-alives go on.
func (s *OPCUA) BlindSubscriptions() { s.call("blind", Node{}) }

func (s *OPCUA) call(action string, node Node) any {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.control)
	must(s.t, err)
	defer conn.Close()
	must(s.t, conn.SetDeadline(time.Now().Add(patience)))
	must(s.t, json.NewEncoder(conn).Encode(map[string]any{"action": action, "node": node}))
	var value any
	if err := json.NewDecoder(conn).Decode(&value); err != nil {
		s.t.Fatalf("%s %s failed, as asyncua's log explains: %v", action, node.ID, err)
	}
	return value
}

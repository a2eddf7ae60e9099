package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/listeners"
	"github.com/mochi-mqtt/server/v2/packets"
)

// anyPort is where each of the plant's servers listens.
const anyPort = "127.0.0.1:0"

// broker carries the presses' telemetry to the gateway, and its results back.
type broker struct {
	*mochi.Server
	url string
	// latest is the newest result for the troubled press that has a risk.
	latest atomic.Pointer[result]
}

// result is what the gateway publishes of a reading.
type result struct {
	Temperature, Pressure float64
	MassFlow              float64 `json:"mass_flow"`
	Hot                   bool
	Risk                  *float64
}

func startBroker() (*broker, error) {
	b := &broker{Server: mochi.New(&mochi.Options{InlineClient: true, Logger: slog.New(slog.DiscardHandler)})}
	listener := listeners.NewTCP(listeners.Config{ID: "tcp", Address: anyPort})
	if err := errors.Join(b.AddHook(new(openDoor), nil), b.AddListener(listener), b.Subscribe("results/overheating/"+troubled, 1, b.receive)); err != nil {
		return nil, err
	}
	b.url = "tcp://" + listener.Address()
	return b, b.Serve()
}

func (b *broker) receive(_ *mochi.Client, _ packets.Subscription, packet packets.Packet) {
	var r result
	if json.Unmarshal(packet.Payload, &r) == nil && r.Risk != nil {
		b.latest.Store(&r)
	}
}

func (b *broker) publish(press string, temperature, force float64) {
	payload := fmt.Appendf(nil, `{"ts":%d,"temperature":%v,"force":%v}`, time.Now().UnixMilli(), temperature, force)
	_ = b.Publish("plant/"+press+"/telemetry", payload, false, 1) // fails only without InlineClient
}

// openDoor lets every client in. The library's hook for that would add a YAML parser to the binary.
type openDoor struct{ mochi.HookBase }

func (*openDoor) Provides(hook byte) bool {
	return hook == mochi.OnConnectAuthenticate || hook == mochi.OnACLCheck
}
func (*openDoor) OnConnectAuthenticate(*mochi.Client, packets.Packet) bool { return true }
func (*openDoor) OnACLCheck(*mochi.Client, string, bool) bool              { return true }

package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gateway/config"
	"gateway/connectors/mqtt"
)

const (
	// chunksAtOnce keeps a slow line free for the box's data, and stays below the subscriptions that brokers allow.
	chunksAtOnce = 8
	// chunkPatience is how long a broker may take to come up with a retained message.
	chunkPatience = 2 * time.Second
)

// ErrMissing is a chunk that the broker does not have, or has in an altered form.
var ErrMissing = errors.New("a chunk is missing on the broker, or does not match its hash")

// Conn is a connection to a fleet's broker, from either end.
type Conn struct {
	*mqtt.Link
	retained atomic.Int64
	arrived  chan struct{}

	mu sync.Mutex
	// awaited holds the chunks that are subscribed to, by topic. They are nil until they arrive.
	awaited map[string][]byte
}

// Dial connects. options.Receive gets all but the chunks.
func Dial(ctx context.Context, broker mqtt.Broker, options mqtt.LinkOptions) (c *Conn, err error) {
	c = &Conn{arrived: make(chan struct{}, 1)}
	receive := options.Receive
	options.Receive = func(m mqtt.Message) {
		if target, level := SplitTopic(m.Topic); level == ChunksTopic {
			c.takeChunk(target, m)
		} else {
			receive(m)
		}
		if m.Retained {
			c.retained.Add(1)
		}
	}
	c.Link, err = mqtt.Dial(ctx, broker, options)
	return c, err
}

// Follow subscribes, and returns once the retained messages have been received.
func (c *Conn) Follow(filters ...string) error {
	for some := range slices.Chunk(filters, chunksAtOnce) {
		if err := c.Subscribe(some...); err != nil {
			return err
		}
	}
	return c.Ping()
}

// Ping returns once the broker has answered, and has no more retained messages to send.
func (c *Conn) Ping() error { return c.Settle(func() int { return int(c.retained.Load()) }) }

// Retained returns a message that holds a value as JSON.
func Retained(topic string, value any) mqtt.Message {
	payload, _ := json.Marshal(value) // the protocol's types always encode
	return mqtt.Message{Topic: topic, Payload: payload, Retained: true}
}

func (c *Conn) takeChunk(target Target, m mqtt.Message) {
	if m.Topic != target.Topic(ChunksTopic, config.Hash(m.Payload)) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, wanted := c.awaited[m.Topic]; wanted {
		c.awaited[m.Topic] = m.Payload
		Nudge(c.arrived)
	}
}

// Nudge wakes whoever waits on a channel with room for one.
func Nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// ChunksOf fetches from a target's topics, for one goroutine at a time.
func (c *Conn) ChunksOf(target Target) Fetch {
	return func(hashes []string, into Chunks) error {
		if len(hashes) == 0 {
			return nil
		}
		arrived, err := c.await(target, hashes)
		for _, hash := range hashes {
			topic := target.Topic(ChunksTopic, hash)
			if chunk := arrived[topic]; chunk != nil {
				into[hash] = chunk
			} else if err == nil {
				err = fmt.Errorf("%w: %s", ErrMissing, topic)
			}
		}
		return err
	}
}

// await returns the chunks that arrive before the broker has nothing more to send.
func (c *Conn) await(target Target, hashes []string) (map[string][]byte, error) {
	awaited := map[string][]byte{}
	for _, hash := range hashes {
		awaited[target.Topic(ChunksTopic, hash)] = nil
	}
	topics := slices.Collect(maps.Keys(awaited))
	c.setAwaited(awaited)
	defer c.setAwaited(nil)
	if err := c.Subscribe(topics...); err != nil {
		return nil, err
	}
	for waiting := true; waiting && !c.complete(); {
		select {
		case <-c.arrived:
		case <-c.Alive().Done():
			return awaited, context.Cause(c.Alive())
		case <-time.After(chunkPatience):
			if err := c.Ping(); err != nil {
				return awaited, err
			}
			waiting = len(c.arrived) > 0
		}
	}
	return awaited, c.Unsubscribe(topics...)
}

func (c *Conn) setAwaited(awaited map[string][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited = awaited
}

func (c *Conn) complete() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, chunk := range c.awaited {
		if chunk == nil {
			return false
		}
	}
	return true
}

//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"gateway/test/servers/publisher"
)

// Each message has ts, machine, seq and ok, and its other fields are sensors.
const otherFields, basicFields = 4, 8

// A sensor reads (low + n) / scale, for n from 0 up to span.
type sensor struct {
	name      string
	low, span uint64
	scale     float64
}

// Four temperatures in five are above hotAbove, so the trend is true about a tenth of the time.
var basicSensors = []sensor{
	{"temperature", 6500, 2500, 100},
	{"mass_flow", 4000, 3000, 10_000},
	{"pressure", 250, 100, 100},
	{"vibration", 50, 200, 1000},
}

// A workload makes each message from its sequence number alone, so results are checked without a record.
type workload struct {
	job
	sensors []sensor
	names   []string // of the machines
	start   time.Time
}

func newWorkload(j job) *workload {
	w := &workload{job: j}
	w.sensors = append([]sensor(nil), basicSensors...)
	for i := len(w.sensors); i < w.fields-otherFields; i++ {
		w.sensors = append(w.sensors, sensor{fmt.Sprintf("sensor_%02d", i), 0, 100_000, 100})
	}
	w.names = make([]string, w.machines)
	for i := range w.names {
		w.names[i] = fmt.Sprintf("m%03d", i)
	}
	return w
}

func (w *workload) machine(seq int) string { return w.names[seq%w.machines] }

func (w *workload) reading(seq, sensor int) float64 {
	s := w.sensors[sensor]
	return float64(s.low+rand.NewPCG(uint64(seq), uint64(sensor)).Uint64()%s.span) / s.scale
}

func (w *workload) temperature(seq int) float64 { return w.reading(seq, 0) }

func (w *workload) ok(seq int) bool { return seq%17 != 0 }

func (w *workload) hot(seq int) bool {
	for range hotEvents {
		if seq < 0 || w.temperature(seq) <= hotAbove {
			return false
		}
		seq -= w.machines
	}
	return true
}

// high is true of the messages that pass the rules, and that have the alarm on.
func (w *workload) high(seq int) bool { return seq >= 0 && w.temperature(seq) > highAbove }

// due is how long after the start a message is published.
func (w *workload) due(seq int) time.Duration {
	if w.rate == 0 {
		return 0
	}
	return time.Duration(seq) * time.Second / time.Duration(w.rate)
}

// millis is a message's ts: the time it is due. Where it becomes a point of its own,
// it is also later than its machine's previous one, since InfluxDB would merge the two.
func (w *workload) millis(seq int) int64 {
	offset := w.due(seq).Milliseconds()
	if w.task != window {
		offset = max(offset, int64(seq/w.machines))
	}
	return w.start.UnixMilli() + offset
}

// appendMessage writes the fields in the given order, which it shuffles first if the workload says so.
func (w *workload) appendMessage(b []byte, seq int, order []int, random *rand.Rand) []byte {
	if w.shuffle {
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	separator := byte('{')
	for _, field := range order {
		b = w.appendField(append(b, separator), seq, field)
		separator = ','
	}
	return append(b, '}')
}

func (w *workload) appendField(b []byte, seq, field int) []byte {
	switch field {
	case 0:
		return strconv.AppendInt(append(b, `"ts":`...), w.millis(seq), 10)
	case 1:
		return append(append(append(b, `"machine":"`...), w.machine(seq)...), '"')
	case 2:
		return strconv.AppendInt(append(b, `"seq":`...), int64(seq), 10)
	case w.fields - 1:
		return strconv.AppendBool(append(b, `"ok":`...), w.ok(seq))
	}
	sensor := field - 3
	b = append(append(append(b, '"'), w.sensors[sensor].name...), `":`...)
	return strconv.AppendFloat(b, w.reading(seq, sensor), 'f', -1, 64)
}

// publish sends every message, none before it is due, and returns once the broker has them all.
func (w *workload) publish(ctx context.Context, broker string) error {
	p, err := publisher.Dial(broker)
	if err != nil {
		return err
	}
	w.start = time.Now()
	order := make([]int, w.fields)
	for i := range order {
		order[i] = i
	}
	random := rand.New(rand.NewPCG(1, 1))
	send := p.Send
	if w.waiting {
		send = p.SendRetained
	}
	var message []byte
	for seq := 0; seq < w.messages && err == nil && ctx.Err() == nil; seq++ {
		if due := w.start.Add(w.due(seq)); time.Now().Before(due) {
			if err = p.Push(); err != nil {
				break
			}
			time.Sleep(time.Until(due))
		}
		message = w.appendMessage(message[:0], seq, order, random)
		err = send("bench/"+w.machine(seq), message)
	}
	return errors.Join(err, ctx.Err(), p.Close())
}

package demo

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	// beat is the time between two readings.
	beat = 250 * time.Millisecond
	// troubled is the press that overheats, once in each cycle.
	troubled = "press-2"
	cycle    = 40 * time.Second
)

var presses = []string{"press-1", troubled, "press-3"}

// plant is the press line, with its three servers.
type plant struct {
	broker *broker
	plc    *plc
	twins  *twins
}

func startPlant() (p *plant, err error) {
	p = &plant{}
	if p.broker, err = startBroker(); err != nil {
		return nil, err
	}
	if p.plc, err = startPLC(); err != nil {
		p.broker.Close()
		return nil, err
	}
	if p.twins, err = startTwins(); err != nil {
		_, _ = p.broker.Close(), p.plc.Close()
		return nil, err
	}
	p.advance(0)
	return p, nil
}

func (p *plant) close() { _, _, _ = p.broker.Close(), p.plc.Close(), p.twins.http.Close() }

// advance gives each server the readings of a moment in the story.
func (p *plant) advance(elapsed time.Duration) {
	trouble := troubleAt(elapsed % cycle)
	p.plc.set(reading(176+18*trouble, 0.8, 1), reading(44+5*trouble, 0.1, 1))
	p.twins.setFlow(reading(0.6-0.08*trouble, 0.004, 3))
	for i, press := range presses {
		temperature := 58 + 3*float64(i)
		if press == troubled {
			temperature += 36 * trouble
		}
		p.broker.publish(press, reading(temperature, 0.3, 1), reading(410+15*float64(i), 6, 0))
	}
}

// troubleAt rises from 0 to 1 between the first second and the fifth, and falls again from the seventh to the eleventh.
func troubleAt(elapsed time.Duration) float64 {
	seconds := elapsed.Seconds()
	return max(0, min((seconds-1)/4, 1, (11-seconds)/4))
}

// reading is a value as a sensor would give it.
func reading(value, noise float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round((value+noise*(2*rand.Float64()-1))*scale) / scale
}

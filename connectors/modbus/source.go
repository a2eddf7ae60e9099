// Package modbus is the source that polls a Modbus device, over TCP or a serial line.
package modbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simonvetter/modbus"

	"gateway/connectors"
	"gateway/connectors/register"
	"gateway/internal/health"
	"gateway/internal/spec"
)

// Source describes the `modbus` source.
var Source = spec.Describe(spec.About{
	Name: "modbus",
	Doc:  "Polls the registers and bits of one Modbus device, over TCP or RTU. Neighbouring addresses are read together.",
	Example: `url: tcp://meter:502
fields:
  temperature: {holding: 0, type: int16, scale: 0.1}
  power: {input: 12, type: float32}
  running: {coil: 3}`,
}, newSource)

type settings struct {
	URL          string          `setting:"url,required" doc:"tcp://host:502, rtu:///dev/ttyUSB0 for a serial line, or rtuovertcp://host:port for a converter that passes RTU frames on."`
	Unit         int             `setting:"unit" default:"1" min:"0" max:"255" doc:"The device's unit id, also called its slave address."`
	Every        time.Duration   `setting:"every,neutral" default:"1s" min:"1ms" doc:"How often to poll."`
	Fields       spec.Map[field] `setting:"fields,required" doc:"The values to read, by name. Addresses count from 0, as on the wire."`
	Timeout      time.Duration   `setting:"timeout,neutral" default:"1s" max:"30s" doc:"How long to wait for an answer."`
	Pause        time.Duration   `setting:"pause,neutral" min:"0" max:"10s" doc:"A rest before each request, for a device that needs one."`
	MaxGap       int             `setting:"max_gap,neutral" min:"0" max:"123" doc:"How many unwanted addresses a request may span, to save another request."`
	MaxRegisters int             `setting:"max_registers,neutral" default:"125" min:"1" max:"125" doc:"The most registers in one request. For bits it is 16 times that."`
	Serial
	register.Order
}

type source struct {
	*settings
	health   health.Reporter
	endpoint endpoint
	plan     []request
	// quietUntil is when the answer to a request that was given up is no longer expected.
	quietUntil time.Time
}

func newSource(s *settings, env connectors.Env) (connectors.Source, error) {
	endpoint, endpointErr := newEndpoint(s)
	points, err := pointsOf(s)
	return &source{settings: s, health: env.Health, endpoint: endpoint, plan: merge(points, s.MaxGap, s.MaxRegisters)}, errors.Join(endpointErr, err)
}

func (s *source) Run(ctx context.Context, intake connectors.Intake) error {
	if err := connectors.Pause(ctx, time.Until(s.quietUntil)); err != nil {
		return err
	}
	line, err := join(s.endpoint)
	if err != nil {
		return err
	}
	defer line.leave()
	p := &poller{source: s, line: line, requests: slices.Clone(s.plan)}
	return connectors.Poll(ctx, intake, s.Every, p.poll)
}

// poller is one connection's requests, which get smaller where the device refuses them.
type poller struct {
	*source
	line     *line
	requests []request
	data     []byte
}

func (p *poller) poll(ctx context.Context) (connectors.Message, error) {
	message := connectors.Message{Event: register.NewEvent(len(p.Fields))}
	for i := 0; i < len(p.requests); {
		r := p.requests[i]
		switch err := p.read(ctx, r); {
		case err == nil:
			for _, point := range r.points {
				message.Event.Add(point.name, point.decode(p.data[(point.address-r.start)*2:]))
			}
		case !refused(err):
			return message, p.explain(err)
		case len(r.points) > 1:
			// One bad address must cost only its own field.
			half := len(r.points) / 2
			p.requests = slices.Replace(p.requests, i, i+1, spanning(r.points[:half]), spanning(r.points[half:]))
			continue
		default:
			message.Faults = append(message.Faults, connectors.Fault{Reason: "refused", Detail: r.points[0].explain(err)})
		}
		i++
	}
	switch refusals := len(message.Faults); refusals {
	case 0:
		p.health.Clear("refused")
	case len(p.Fields):
		return message, fmt.Errorf("unit %d refuses every field; %s", p.Unit, message.Faults[0].Detail)
	default:
		p.health.Warn("refused", "the device refuses %d of %d fields; %s", refusals, len(p.Fields), message.Faults[0].Detail)
	}
	return message, nil
}

// read fills data with two bytes for each address.
func (p *poller) read(ctx context.Context, r request) error {
	return p.line.use(ctx, p.Pause, func(client *modbus.ModbusClient) (err error) {
		_ = client.SetUnitId(uint8(p.Unit)) // it cannot fail
		p.data, err = r.read(client, p.data[:0])
		return err
	})
}

func (p *poller) explain(err error) error {
	switch {
	case errors.Is(err, modbus.ErrRequestTimedOut) && p.endpoint.rtu():
		// An RTU answer does not say which request it is for, so a late one could pass for the next.
		p.quietUntil = time.Now().Add(p.Timeout)
		return fmt.Errorf("unit %d on %s did not answer in time; check unit, baud, parity and the wiring", p.Unit, p.endpoint.url)
	case errors.Is(err, modbus.ErrRequestTimedOut):
		return fmt.Errorf("unit %d on %s did not answer in time; check unit, or raise timeout", p.Unit, p.endpoint.url)
	case errors.Is(err, modbus.ErrBadCRC), errors.Is(err, modbus.ErrShortFrame):
		return fmt.Errorf("a garbled answer from unit %d on %s (%w); check baud, parity and the termination", p.Unit, p.endpoint.url, err)
	}
	return fmt.Errorf("unit %d on %s: %w", p.Unit, p.endpoint.url, err)
}

// refused reports whether the device objects to the addresses, and may well answer for others.
func refused(err error) bool {
	return isAny(err, modbus.ErrIllegalFunction, modbus.ErrIllegalDataAddress, modbus.ErrIllegalDataValue, modbus.ErrServerDeviceFailure)
}

// answered reports whether an exchange ended in good order, if only with an exception.
func answered(err error) bool {
	return err == nil || refused(err) || isAny(err, modbus.ErrServerDeviceBusy, modbus.ErrGWPathUnavailable, modbus.ErrGWTargetFailedToRespond)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/klauspost/compress/gzip"
)

var precisions = map[string]lineprotocol.Precision{
	"":   lineprotocol.Nanosecond,
	"ns": lineprotocol.Nanosecond,
	"us": lineprotocol.Microsecond,
	"ms": lineprotocol.Millisecond,
	"s":  lineprotocol.Second,
}

// A write is the body of one request, or one MQTT message.
type write struct {
	lines     []byte
	precision lineprotocol.Precision
	isJSON    bool
	arrived   time.Time
}

// An endpoint stands in for InfluxDB 2. It shares the broker's core,
// so it only counts and keeps lines, for parsing after the run.
type endpoint struct {
	mu     sync.Mutex
	writes []write
	lines  int
	last   time.Time
}

func (e *endpoint) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("POST /api/v2/write", func(w http.ResponseWriter, r *http.Request) {
		if err := e.store(r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}

func (e *endpoint) store(r *http.Request) error {
	precision, known := precisions[r.URL.Query().Get("precision")]
	if !known {
		return fmt.Errorf("unknown precision in %s", r.URL)
	}
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		body = unzipped
	}
	lines, err := io.ReadAll(body)
	if err != nil || len(lines) == 0 {
		return err
	}
	e.add(write{lines: lines, precision: precision})
	return nil
}

// subscribe collects the alarms that a broker passes on, until stop is called.
func (e *endpoint) subscribe(broker string) (stop func(), err error) {
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(broker).SetLogger(slog.New(slog.DiscardHandler)))
	token := client.Connect()
	if token.Wait(); token.Error() == nil {
		token = client.Subscribe("alarms/+", 1, func(_ mqtt.Client, m mqtt.Message) { e.add(write{lines: m.Payload(), isJSON: true}) })
		token.Wait()
	}
	return func() { client.Disconnect(0) }, token.Error()
}

func (e *endpoint) add(w write) {
	w.arrived = time.Now()
	count := bytes.Count(bytes.TrimSpace(w.lines), []byte("\n")) + 1
	e.mu.Lock()
	defer e.mu.Unlock()
	e.writes, e.lines, e.last = append(e.writes, w), e.lines+count, w.arrived
}

// progress is the number of lines so far, and when the last one came.
func (e *endpoint) progress() (int, time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.lines, e.last
}

// take hands over the writes since the last call.
func (e *endpoint) take() []write {
	e.mu.Lock()
	defer e.mu.Unlock()
	writes := e.writes
	e.writes = nil
	return writes
}

// A point is a parsed line. Integers are held as floats, since subjects differ in which they write.
type point struct {
	measurement, machine string
	time, arrived        time.Time
	fields               map[string]any
}

// each parses the write. The point passed to use is valid only during that call.
func (w write) each(use func(point)) error {
	p := point{arrived: w.arrived, fields: map[string]any{}}
	if w.isJSON {
		err := json.Unmarshal(w.lines, &p.fields)
		use(p)
		return err
	}
	d := lineprotocol.NewDecoderWithBytes(w.lines)
	for d.Next() {
		if err := p.decode(d, w.precision); err != nil {
			return fmt.Errorf("the subject wrote bad line protocol: %w", err)
		}
		use(p)
	}
	return d.Err()
}

func (p *point) decode(d *lineprotocol.Decoder, precision lineprotocol.Precision) error {
	measurement, err := d.Measurement()
	if err != nil {
		return err
	}
	p.measurement, p.machine = string(measurement), ""
	clear(p.fields)
	for {
		key, value, err := d.NextTag()
		if err != nil {
			return err
		}
		if key == nil {
			break
		}
		if string(key) == "machine" {
			p.machine = string(value)
		}
	}
	for {
		key, value, err := d.NextField()
		if err != nil {
			return err
		}
		if key == nil {
			break
		}
		if value.Kind() == lineprotocol.Int {
			p.fields[string(key)] = float64(value.IntV())
		} else {
			p.fields[string(key)] = value.Interface()
		}
	}
	p.time, err = d.Time(precision, time.Time{})
	return err
}

package web

import (
	"context"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"gateway/internal/engine"
	"gateway/internal/health"
)

// Health is the answer of /healthz.
type Health struct {
	// Status is "ok", "warning", "paused" while the buffer takes nothing in, or "stopped" while no configuration runs.
	Status   string           `json:"status"`
	Warnings []health.Warning `json:"warnings"`
}

// healthz fails only while nothing is taken in: a restart would cure no other warning.
// Strangers learn the status and no more.
func (s *Server) healthz(w http.ResponseWriter, r *http.Request) {
	answer, code := Health{Status: "ok", Warnings: []health.Warning{}}, http.StatusOK
	switch status, err := s.status(r.Context()); {
	case err != nil:
		answer.Status, code = "stopped", http.StatusServiceUnavailable
	case status.Paused || len(status.Warnings) > 0:
		if answer.Status = "warning"; status.Paused {
			answer.Status, code = "paused", http.StatusServiceUnavailable
		}
		if s.identify(r) != nil {
			answer.Warnings = status.Warnings
		}
	}
	writeJSON(w, code, answer)
}

// metrics serves the status in Prometheus's text format.
func (s *Server) metrics(w http.ResponseWriter, r *http.Request) {
	status, err := s.status(r.Context())
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	for _, family := range familiesOf(status) {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return
		}
	}
}

func (s *Server) status(ctx context.Context) (engine.Status, error) {
	return ask(ctx, s, (*engine.Engine).Status)
}

func familiesOf(status engine.Status) families {
	var all families
	all.add("gateway_start_time_seconds", "When the gateway started.", float64(status.Started.Unix()))
	all.add("go_goroutines", "How many goroutines there are.", float64(runtime.NumGoroutine()))
	all.add("gateway_paused", "Whether the intake is paused.", bit(status.Paused))
	all.add("gateway_buffer_bytes", "The room that the buffer takes.", float64(status.Disk.Used))
	all.add("gateway_buffer_quota_bytes", "The room that the buffer may take.", float64(status.Disk.Quota))
	if status.Disk.Lasts > 0 {
		all.add("gateway_buffer_lasts_seconds", "How long until the buffer is full.", status.Disk.Lasts)
	}
	all.add("gateway_warnings", "How many warnings there are.", float64(len(status.Warnings)))
	for _, w := range status.Warnings {
		all.add("gateway_warning", "A warning that is raised.", 1, "part", w.Part, "code", w.Code)
	}
	for _, s := range status.Sources {
		all.addConnection("source", s)
	}
	for _, s := range status.Sinks {
		all.addConnection("sink", s)
		all.add("gateway_sink_backlog", "Events that a sink has yet to deliver.", float64(s.Backlog), "sink", s.Name)
	}
	for _, p := range status.Pipelines {
		all.add("gateway_pipeline_events_total", "Events that a pipeline has emitted.", float64(p.Emitted), "pipeline", p.Name)
		for i, step := range p.Steps {
			labels := []string{"pipeline", p.Name, "step", strconv.Itoa(i + 1), "type", step.Type}
			all.addCounts("gateway_step_events_total", step.Counts, labels...)
			if step.Held != nil {
				all.add("gateway_step_keys", "Keys that a step holds.", float64(step.Held.Keys), labels...)
				all.add("gateway_step_held_events", "Events that a step has taken, and that have no outcome yet.", float64(step.Held.Events), labels...)
				all.add("gateway_step_items", "Events, values or windows that a step holds.", float64(step.Held.Items), labels...)
			}
		}
	}
	return all
}

func bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

type families []*dto.MetricFamily

func (all *families) addConnection(family string, c engine.Connection) {
	all.add("gateway_"+family+"_up", "Whether a "+family+" is connected.", bit(c.Connected), family, c.Name)
	all.add("gateway_"+family+"_outages_total", "How often a "+family+" has lost its connection.", float64(c.Outages), family, c.Name)
	all.addCounts("gateway_"+family+"_events_total", c.Counts, family, c.Name)
}

func (all *families) addCounts(name string, counts engine.Counts, labels ...string) {
	for _, counter := range slices.Sorted(maps.Keys(counts)) {
		outcome, reason, _ := strings.Cut(counter, ": ")
		all.add(name, "The ledger, by outcome and reason.", float64(counts[counter]), slices.Concat(labels, []string{"outcome", outcome, "reason", reason})...)
	}
}

// add takes labels as names and values in turn.
func (all *families) add(name, help string, value float64, labels ...string) {
	kind, metric := dto.MetricType_GAUGE, &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	if strings.HasSuffix(name, "_total") {
		kind, metric = dto.MetricType_COUNTER, &dto.Metric{Counter: &dto.Counter{Value: &value}}
	}
	for pair := range slices.Chunk(labels, 2) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &pair[0], Value: &pair[1]})
	}
	i := slices.IndexFunc(*all, func(family *dto.MetricFamily) bool { return family.GetName() == name })
	if i < 0 {
		i, *all = len(*all), append(*all, &dto.MetricFamily{Name: &name, Help: &help, Type: &kind})
	}
	(*all)[i].Metric = append((*all)[i].Metric, metric)
}

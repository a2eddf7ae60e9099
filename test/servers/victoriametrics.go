package servers

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
)

// VictoriaMetrics stands in for InfluxDB 2's /api/v2/write. It accepts nearly anything,
// so it shows only that a request is well formed.
type VictoriaMetrics struct {
	*program
	Addr string // host:port
	URL  string // http://host:port
}

// NewVictoriaMetrics returns a stopped server.
func NewVictoriaMetrics(t testing.TB) *VictoriaMetrics {
	t.Helper()
	binary, err := find("victoria-metrics", "apt-get install victoria-metrics")
	require(t, err)
	addr := FreeAddr(t)
	v := &VictoriaMetrics{program: newProgram(t, "victoria-metrics"), Addr: addr, URL: "http://" + addr}
	v.command = func() *exec.Cmd {
		return exec.Command(binary, "-httpListenAddr", addr, "-storageDataPath", filepath.Join(v.dir, "data"),
			"-retentionPeriod", "100y", "-loggerLevel", "WARN")
	}
	return v
}

// StartVictoriaMetrics is NewVictoriaMetrics and Start.
func StartVictoriaMetrics(t testing.TB) *VictoriaMetrics {
	t.Helper()
	v := NewVictoriaMetrics(t)
	v.Start()
	return v
}

// Start returns once the server listens.
func (v *VictoriaMetrics) Start() {
	v.t.Helper()
	v.start(v.Addr)
}

// Series is one field of line protocol. Labels holds the tags, and MEASUREMENT_FIELD as "__name__".
type Series struct {
	Labels map[string]string `json:"metric"`
	Values []float64         `json:"values"`
	Millis []int64           `json:"timestamps"`
}

// Export returns the series that match a selector, such as `press_temperature{machine="m1"}`.
// Writes are parsed in the background, so call it inside Eventually.
func (v *VictoriaMetrics) Export(selector string) []Series {
	v.t.Helper()
	postForm(v.t, v.URL+"/internal/force_flush", nil)
	body := postForm(v.t, v.URL+"/api/v1/export", url.Values{"match[]": {selector}, "start": {"0"}})
	var all []Series
	for line := range bytes.Lines(body) {
		var series Series
		must(v.t, json.Unmarshal(line, &series))
		all = append(all, series)
	}
	return all
}

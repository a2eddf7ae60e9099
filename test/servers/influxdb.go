package servers

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"testing"
)

const influxConfig = `reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:0"
[meta]
dir = "%[1]s/meta"
[data]
dir = "%[1]s/data"
wal-dir = "%[1]s/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = %[2]q
log-enabled = false
`

// InfluxDB is an InfluxDB 1.x server with one database.
type InfluxDB struct {
	*program
	Addr     string // host:port
	URL      string // http://host:port
	Database string
}

// NewInfluxDB returns a stopped server. Its database is created at Start.
func NewInfluxDB(t testing.TB) *InfluxDB {
	t.Helper()
	binary, err := find("influxd", "apt-get install influxdb")
	require(t, err)
	addr := FreeAddr(t)
	db := &InfluxDB{program: newProgram(t, "influxd"), Addr: addr, URL: "http://" + addr, Database: "plant"}
	config := db.writeFile("influxdb.conf", fmt.Sprintf(influxConfig, db.dir, addr))
	db.command = func() *exec.Cmd { return exec.Command(binary, "run", "-config", config) }
	return db
}

// StartInfluxDB is NewInfluxDB and Start.
func StartInfluxDB(t testing.TB) *InfluxDB {
	t.Helper()
	db := NewInfluxDB(t)
	db.Start()
	return db
}

// Start returns once the database accepts writes.
func (db *InfluxDB) Start() {
	db.t.Helper()
	db.start(db.Addr)
	db.Query(fmt.Sprintf("CREATE DATABASE %q", db.Database))
}

// Row holds a result's columns and GROUP BY tags. "time" is RFC 3339 text,
// every number is a float64, and nulls are left out.
type Row map[string]any

// Query runs InfluxQL, and returns the rows of all its series. An error fails the test.
func (db *InfluxDB) Query(query string) []Row {
	db.t.Helper()
	var answer struct {
		Results []struct {
			Error  string
			Series []influxSeries
		}
	}
	must(db.t, json.Unmarshal(postForm(db.t, db.URL+"/query", url.Values{"db": {db.Database}, "q": {query}}), &answer))
	var rows []Row
	for _, result := range answer.Results {
		if result.Error != "" {
			db.t.Fatalf("%s: %s", query, result.Error)
		}
		for _, series := range result.Series {
			rows = append(rows, series.rows()...)
		}
	}
	return rows
}

type influxSeries struct {
	Tags    map[string]string
	Columns []string
	Values  [][]any
}

func (s influxSeries) rows() []Row {
	rows := make([]Row, len(s.Values))
	for i, values := range s.Values {
		rows[i] = Row{}
		for name, value := range s.Tags {
			rows[i][name] = value
		}
		for column, value := range values {
			if value != nil {
				rows[i][s.Columns[column]] = value
			}
		}
	}
	return rows
}

// postForm returns the body of a successful answer. It leaves no connection open to outlast a restart.
func postForm(t testing.TB, target string, form url.Values) []byte {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := client.PostForm(target, form)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %v: %s: %s", target, form, response.Status, body)
	}
	return body
}

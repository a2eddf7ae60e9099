package examples

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/engine"
	"gateway/test/servers"
)

// warnings returns what a replay of a recording prints.
func (d desk) warnings(recording string) string {
	d.t.Helper()
	output, err := exec.CommandContext(d.t.Context(), servers.GatewayBinary(d.t), "replay", "-c", filepath.Join(d.dir, "gateway.yaml"), "--input", recording).Output()
	d.check(err)
	return string(output)
}

// raised returns the times at which an alarm goes on.
func (d desk) raised(warnings string) (times []time.Time) {
	for line := range strings.Lines(warnings) {
		var warning struct {
			Time    time.Time
			Unusual bool
		}
		if d.check(json.Unmarshal([]byte(line), &warning)); warning.Unusual {
			times = append(times, warning.Time)
		}
	}
	return times
}

func TestEarlyWarningIsPinnedToItsTwoFaults(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "early-warning")
	d.run("test .", "warnings (4 results)")
	var days []string
	for _, at := range d.raised(d.warnings(filepath.Join(d.dir, "machine.csv"))) {
		days = append(days, at.Format(time.DateOnly))
	}
	if !slices.Equal(days, []string{"2026-02-26", "2026-03-05"}) {
		t.Errorf("alarms on %v, which are not the first days of the faults in simulate.py", days)
	}
	d.write("gateway.yaml", strings.Replace(d.read("gateway.yaml"), "for: 150m, ", "", 1))
	if output, err := d.try("test ."); err == nil || !strings.Contains(output, `"time":"2026-02-21T00:00:00Z"`) {
		t.Errorf("without `for`, the one bad reading should fail the test: %v:\n%s", err, output)
	}
}

func TestEarlyWarningLiveEqualsItsReplay(t *testing.T) {
	t.Parallel()
	d, broker := newDesk(t, "early-warning"), servers.StartMosquitto(t, "log_type subscribe")
	heard := broker.Subscribe("alarms/kiln")
	start := func(file string) *servers.Gateway {
		g := servers.NewGateway(t, anyPort+d.read(file))
		g.Env = []string{"BROKER_URL=" + broker.URL, "RECORDING=" + filepath.Join(d.dir, "machine.csv")}
		g.Start()
		return g
	}
	box := start("gateway.yaml")
	servers.Eventually(t, func() error {
		if !strings.Contains(broker.Log(), "plant/+/temperature") {
			return errors.New("the gateway has not subscribed")
		}
		return nil
	})
	start("play.yaml")
	box.Await(func(status engine.Status) error {
		if got, want := status.Sources[0].Counts["received"], uint64(strings.Count(d.read("machine.csv"), "\n")-1); got != want {
			return fmt.Errorf("%d of %d readings have arrived", got, want)
		}
		return nil
	})
	var live strings.Builder
	for _, message := range heard.Await(4) {
		live.WriteString(message.Payload + "\n")
	}
	d.write("warnings.expected.jsonl", live.String())
	d.run("test .", "warnings (4 results)")
}

var figuresRow = regexp.MustCompile(`(?m)^\| (\w+) \| (score.*) \| (\w+) \| (\d of 4 \| \d+) \|$`)

func TestEarlyWarningGivesTheFiguresOfItsReadme(t *testing.T) {
	t.Parallel()
	nab, d := servers.Shared(t, "data/nab"), newDesk(t, "early-warning")
	var labels struct{ Windows [][2]string }
	text, err := os.ReadFile(filepath.Join(nab, "label_windows.json"))
	d.check(errors.Join(err, json.Unmarshal(text, &labels)))
	rows, original := figuresRow.FindAllStringSubmatch(d.read("README.md"), -1), d.read("gateway.yaml")
	if len(rows) != 4 {
		t.Fatalf("the table has %d rows", len(rows))
	}
	for i, row := range rows {
		changed := strings.NewReplacer("size: 21d", "size: "+row[1], "score > 2.75, for: 150m", row[2]+", for: "+row[3]).Replace(original)
		if (changed == original) != (i == 0) {
			t.Fatalf("the first row, and no other, should be the example's: %s", row[0])
		}
		d.write("gateway.yaml", changed)
		found, falseAlarms := map[int]bool{}, 0
		for _, at := range d.raised(d.warnings(filepath.Join(nab, "machine_temperature_system_failure.csv"))) {
			spelt := at.Format("2006-01-02 15:04:05.000000")
			if event := slices.IndexFunc(labels.Windows, func(w [2]string) bool { return w[0] <= spelt && spelt <= w[1] }); event >= 0 {
				found[event] = true
			} else {
				falseAlarms++
			}
		}
		if got := fmt.Sprintf("%d of %d | %d", len(found), len(labels.Windows), falseAlarms); got != row[4] {
			t.Errorf("got %s for %s", got, row[0])
		}
	}
}

//go:build linux

package crash

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gateway/internal/ledger"
	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

// reading is the message with a number, padded with so many bytes that do not compress.
func reading(seq, padding int) []byte {
	return fmt.Appendf(nil, `{"ts":%d,"seq":%d,"pad":"x%s"}`, timeOf(seq).UnixMilli(), seq, paddingOf(seq, padding))
}

func paddingOf(seq, length int) []byte {
	noise := make([]byte, length*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(seq), byte(seq >> 8), byte(seq >> 16)}).Read(noise)
	return base64.RawURLEncoding.AppendEncode(nil, noise)
}

func timeOf(seq int) time.Time { return epoch.Add(time.Duration(seq) * time.Millisecond) }

// send publishes the next readings, and returns once the broker has them.
func (r *rig) send(count, padding int) {
	r.t.Helper()
	p, err := publisher.Dial(r.broker.Addr)
	must(r.t, err)
	for range count {
		must(r.t, p.Send("plant/press", reading(r.sent, padding)))
		r.sent++
	}
	must(r.t, p.Close())
}

// publish sends a message that is not one of the readings.
func (r *rig) publish(topic, payload string) {
	r.t.Helper()
	p, err := publisher.Dial(r.broker.Addr)
	must(r.t, err)
	must(r.t, errors.Join(p.Send(topic, []byte(payload)), p.Close()))
}

// sendCommitted is send, and returns once the readings are on disk. A reload commits.
func (r *rig) sendCommitted(count, padding int, config string) {
	r.t.Helper()
	r.send(count, padding)
	r.awaitReceived()
	r.reload(config)
}

// stored returns the numbers of the readings in InfluxDB, and checks their times.
func (r *rig) stored() (numbers []int) {
	r.t.Helper()
	for _, row := range r.db.Query("SELECT seq FROM readings") {
		seq := int(row["seq"].(float64))
		if row["time"] != timeOf(seq).Format(time.RFC3339Nano) {
			r.t.Fatalf("a reading has the wrong time: %v", row)
		}
		numbers = append(numbers, seq)
	}
	return numbers
}

// expectAllStored waits for the backlog, and checks that every reading was counted and stored once.
func (r *rig) expectAllStored() {
	r.t.Helper()
	s := r.awaitDrained()
	if stored := len(r.stored()); stored != r.sent || s.received() != r.sent || s.sink(ledger.Delivered) != r.sent {
		r.t.Fatalf("%d were sent and %d are stored: %+v", r.sent, stored, s)
	}
}

func (r *rig) sinkDown() { r.front.Fail(servers.Answer(http.StatusServiceUnavailable)) }

func (r *rig) sinkUp() { r.front.Fail(nil) }

// files lists the buffer's files, oldest first.
func (r *rig) files() []string {
	paths, err := filepath.Glob(filepath.Join(r.DataDir, "*.db"))
	must(r.t, err)
	return paths
}

// onDisk adds up the lengths of the buffer's files.
func (r *rig) onDisk() (bytes int64) {
	for _, path := range r.files() {
		if info, err := os.Stat(path); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// proc returns a number from one of the daemon's files in /proc.
func (r *rig) proc(file, name string) int {
	r.t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.PID(), file))
	must(r.t, err)
	return numberAfter(r.t, string(text), name+":")
}

// collector stands in for InfluxDB where a test needs to know just what was sent.
type collector struct {
	mu    sync.Mutex
	lines []string
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the front has read it already
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines = slices.AppendSeq(c.lines, strings.Lines(string(body)))
	w.WriteHeader(http.StatusNoContent)
}

// take returns the lines since the last time.
func (c *collector) take() (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines, c.lines = c.lines, nil
	return lines
}

// await returns the numbers of all readings so far, each once, when the one with the given number has come.
func (c *collector) await(t testing.TB, last int) (numbers []int) {
	t.Helper()
	servers.Eventually(t, func() error {
		numbers = append(numbers, numbersIn(c.take()...)...)
		return expect(slices.Contains(numbers, last), "reading %d has not come", last)
	})
	return distinct(numbers)
}

func distinct(numbers []int) []int { return slices.Compact(slices.Sorted(slices.Values(numbers))) }

var seqField = regexp.MustCompile(`[ ,]seq=(\d+)[ ,]`)

// numbersIn returns the readings' numbers in some line protocol.
func numbersIn(lines ...string) (numbers []int) {
	for _, match := range seqField.FindAllStringSubmatch(strings.Join(lines, ""), -1) {
		seq, _ := strconv.Atoi(match[1])
		numbers = append(numbers, seq)
	}
	return numbers
}

var totalField = regexp.MustCompile(`[ ,]total=(\d+)`)

// totalIn returns the running count in a line, or zero.
func totalIn(line string) (total int) {
	if match := totalField.FindStringSubmatch(line); match != nil {
		total, _ = strconv.Atoi(match[1])
	}
	return total
}

// span returns the numbers from first up to, but not including, end.
func span(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// numberAfter returns the number on the line that starts with a name.
func numberAfter(t testing.TB, text, name string) int {
	t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + `\s+(\d+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("%s is not in %s", name, text)
	}
	number, err := strconv.Atoi(match[1])
	must(t, err)
	return number
}

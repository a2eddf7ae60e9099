//go:build linux

package crash

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gateway/test/servers"
	"gateway/test/servers/publisher"
)

const (
	machines = 4
	// A machine's readings are so far apart, unless they are equal.
	readingEvery = 10 * time.Second
	windowSize   = 5 * time.Minute
	windowWait   = 10 * time.Minute
)

// plant publishes the torture's messages, and knows what a batch calculation makes of them.
type plant struct {
	broker string
	random *rand.Rand

	// mu is held while messages are on their way, so that a restart of the broker leaves no doubt of what it has.
	mu     sync.Mutex
	sent   [machines][]sample
	pulses int
}

type sample struct {
	time  time.Time
	value float64
}

// start publishes in the background, until the function that it returns is called.
func (p *plant) start(t testing.TB) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
			if err := p.publish(1 + p.random.IntN(16)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (p *plant) pauseFor(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	work()
}

// publish sends readings, of which one in eight equals the one before, and pulses, which are all equal.
func (p *plant) publish(count int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	client, err := publisher.Dial(p.broker)
	if err != nil {
		return err
	}
	for ; count > 0 && err == nil; count-- {
		machine := p.random.IntN(machines)
		next := sample{epoch, float64(p.random.IntN(1000))}
		if before := p.sent[machine]; len(before) > 0 && p.random.IntN(8) == 0 {
			next = before[len(before)-1]
		} else if len(before) > 0 {
			next.time = before[len(before)-1].time.Add(readingEvery)
		}
		p.sent[machine] = append(p.sent[machine], next)
		err = client.Send(fmt.Sprint("plant/m", machine), fmt.Appendf(nil, `{"ts":%d,"value":%v}`, next.time.UnixMilli(), next.value))
		if err == nil && p.random.IntN(4) == 0 {
			p.pulses++
			err = client.Send("plant/press/pulse", []byte(`{"stroke":1}`))
		}
	}
	return errors.Join(err, client.Close())
}

// closeWindows sends enough further readings to close every window so far.
func (p *plant) closeWindows() error {
	return p.publish(2 * machines * int((windowSize+windowWait)/readingEvery))
}

func (p *plant) readings() int { return len(slices.Concat(p.sent[:]...)) }

// verify compares what InfluxDB holds with the batch results.
func (p *plant) verify(t testing.TB, db *servers.InfluxDB, medians bool) {
	t.Helper()
	for machine, sent := range p.sent {
		query := func(fields, measurement string) []servers.Row {
			return db.Query(fmt.Sprintf("SELECT %s FROM %s WHERE machine = 'm%d'", fields, measurement, machine))
		}
		compare(t, "readings", query("value, hot", "readings"), trendOf(sent))
		compare(t, "sums", query(`"count", "sum"`, "sums"), sumsOf(sent))
		if medians {
			compare(t, "medians", query(`"median", "sum"`, "medians"), mediansOf(sent))
		}
	}
	strokes := db.Query("SELECT total FROM strokes")
	for i, row := range strokes {
		if row["total"] != float64(i+1) {
			t.Fatalf("stroke %d is %v", i+1, row)
		}
	}
	if len(strokes) != p.pulses {
		t.Errorf("%d pulses were sent, and %d are stored", p.pulses, len(strokes))
	}
}

func compare(t testing.TB, name string, got, want []servers.Row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !maps.Equal(got[i], want[i]) {
			t.Fatalf("row %d of %s is %v, not %v", i, name, got[i], want[i])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s has %d rows, and should have %d", name, len(got), len(want))
	}
}

// trendOf keeps the last of equal readings, as InfluxDB does.
func trendOf(sent []sample) (rows []servers.Row) {
	streak := 0
	for i, s := range sent {
		if streak++; s.value <= 200 {
			streak = 0
		}
		if i+1 == len(sent) || sent[i+1] != s {
			rows = append(rows, servers.Row{"time": s.time.Format(time.RFC3339), "value": s.value, "hot": streak >= 3})
		}
	}
	return rows
}

func sumsOf(sent []sample) (rows []servers.Row) {
	closed := sent[len(sent)-1].time.Add(-windowWait)
	for end := epoch.Add(windowSize); !end.After(closed); end = end.Add(windowSize) {
		count := slices.IndexFunc(sent, func(s sample) bool { return !s.time.Before(end) })
		rows = append(rows, servers.Row{"time": end.Format(time.RFC3339), "count": float64(count), "sum": sumOf(sent[:count])})
		sent = sent[count:]
	}
	return rows
}

func mediansOf(sent []sample) (rows []servers.Row) {
	const size, every = 1001, 100
	for end := (size + every - 1) / every * every; end <= len(sent); end += every {
		window := slices.SortedFunc(slices.Values(sent[end-size:end]), func(a, b sample) int { return int(a.value - b.value) })
		rows = append(rows, servers.Row{"time": sent[end-1].time.Format(time.RFC3339), "median": window[size/2].value, "sum": sumOf(window)})
	}
	return rows
}

func sumOf(samples []sample) (sum float64) {
	for _, s := range samples {
		sum += s.value
	}
	return sum
}

// witness stands before InfluxDB, where a right result would hide a wrong one
// before it, and checks that a window or pulse that is sent again is identical.
type witness struct {
	t  testing.TB
	db http.Handler

	mu   sync.Mutex
	seen map[string]string
}

func (v *witness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the front has read it already
	v.mu.Lock()
	for line := range strings.Lines(string(body)) {
		parts := strings.Fields(line)
		point, values := parts[0]+" "+parts[2], parts[1]
		if before, seen := v.seen[point]; seen && before != values {
			v.t.Errorf("%s was sent as %s, and then as %s", point, before, values)
		} else if !strings.HasPrefix(point, "readings") {
			v.seen[point] = values
		}
	}
	v.mu.Unlock()
	r.Body = io.NopCloser(bytes.NewReader(body))
	v.db.ServeHTTP(w, r)
}

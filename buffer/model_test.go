package buffer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// model is what a buffer should hold: each stream's records, without their data, and its position.
type model struct {
	records   map[string][]Record
	done, end map[string]uint64
}

// Whatever is added, replaced, dealt with or reopened, a buffer holds just what
// is still needed, in no more files than that takes.
func TestAgainstModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
			m := model{records: map[string][]Record{}, done: map[string]uint64{}, end: map[string]uint64{}}
			b := open(t, dir)
			for range 100 {
				if random.IntN(12) == 0 {
					must(t, b.Close())
					b = open(t, dir)
				} else {
					m.commit(t, b, random)
				}
				m.check(t, b)
			}
		})
	}
}

var streamNames = []string{"often", "sometimes", "seldom"}

func (m *model) commit(t *testing.T, b *Buffer, random *rand.Rand) {
	batches, positions := map[string]Batch{}, map[string]Position{}
	for i, name := range streamNames {
		if held := m.records[name]; len(held) > 0 && random.IntN(8) == 0 {
			record := held[random.IntN(len(held))]
			positions[name] = Position{Item: record.First + random.Uint64N(uint64(record.Items)+1), Segment: record.Segment}
			m.done[name] = max(m.done[name], positions[name].Item)
		}
		if random.IntN(1+4*i*i) == 0 {
			batches[name] = Batch{Items: 1 + random.IntN(5), Data: content(name, m.end[name]), Replaces: random.IntN(30) == 0}
		}
	}
	must(t, b.Commit(batches, positions))
	for name, batch := range batches {
		if batch.Replaces {
			m.done[name] = m.end[name]
		}
		m.records[name] = append(m.records[name], Record{First: m.end[name], Items: batch.Items, Segment: b.End(name).Segment})
		m.end[name] += uint64(batch.Items)
	}
	for name, records := range m.records {
		// The record that a position ends stays, since a position names the file that it was read from.
		m.records[name] = slices.DeleteFunc(records, func(r Record) bool {
			return r.First+uint64(r.Items) < m.done[name] || m.done[name] == m.end[name]
		})
	}
}

func (m *model) check(t *testing.T, b *Buffer) {
	t.Helper()
	allowed := []string{b.path(b.End("").Segment)}
	for _, name := range streamNames {
		want := slices.DeleteFunc(slices.Clone(m.records[name]), func(r Record) bool { return r.First+uint64(r.Items) <= m.done[name] })
		if got := drain(t, b, name); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%s holds\n%v, not\n%v", name, got, want)
		}
		if got, want := b.Backlog(name, Position{}), m.end[name]-m.done[name]; got != want || slices.Contains(b.Streams(), name) != (want > 0) {
			t.Fatalf("%s has a backlog of %d, not %d; the streams are %v", name, got, want, b.Streams())
		}
		for _, record := range m.records[name] {
			allowed = append(allowed, b.path(record.Segment))
		}
	}
	for _, path := range files(t, b.dir) {
		if !slices.Contains(allowed, path) {
			t.Fatalf("%s is kept for nothing", path)
		}
	}
}

//go:build linux

package crash

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gateway/internal/ledger"
)

// counting numbers each reading, so that lost state shows. Its quota makes the files small.
var counting = edit(forwarding, "to: [history]", "steps: [{rolling: {set: {total: count()}}}], to: [history]") + "buffer: {quota: 8MB}\n"

func TestTruncatedFileCostsOnlyWhatItHeld(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]func(files int) int{
		"oldest": func(int) int { return 0 }, "middle": func(n int) int { return n / 2 }, "newest": func(n int) int { return n - 1 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var sink collector
			r := newRigBefore(t, &sink, counting)
			r.sinkDown()
			r.startSubscribed()
			for range 6 {
				r.sendCommitted(150, 2000, counting)
			}
			r.Stop()
			files := r.files()
			victim := files[place(len(files))]
			held := r.readingsIn(victim)
			must(t, os.Truncate(victim, 10_000))

			r.sinkUp()
			r.Start()
			r.send(10, 0)
			contains(t, r.awaitWarning("damaged"), filepath.Base(victim)+".damaged")
			got := sink.await(t, r.sent-1)
			s := r.awaitNoBacklog()
			if missing := r.sent - len(got); missing != len(held) || name != "newest" && s.sink(ledger.Lost) != missing {
				t.Errorf("%d are missing, and the file held %d: %+v", missing, len(held), s)
			}
			must(t, os.Remove(victim+".damaged"))
			r.await(func(s status) error { return expect(s.warning("damaged") == "", "the warning stays") })
		})
	}
}

// readingsIn lists the readings whose padding is in a file.
func (r *rig) readingsIn(path string) []int {
	content, err := os.ReadFile(path)
	must(r.t, err)
	return slices.DeleteFunc(span(0, r.sent), func(seq int) bool {
		// Compression breaks up a piece now and then.
		pieces := slices.Collect(slices.Chunk(paddingOf(seq, 60), 20))
		return !slices.ContainsFunc(pieces, func(piece []byte) bool { return bytes.Contains(content, piece) })
	})
}

// The state is so large that commits hold only journals, which are of no use without the snapshot before them.
func TestDamageWhileRunningSparesTheState(t *testing.T) {
	t.Parallel()
	var sink collector
	config := edit(forwarding, "to: [history]", "steps: [{rolling: {events: 1000, set: {total: count(), first: first(pad)}}}, {drop: [first]}], to: [history]")
	r := newRigBefore(t, &sink, config)
	r.startSubscribed()
	r.send(300, 2000)
	r.awaitDrained()
	r.Stop()
	r.Start()
	r.send(1, 0)
	r.awaitDrained()
	for _, path := range r.files() {
		must(t, os.Truncate(path, 0))
	}
	for range 2 {
		r.send(10, 0)
		r.awaitDrained()
	}
	r.awaitWarning("damaged")
	r.Kill()
	r.Start()
	r.send(1, 0)
	r.awaitDrained()
	if lines := sink.take(); len(distinct(numbersIn(lines...))) != r.sent || totalIn(lines[len(lines)-1]) != r.sent {
		t.Errorf("%d of %d have arrived, and the last is %s", len(lines), r.sent, lines[len(lines)-1])
	}
}

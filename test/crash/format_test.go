//go:build linux

package crash

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/buffer"
	"gateway/test/servers/publisher"
)

var rewrite = flag.Bool("rewrite", false, "store a new data folder for the present format, which is right only until a release has written that format")

// A stored folder has taken in so many readings, the last few of them in a journal, and delivered nothing.
const storedReadings, journalledReadings, laterReadings = 150, 6, 150

// TestStoredFoldersOpenWhole goes on from each format's stored data folder,
// and expects just the results and counters of a run that was never interrupted.
func TestStoredFoldersOpenWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= buffer.Format; format++ {
		dir := filepath.Join("testdata", fmt.Sprint("format-", format))
		if *rewrite && format == buffer.Format {
			storeFolder(t, dir)
		}
		var resumed, steady collector
		r := newRigFrom(t, dir, &resumed)
		stored, err := zip.OpenReader(filepath.Join(dir, "data.zip"))
		must(t, err)
		must(t, errors.Join(os.CopyFS(r.DataDir, stored), stored.Close()))
		r.sent = storedReadings + 1
		r.startSubscribed()
		r.sendVaried(storedReadings, storedReadings+laterReadings)

		fresh := newRigFrom(t, dir, &steady)
		fresh.startSubscribed()
		fresh.publish("plant/m0", `{"ts":`)
		fresh.sent++
		fresh.sendVaried(0, storedReadings+laterReadings)

		fresh.await(func(s status) error { return expect(s.Pipelines[0].Emitted == 2, "the file is not read") })
		got, want := r.awaitDrained(), fresh.awaitDrained()
		if lines, wanted := resumed.take(), steady.take(); !slices.Equal(slices.Sorted(slices.Values(lines)), slices.Sorted(slices.Values(wanted))) {
			t.Errorf("format %d gives %d results, not %d; it lacks %v", format, len(lines), len(wanted),
				slices.DeleteFunc(wanted, func(line string) bool { return slices.Contains(lines, line) }))
		}
		// The size of a state is left out, since steps also tidy up as time passes.
		for i, p := range want.Pipelines {
			for j, step := range p.Steps {
				if counts := got.Pipelines[i].Steps[j].Counts; !maps.Equal(counts, step.Counts) {
					t.Errorf("from format %d, %s in %s counts %v, not %v", format, step.Type, p.Name, counts, step.Counts)
				}
			}
		}
		if len(r.Rejects()) != 1 || !rerunJournal.MatchString(r.Log()) || strings.Contains(r.Log(), "is gone") {
			t.Errorf("format %d has lost its journal, a step's state or its one reject: %v", format, r.Rejects())
		}
	}
}

// newRigFrom runs the configuration in a folder.
func newRigFrom(t *testing.T, dir string, sink *collector) *rig {
	r := newRigBefore(t, sink, "")
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		r.WriteFile(entry.Name(), r.expand(string(content)))
	}
	return r
}

// sendVaried publishes readings of two machines, each a minute apart, some of which lack a value.
func (r *rig) sendVaried(first, end int) {
	p, err := publisher.Dial(r.broker.Addr)
	must(r.t, err)
	for seq := first; seq < end; seq++ {
		values := fmt.Sprintf(`"x":%d,"y":%d.5`, seq*seq%23%10, seq%7)
		if seq%13 == 12 {
			values = `"x":null`
		}
		at := epoch.Add(time.Duration(seq/2)*time.Minute + time.Duration(seq%2)*time.Second)
		must(r.t, p.Send(fmt.Sprint("plant/m", seq%2), fmt.Appendf(nil, `{"ts":%d,"seq":%d,%s}`, at.UnixMilli(), seq, values)))
		r.sent++
	}
	must(r.t, p.Close())
}

func storeFolder(t *testing.T, dir string) {
	r := newRigFrom(t, dir, &collector{})
	r.sinkDown()
	r.startSubscribed()
	r.publish("plant/m0", `{"ts":`)
	r.sent++
	r.sendVaried(0, storedReadings-journalledReadings)
	r.awaitReceived()
	r.Stop()
	r.Start()
	for seq := storedReadings - journalledReadings; seq < storedReadings; seq += 2 {
		r.sendVaried(seq, seq+2)
		r.awaitReceived()
		time.Sleep(2 * time.Second) // for the commit
	}
	r.Kill()

	file, err := os.Create(filepath.Join(dir, "data.zip"))
	must(t, err)
	archive := zip.NewWriter(file)
	for _, path := range append(r.files(), filepath.Join(r.DataDir, "id")) {
		content, err := os.ReadFile(path)
		must(t, err)
		entry, err := archive.Create(filepath.Base(path))
		must(t, err)
		_, err = entry.Write(content)
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), file.Close()))
}

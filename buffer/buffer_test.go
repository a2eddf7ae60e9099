package buffer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"gateway/internal/codec"
)

const smallSegment = 64 << 10

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Buffer {
	t.Helper()
	b, err := Open(dir)
	must(t, err)
	b.SegmentSize = smallSegment
	t.Cleanup(func() { b.Close() })
	return b
}

// content is what a stream's batch holds. It does not compress, and its length varies with its place.
func content(name string, first uint64) []byte {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(name, first))
	random := rand.NewChaCha8(seed)
	data := make([]byte, random.Uint64()%6000)
	_, _ = random.Read(data)
	return data
}

// add commits one item to each stream, so many times.
func add(t testing.TB, b *Buffer, commits int, names ...string) {
	t.Helper()
	for range commits {
		batches := map[string]Batch{}
		for _, name := range names {
			batches[name] = Batch{Items: 1, Data: content(name, b.End(name).Item)}
		}
		must(t, b.Commit(batches, nil))
	}
}

// drain reads a stream to its end, checks the content, and returns the records without it.
func drain(t testing.TB, b *Buffer, name string) (all []Record) {
	t.Helper()
	for reader, _ := b.Reader(name); reader.Ready() == nil; {
		records, err := reader.Next(3, 1<<20)
		must(t, err)
		for _, record := range records {
			if record.Items == 0 {
				continue
			}
			if !bytes.Equal(record.Data, content(name, record.First)) {
				t.Fatalf("item %d of %s has the wrong content", record.First, name)
			}
			record.Data = nil
			all = append(all, record)
		}
	}
	return all
}

func files(t testing.TB, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"+segmentSuffix))
	must(t, err)
	return paths
}

func TestLargeBatchReadsBackAsItWasWritten(t *testing.T) {
	var want []byte
	for i := uint64(0); len(want) < 3*packChunk; i++ {
		want = append(want, content("large", i%100)...)
	}
	for _, size := range []int{0, packChunk, len(want)} {
		b := open(t, t.TempDir())
		batch, _ := b.Large("state", func(w *codec.Writer) { w.Data = append(w.Data, want[:size]...) })
		must(t, b.Commit(map[string]Batch{"state": batch}, nil))
		add(t, b, 2, "other", "another")
		reader, _ := b.Reader("state")
		records, err := reader.Next(1, 1)
		if must(t, err); len(records) != 1 || !bytes.Equal(records[0].Data, want[:size]) {
			t.Errorf("a batch of %d bytes has changed", size)
		}
	}
}

func TestOneProcessAtATime(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "another gateway") {
		t.Fatalf("a second Open: %v", err)
	}
	must(t, first.Close())
	if second := open(t, dir); second.ID() != first.ID() {
		t.Errorf("the id was %q, and is %q", first.ID(), second.ID())
	}
}

func TestDamagedIDIsReplaced(t *testing.T) {
	for _, stored := range []string{"", "\x00\x00\x00\x00"} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, idFile), []byte(stored), 0o600))
		if id := open(t, dir).ID(); len(id) != idLength {
			t.Errorf("%q became %q", stored, id)
		}
	}
}

func TestSlowestStreamDecidesWhatIsKept(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	add(t, b, 40, "fast", "slow")
	all := len(files(t, dir))
	must(t, b.Commit(nil, map[string]Position{"fast": b.End("fast")}))
	if kept := len(drain(t, b, "slow")); kept != 40 || all < 4 {
		t.Fatalf("%d items are kept in %d files", kept, all)
	}
	must(t, b.Commit(nil, map[string]Position{"slow": b.End("slow")}))
	if left := files(t, dir); len(left) != 1 || b.Size() > 2*smallSegment {
		t.Errorf("%d bytes are left in %v", b.Size(), left)
	}
}

func TestDroppingTheOldestFile(t *testing.T) {
	b := open(t, t.TempDir())
	add(t, b, 40, "sink")
	before := drain(t, b, "sink")
	positions, err := b.PastOldest("state")
	must(t, err)
	size := b.Size()
	b.Release(positions)
	if b.Size() >= size {
		t.Errorf("the size went from %d to %d", size, b.Size())
	}
	must(t, b.Commit(nil, positions))
	after := drain(t, b, "sink")
	if dropped := before[:len(before)-len(after)]; dropped[len(dropped)-1].Segment != 1 || after[0].Segment != 2 {
		t.Errorf("dropped %v, and kept %v", dropped, after)
	}
}

func TestFailedCommitCanBeRetried(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	// A folder that is not empty stands where the first file is to go.
	must(t, os.MkdirAll(filepath.Join(b.path(1), "obstacle"), 0o700))
	batches := map[string]Batch{"sink": {Items: 1, Data: content("sink", 0)}}
	if err := b.Commit(batches, nil); err == nil || len(drain(t, b, "sink")) > 0 {
		t.Fatalf("a commit without a place: %v", err)
	}
	must(t, os.RemoveAll(b.path(1)))
	must(t, b.Commit(batches, nil))
	must(t, b.Close())
	if got := drain(t, open(t, dir), "sink"); len(got) != 1 {
		t.Errorf("read %v", got)
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	add(t, b, 1, "sink")
	must(t, b.newest.Update(func(tx *bolt.Tx) error {
		return tx.Bucket(aboutBucket).Put(formatKey, sealed(formatKey, []byte{Format + 1}))
	}))
	must(t, b.Close())
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "run the newer gateway") || len(files(t, dir)) != 1 {
		t.Errorf("Open: %v; files: %v", err, files(t, dir))
	}
}

func TestReadersKeepUpWithCommits(t *testing.T) {
	const commits = 150
	b := open(t, t.TempDir())
	finished := make(chan error)
	go func() {
		reader, _ := b.Reader("sink")
		for next := uint64(0); next < commits; {
			if commit := reader.Ready(); commit != nil {
				<-commit
			}
			records, err := reader.Next(2, 1<<20)
			for _, record := range records {
				if record.First != next || !bytes.Equal(record.Data, content("sink", next)) {
					err = fmt.Errorf("item %d came in place of %d, or with the wrong content", record.First, next)
				}
				next++
			}
			if err != nil {
				finished <- err
				return
			}
		}
		finished <- nil
	}()
	add(t, b, commits, "sink", "other")
	must(t, <-finished)
}

func TestWritingOnlyWhatAnEarlierReleaseReads(t *testing.T) {
	b := open(t, t.TempDir())
	if err := b.WriteAtMost(oldestWritten - 1); err == nil {
		t.Error("a format that cannot be written was promised")
	}
	for limit, want := range map[int]byte{oldestWritten: oldestWritten, Format + 1: Format} {
		must(t, b.WriteAtMost(limit))
		b.rotate = true
		add(t, b, 1, "sink")
		must(t, b.newest.View(func(tx *bolt.Tx) error {
			about, err := verified(tx.Bucket(aboutBucket), formatKey)
			if err == nil && about.Byte() != want {
				t.Errorf("at most format %d gives another than %d", limit, want)
			}
			return err
		}))
	}
}

package buffer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// damages each spoil a file's content somewhere.
var damages = map[string]func([]byte, *rand.Rand) []byte{
	"emptied":   func([]byte, *rand.Rand) []byte { return nil },
	"truncated": func(data []byte, r *rand.Rand) []byte { return data[:r.IntN(len(data))] },
	"zeroed page": func(data []byte, r *rand.Rand) []byte {
		clear(somePage(data, r))
		return data
	},
	"erased page": func(data []byte, r *rand.Rand) []byte {
		copy(somePage(data, r), bytes.Repeat([]byte{0xFF}, pageSize))
		return data
	},
	"misplaced page": func(data []byte, r *rand.Rand) []byte {
		copy(somePage(data, r), somePage(data, r))
		return data
	},
	"noise": func(data []byte, r *rand.Rand) []byte {
		for i, page := 0, somePage(data, r); i < pageSize; i++ {
			page[i] = byte(r.Uint32())
		}
		return data
	},
	// A page's structure and keys are at its start.
	"flipped bit": func(data []byte, r *rand.Rand) []byte {
		somePage(data, r)[r.IntN(1<<(3+r.IntN(7)))] ^= 1 << r.IntN(8)
		return data
	},
}

func somePage(data []byte, r *rand.Rand) []byte {
	return data[r.IntN(len(data)/pageSize)*pageSize:][:pageSize]
}

// Damage costs at most the items of its file, is never silent, and never stops the buffer.
func TestDamageCostsAtMostOneFile(t *testing.T) {
	intact := t.TempDir()
	b := open(t, intact)
	add(t, b, 20, "sink", "sunk")
	all := drain(t, b, "sink")
	must(t, b.Close())
	newest := all[len(all)-1].Segment
	for name, damage := range damages {
		for _, victim := range []uint64{1, 2, newest} {
			t.Run(fmt.Sprint(name, " in file ", victim), func(t *testing.T) {
				for seed := range uint64(12) {
					dir := t.TempDir()
					must(t, os.CopyFS(dir, os.DirFS(intact)))
					path := filepath.Join(dir, filepath.Base(b.path(victim)))
					data, err := os.ReadFile(path)
					must(t, err)
					must(t, os.WriteFile(path, damage(data, rand.New(rand.NewPCG(seed, victim))), 0o600))
					checkSurvivors(t, open(t, dir), all, victim)
				}
			})
		}
	}
}

func checkSurvivors(t *testing.T, b *Buffer, all []Record, victim uint64) {
	t.Helper()
	end, got := b.End("sink").Item, drain(t, b, "sink")
	for _, record := range all {
		if record.Segment != victim && !slices.ContainsFunc(got, func(r Record) bool { return r.First == record.First }) {
			t.Fatalf("item %d is lost, from the intact file %d", record.First, record.Segment)
		}
	}
	// Items below the end show as a gap in the numbers.
	if end < uint64(len(all)) && len(damaged(b)) == 0 {
		t.Fatalf("%d of %d items are left, and no damage is reported", end, len(all))
	}
	add(t, b, 1, "sink")
	if after := drain(t, b, "sink"); after[len(after)-1].First != end {
		t.Fatalf("item %d was added, and is not in %v", end, after)
	}
}

func TestDamageToTheFileBeingWritten(t *testing.T) {
	for _, size := range []int64{0, 2 * pageSize} {
		for _, finder := range []string{"reader", "commit"} {
			t.Run(fmt.Sprint("a ", finder, " finds ", size, " bytes"), func(t *testing.T) {
				b := open(t, t.TempDir())
				add(t, b, 3, "sink")
				must(t, os.Truncate(b.path(1), size))
				batches := map[string]Batch{"sink": {Items: 1, Data: content("sink", 3)}}
				err := error(nil)
				if reader, _ := b.Reader("sink"); finder == "reader" {
					_, err = reader.Next(1, 1)
				} else {
					err = b.Commit(batches, nil)
				}
				if err == nil || !b.FoundDamage() {
					t.Fatalf("the damage went unnoticed: %v", err)
				}
				must(t, b.Commit(batches, nil))
				if got := drain(t, b, "sink"); len(got) != 1 || got[0].First != 3 || len(damaged(b)) != 1 {
					t.Errorf("read %v; damaged: %v", got, damaged(b))
				}
			})
		}
	}
}

func withTruncatedFiles(t *testing.T, count int) string {
	dir := t.TempDir()
	for range count {
		b := open(t, dir)
		add(t, b, 1, "sink")
		must(t, b.Close())
		must(t, os.Truncate(files(t, dir)[0], 100))
	}
	return dir
}

func TestDamagedFilesAreListedUntilDeleted(t *testing.T) {
	dir := withTruncatedFiles(t, 2)
	b := open(t, dir)
	if len(damaged(b)) != 2 {
		t.Fatalf("damaged: %v", damaged(b))
	}
	must(t, os.Remove(damaged(b)[0]))
	if len(damaged(b)) != 1 {
		t.Errorf("damaged: %v", damaged(b))
	}
}

func damaged(b *Buffer) []string { return b.TrimDamaged(1 << 40) }

func TestDamagedFilesTakeRoomAndTheOldestAreDeleted(t *testing.T) {
	dir := withTruncatedFiles(t, 3)
	b := open(t, dir)
	all := damaged(b)
	kept := b.TrimDamaged(250)
	if _, err := os.Stat(all[0]); err == nil || len(kept) != 2 || kept[1] != all[2] || b.Size() != 200 {
		t.Errorf("of %v it keeps %v, in %d bytes", all, kept, b.Size())
	}
}

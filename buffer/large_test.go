package buffer

import (
	"bytes"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"strconv"
	"testing"
)

var gigabytes = flag.Float64("gigabytes", 0, "fill a buffer with so `many`, which on a 32-bit machine should be more than bbolt can map")

func TestLargeBuffer(t *testing.T) {
	if *gigabytes == 0 {
		t.Skip("give -gigabytes=4.5")
	}
	// So many items in a batch take their numbers past 32 bits too.
	const items = 1 << 22
	dir, data := t.TempDir(), make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	b := open(t, dir)
	b.SegmentSize = LargestSegment
	for b.Size() < int64(*gigabytes*1e9) {
		binary.BigEndian.PutUint64(data, b.End("sink").Item)
		must(t, b.Commit(map[string]Batch{"sink": {Items: items, Data: data}}, nil))
	}
	must(t, b.Close())

	b = open(t, dir)
	size, end, next := b.Size(), b.End("sink"), uint64(0)
	for reader, _ := b.Reader("sink"); reader.Ready() == nil; next += items {
		records, err := reader.Next(1, 1)
		must(t, err)
		if binary.BigEndian.PutUint64(data, next); records[0].First != next || !bytes.Equal(records[0].Data, data) {
			t.Fatalf("item %d is wrong", next)
		}
	}
	t.Logf("read %d bytes back, from files of %d, on a %d-bit machine", next/items*uint64(len(data)), size, strconv.IntSize)
	must(t, b.Commit(nil, map[string]Position{"sink": end}))
	if next != end.Item || len(files(t, dir)) != 1 {
		t.Errorf("read %d of %d items, and %d files are left", next, end.Item, len(files(t, dir)))
	}
}

//go:build linux

package crash

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sector is the most that a disk writes all or nothing.
const sector = 512

// disk is a folder as a file system keeps it: what is synced is safe, and a
// power cut may keep any part of the rest, whatever its order.
type disk struct {
	// present is what programs see, and synced what the folder's last sync has made safe.
	present, synced map[string]*inode
	unsynced        []renaming
}

// renaming gives a file a name, takes one from it, or does both at once.
type renaming struct {
	from, to string
	file     *inode
}

type inode struct {
	synced   []byte
	unsynced []change
}

// change writes data at an offset, or with none cuts or extends the file to there.
type change struct {
	offset int
	data   []byte
}

func newDisk() *disk { return &disk{present: map[string]*inode{}, synced: map[string]*inode{}} }

func (d *disk) rename(from, to string) {
	r := renaming{from, to, d.present[from]}
	if from == "" {
		r.file = &inode{}
	}
	r.applyTo(d.present)
	d.unsynced = append(d.unsynced, r)
}

func (r renaming) applyTo(names map[string]*inode) {
	if delete(names, r.from); r.to != "" {
		names[r.to] = r.file
	}
}

func (d *disk) sync() { d.synced, d.unsynced = maps.Clone(d.present), nil }

func (f *inode) sync() { f.synced, f.unsynced = f.after(keepAll), nil }

// luck says, for each thing that was not synced, whether a power cut keeps it.
type luck func() bool

func keepAll() bool { return true }

func keepNone() bool { return false }

// keepSome keeps runs of things, so that whole writes are kept or dropped as well as torn.
func keepSome(random *rand.Rand) luck {
	keep, length := random.IntN(2) == 0, 1+random.IntN(12)
	return func() bool {
		keep = keep != (random.IntN(length+1) == 0)
		return keep
	}
}

// after returns the files that a power cut leaves.
func (d *disk) after(keeps luck) map[string][]byte {
	names, files := maps.Clone(d.synced), map[string][]byte{}
	for _, r := range d.unsynced {
		if keeps() {
			r.applyTo(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		files[name] = names[name].after(keeps)
	}
	return files
}

func (f *inode) after(keeps luck) []byte {
	content := slices.Clone(f.synced)
	extend := func(size int) { content = append(content, make([]byte, max(0, size-len(content)))...) }
	for _, c := range f.unsynced {
		if c.data == nil && keeps() {
			extend(c.offset)
			content = content[:c.offset]
		}
		for piece := range slices.Chunk(c.data, sector) {
			if keeps() {
				extend(c.offset + len(piece))
				copy(content[c.offset:], piece)
			}
			c.offset += len(piece)
		}
	}
	return content
}

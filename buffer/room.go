package buffer

import (
	"slices"
	"syscall"
)

// Size returns the bytes that the files take, the damaged ones too.
func (b *Buffer) Size() int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	size := b.damagedSize
	for _, s := range b.segments {
		size += s.size
	}
	return size
}

// Free returns the bytes that are free on the folder's file system.
func (b *Buffer) Free() (int64, error) {
	var system syscall.Statfs_t
	err := syscall.Statfs(b.dir, &system)
	return int64(system.Bavail * uint64(system.Bsize)), err
}

// NeedsOlderFiles reports whether a stream holds on to a file before the one that the next commit goes into.
func (b *Buffer) NeedsOlderFiles(name string) bool {
	first, found := b.index.streams[name].fileFrom(0)
	return found && (first < b.index.segment || b.willRotate())
}

// Release deletes the files that the given positions leave behind, ahead of
// their commit. If that never comes, the items in those files count as lost.
func (b *Buffer) Release(positions map[string]Position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deleteUnneeded(b.index.after(b.index.segment, nil, positions))
}

// End returns the position past a stream's last item.
func (b *Buffer) End(name string) Position {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return Position{Item: b.index.streams[name].end, Segment: b.index.segment}
}

// PastOldest returns the positions that would leave behind the oldest file
// that holds items of any stream but the spared one. There are none if that is the newest file.
func (b *Buffer) PastOldest(spared string) (map[string]Position, error) {
	b.mu.RLock()
	others := b.index.after(b.index.segment, nil, nil)
	delete(others.streams, spared)
	i := slices.IndexFunc(b.segments, func(s segment) bool { return others.needs(s.number) })
	number := others.segment
	if i >= 0 {
		number = b.segments[i].number
	}
	b.mu.RUnlock()
	positions := map[string]Position{}
	if number == others.segment {
		return positions, nil
	}
	last, err := b.lastIndex(number)
	if err != nil {
		return positions, b.setAside(number, err)
	}
	for name := range others.streams {
		positions[name] = Position{Item: last.streams[name].end, Segment: number + 1}
	}
	return positions, nil
}

package buffer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"
)

var errDamaged = errors.New("it is damaged")

// passing tells trouble with the machine from trouble with a file's content.
func passing(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOMEM) ||
		errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, bolterrors.ErrTimeout)
}

// guarded turns what bbolt does on a damaged file, a panic or a memory fault, into an error.
func guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return work()
}

// setAside takes a damaged file out of the buffer. Any other cause is returned, since it may pass.
func (b *Buffer) setAside(number uint64, cause error) error {
	if !errors.Is(cause, errDamaged) {
		return cause
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isBeingWritten(number) {
		b.spoil()
		return fmt.Errorf("%s: %w", b.path(number), cause)
	}
	return b.moveAside(number)
}

func (b *Buffer) spoil() {
	b.spoiled.Store(true)
	b.foundDamage.Store(true)
}

func (b *Buffer) moveAside(number uint64) error {
	i := slices.IndexFunc(b.segments, func(s segment) bool { return s.number == number })
	if i < 0 {
		return nil
	}
	aside := b.path(number) + damagedSuffix
	if err := os.Rename(b.path(number), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b.segments, b.damaged = slices.Delete(b.segments, i, i+1), append(b.damaged, aside)
	b.foundDamage.Store(true)
	return nil
}

// checkHeads lists a file as damaged, and goes on using it, if one of the two
// pages at its head is. bbolt then silently takes the other, which may be a commit behind.
func (b *Buffer) checkHeads(number uint64) {
	const start, end = 16, 72 // of what bbolt's checksum covers; that follows it
	file, err := os.Open(b.path(number))
	if err != nil {
		return
	}
	defer file.Close()
	for page := range 2 {
		head, sum := make([]byte, end+8), fnv.New64a()
		_, _ = file.ReadAt(head, int64(page*pageSize)) // what cannot be read fails the check
		sum.Write(head[start:end])
		if aside := b.path(number) + damagedSuffix; sum.Sum64() != binary.NativeEndian.Uint64(head[end:]) && os.Link(b.path(number), aside) == nil {
			b.damaged = append(b.damaged, aside)
		}
	}
}

// FoundDamage reports whether damage was found since it was last asked. Then any
// earlier item may be gone, and only a commit can leave a damaged newest file.
func (b *Buffer) FoundDamage() bool { return b.foundDamage.Swap(false) }

// keptDamaged is how many damaged files are worth a look.
const keptDamaged = 10

// TrimDamaged deletes the oldest files that were set aside until the rest fit into some room, and lists those.
func (b *Buffer) TrimDamaged(room int64) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.Sort(b.damaged)
	found := slices.Compact(b.damaged)
	b.damaged, b.damagedSize = nil, 0
	for _, path := range slices.Backward(found) {
		info, err := os.Stat(path)
		if err != nil || (len(b.damaged) >= keptDamaged || b.damagedSize+info.Size() > room) && os.Remove(path) == nil {
			continue
		}
		b.damaged, b.damagedSize = append(b.damaged, path), b.damagedSize+info.Size()
	}
	slices.Reverse(b.damaged)
	return slices.Clone(b.damaged)
}

package buffer

import (
	"golang.org/x/sys/unix"

	"gateway/internal/codec"
)

// reservation is address space, of which only what is written takes memory. A batch that outgrows it moves to the heap.
const reservation = 128 << 20

// Large makes a batch of one item for a stream's next commit, and returns its size before packing.
// On Go's heap, growing and packing megabytes would take several times their size, and keep it for a while.
// This batch lies outside, and the commit that stores it frees it.
func (b *Buffer) Large(name string, write func(*codec.Writer)) (batch Batch, size int) {
	plain, packed := reserve(), reserve()
	defer release(plain)
	content, record := codec.Writer{Data: plain[:0]}, codec.Writer{Data: packed[:0]}
	write(&content)
	Batch{Items: 1, Data: content.Data}.pack(&record, b.index.streams[name].end, func(packed int) {
		_ = unix.Madvise(plain[:min(packed, len(plain))], unix.MADV_DONTNEED) // if the pages stay, release frees them
	})
	return Batch{Items: 1, record: sealed([]byte(streamPrefix+name), record.Data), outside: packed}, len(content.Data)
}

// reserve returns nil if it fails, and appending to that works too.
func reserve() []byte {
	memory, _ := unix.Mmap(-1, 0, reservation, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	return memory
}

func release(memory []byte) {
	if memory != nil {
		_ = unix.Munmap(memory) // it fails only for memory that reserve did not return
	}
}

package buffer

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache advises the kernel to forget its copy of a synced file.
func uncache(path string) {
	if file, err := os.Open(path); err == nil {
		_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) // it is only advice
		file.Close()
	}
}
